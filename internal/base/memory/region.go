// Package memory allocates large pointer-free regions outside the Go heap.
//
// A library cannot set GOGC, and the collector lets garbage grow as large as
// the live heap. Regions that it does not see keep a process near its budget,
// and go back to the system the moment they are freed.
package memory

import (
	"sync"
	"unsafe"
)

// HugePage is the size in which large regions are best allocated.
const HugePage = 2 << 20

// UnmapAll spreads the work over some cores, since a gibibyte takes the system a tenth of a second.
func UnmapAll(regions [][]byte, cores int) {
	const worthACore = 16 << 20
	var size int
	for _, region := range regions {
		size += len(region)
	}
	var others sync.WaitGroup
	for ways := min(size/worthACore, len(regions), cores); ways > 1; ways-- {
		some := regions[:len(regions)/ways]
		others.Go(func() { UnmapAll(some, 1) })
		regions = regions[len(some):]
	}
	for _, region := range regions {
		Unmap(region)
	}
	others.Wait()
}

// As views b, which must be aligned for T, as values of a pointer-free type.
func As[T any](b []byte) []T {
	var zero T
	n := len(b) / int(unsafe.Sizeof(zero))
	if n == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), n)
}

// BytesOf views values of a pointer-free type as bytes.
func BytesOf[T any](values []T) []byte {
	var zero T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(zero)))
}

// Frame returns an address on the caller's stack, which no other goroutine has at the same time. It is generic only to be inlined.
func Frame[_ any]() uintptr {
	var here byte
	return uintptr(unsafe.Pointer(&here))
}
