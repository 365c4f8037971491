package memory

import "golang.org/x/sys/unix"

// PreferHugePages is for a region of which most will be touched.
func PreferHugePages(region []byte) {
	_ = unix.Madvise(region, unix.MADV_HUGEPAGE) // Only a hint.
}
