package memory

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Prefault gets the pages of a mapped region's bytes from start to end in one call, which saves a fault for each.
func Prefault(region []byte, start, end int) {
	pages := region[start-start%os.Getpagesize() : end]
	// It is only a hint, which kernels before 5.14 refuse. It keeps the core busy, so the scheduler must not hand that to another thread.
	_, _, _ = unix.RawSyscall(unix.SYS_MADVISE, uintptr(unsafe.Pointer(&pages[0])), uintptr(len(pages)), unix.MADV_POPULATE_WRITE)
}
