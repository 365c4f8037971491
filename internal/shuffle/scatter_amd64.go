package shuffle

import (
	"golang.org/x/sys/cpu"

	"github.com/mr2/mr2/internal/base/memory"
)

var hasVectors = cpu.X86.HasAVX512BW && cpu.X86.HasAVX512VL && cpu.X86.HasBMI2

//go:noescape
func scatterInVectors(from, to memory.Span, partitions []uint32, next []int64)
