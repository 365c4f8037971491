//go:build unix

package memory

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Map returns a region whose pages cost nothing until they are touched. If
// dense, all of it will be, at random. Only then do huge pages pay, since a virtual machine is slow to find one.
func Map(size int, dense bool) ([]byte, error) {
	region, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return nil, fmt.Errorf("allocating %d bytes: %w", size, err)
	}
	if dense {
		preferHugePages(region)
	}
	return region, nil
}

// Unmap frees a region that Map returned.
func Unmap(region []byte) {
	_ = unix.Madvise(region, unix.MADV_DONTNEED) // Several threads can do this at once, but only one can unmap.
	_ = unix.Munmap(region)                      // Fails only for a slice that Map did not return.
}
