package byteset

import "golang.org/x/sys/cpu"

var hasVectors = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2 && cpu.X86.HasPOPCNT

//go:noescape
func findInVectors(set *Set, text *byte, length int, places *uint16) int

//go:noescape
func countInVectors(set *Set, text *byte, length int) int
