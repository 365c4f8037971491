//go:build unix

package dataset

import (
	"io/fs"
	"syscall"
)

// identity tells a file from one that took its name, in a tenth of a FileInfo's memory.
type identity struct{ device, inode uint64 }

func identityOf(info fs.FileInfo) identity {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return identity{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Its type differs between systems.
	}
	return identity{}
}

func (i identity) is(info fs.FileInfo) bool { return i == identityOf(info) }
