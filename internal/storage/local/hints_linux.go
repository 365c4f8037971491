package local

import (
	"os"

	"golang.org/x/sys/unix"
)

// These calls are hints: a real fault also shows in the next write or sync.

func startWriteback(file *os.File, offset, length int64) {
	_ = unix.SyncFileRange(int(file.Fd()), offset, length, unix.SYNC_FILE_RANGE_WRITE)
}

func punchHole(file *os.File, offset, length int64) {
	_ = unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, offset, length)
}

// dropCache spares a file that a checkpoint has linked, which a resumed job would read.
func dropCache(file *os.File) {
	if info := new(unix.Stat_t); unix.Fstat(int(file.Fd()), info) == nil && info.Nlink == 1 {
		_ = unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED)
	}
}
