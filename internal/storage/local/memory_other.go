//go:build !linux

package local

// IsInMemory reports whether a folder's files are known to lie in RAM.
func IsInMemory(string) bool { return false }
