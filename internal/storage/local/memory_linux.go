package local

import "golang.org/x/sys/unix"

// IsInMemory reports whether a folder's files are known to lie in RAM.
func IsInMemory(dir string) bool {
	var system unix.Statfs_t
	return unix.Statfs(dir, &system) == nil && (uint32(system.Type) == unix.TMPFS_MAGIC || uint32(system.Type) == unix.RAMFS_MAGIC)
}
