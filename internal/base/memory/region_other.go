//go:build !unix

package memory

// Map returns a region of the Go heap, on systems without mmap.
func Map(size int, _ bool) ([]byte, error) { return make([]byte, size), nil }

// Unmap leaves the region to the collector.
func Unmap([]byte) {}
