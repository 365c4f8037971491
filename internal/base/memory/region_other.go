//go:build !unix

package memory

// Map returns a region of the Go heap, on systems without mmap.
func Map(size int, _ bool) ([]byte, error) { return make([]byte, size), nil }

// Resize returns a region of another length, whose contents are any.
func Resize(region []byte, size int) ([]byte, error) {
	if size == len(region) {
		return region, nil
	}
	return Map(size, false)
}

// Unmap leaves the region to the collector.
func Unmap([]byte) {}
