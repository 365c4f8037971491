package codec

import (
	"golang.org/x/sys/cpu"

	"github.com/mr2/mr2/internal/batch"
)

var canPack = cpu.X86.HasAVX512BW && cpu.X86.HasBMI2

//go:noescape
func packInVectors(dst *byte, limit int, program *instruction, keys, values batch.Vector, rows *int32, count int, tag byte) (n, size int)
