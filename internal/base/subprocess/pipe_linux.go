package subprocess

import (
	"os"

	"golang.org/x/sys/unix"
)

// Widen lets a pipe hold a mebibyte, so that its ends take turns less often.
func Widen(pipe *os.File) { _, _ = unix.FcntlInt(pipe.Fd(), unix.F_SETPIPE_SZ, 1<<20) } // A narrow one works too.
