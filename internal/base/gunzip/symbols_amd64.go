package gunzip

import "golang.org/x/sys/cpu"

var hasAssembly = cpu.X86.HasBMI2

// decodeInRegisters is decodeUntil's twin.
//
//go:noescape
func decodeInRegisters(r *Reader, limit int) (last entry)
