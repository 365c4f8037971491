package local

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
)

// MakeOwnedFolder makes a private folder in dir for a program that needs its scratch files to have names.
// It first removes those with the same prefix whose process has died.
func MakeOwnedFolder(ctx context.Context, dir, prefix string) (path string, remove func(), err error) {
	entries, _ := os.ReadDir(dir) // Making the folder reports what is wrong with dir.
	for _, entry := range entries {
		left := filepath.Join(dir, entry.Name())
		if entry.IsDir() && strings.HasPrefix(entry.Name(), prefix) {
			// Its owner locks it before putting anything in it.
			if inside, _ := os.ReadDir(left); len(inside) == 0 {
				continue
			}
			if lock, _ := (FS{}).TryLock(left); lock != nil {
				_, _ = lock.Close(), os.RemoveAll(left) // It may be another user's.
			}
		}
	}
	if path, err = os.MkdirTemp(dir, prefix); err != nil {
		return "", nil, err
	}
	lock, err := FS{}.Lock(ctx, path)
	if err != nil {
		return "", nil, errors.Join(err, os.Remove(path))
	}
	return path, func() { _, _ = lock.Close(), os.RemoveAll(path) }, nil
}
