//go:build !linux

package memory

// Prefault does nothing on this system.
func Prefault([]byte, int, int) {}
