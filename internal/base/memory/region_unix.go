//go:build unix

package memory

import (
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const readWrite, private = unix.PROT_READ | unix.PROT_WRITE, unix.MAP_ANON | unix.MAP_PRIVATE

// Map returns a region whose pages cost nothing until they are touched. If
// dense, all of it will be, at random. Only then do huge pages pay, since a virtual machine is slow to find one.
func Map(size int, dense bool) ([]byte, error) {
	region, err := unix.Mmap(-1, 0, size, readWrite, private)
	if err != nil {
		return nil, fmt.Errorf("allocating %d bytes: %w", size, err)
	}
	if dense {
		preferHugePages(region)
	}
	return region, nil
}

// Resize gives a region another length within its capacity, and frees the pages past that. Its contents are then any.
func Resize(region []byte, size int) ([]byte, error) {
	kept := size + -size&(os.Getpagesize()-1)
	if kept < len(region) { // Not every system frees what it is only advised to.
		_, err := unix.MmapPtr(-1, 0, unsafe.Pointer(&region[kept]), uintptr(len(region)-kept), readWrite, private|unix.MAP_FIXED)
		if err != nil {
			return region, fmt.Errorf("freeing %d bytes: %w", len(region)-kept, err)
		}
	}
	return region[:size], nil
}

// Unmap frees a region that Map returned.
func Unmap(region []byte) {
	region = region[:cap(region)]
	_ = unix.Madvise(region, unix.MADV_DONTNEED) // Several threads can do this at once, but only one can unmap.
	_ = unix.Munmap(region)                      // Fails only for a slice that Map did not return.
}
