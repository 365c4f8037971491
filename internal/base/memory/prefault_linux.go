package memory

import (
	"os"

	"golang.org/x/sys/unix"
)

// Prefault gets the pages of a mapped region's bytes from start to end in one call, which saves a fault for each.
func Prefault(region []byte, start, end int) {
	_ = unix.Madvise(region[start-start%os.Getpagesize():end], unix.MADV_POPULATE_WRITE) // Only a hint, which kernels before 5.14 refuse.
}
