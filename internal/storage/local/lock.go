package local

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/mr2/mr2/internal/storage"
)

const lockRetryDelay = 2 * time.Millisecond

// held is a folder's two locks. That of the folder holds on this machine, also against programs that take no other.
// That of a file in it holds on a shared file system, which passes only a writable file's lock to its server.
type held struct{ folder, file *flock.Flock }

// Close removes the file, so that none is left among an output's.
func (h held) Close() error {
	if h.file == nil {
		return h.folder.Close()
	}
	stays := isLockOf(h.file) && os.Remove(h.file.Path()) != nil
	err := h.file.Close()
	if stays { // Windows removes no file that is open, so not one that another has locked since either.
		_ = os.Remove(h.file.Path())
	}
	return errors.Join(err, h.folder.Close())
}

// isLockOf reports false if the holder before us has deleted what we locked.
func isLockOf(lock *flock.Flock) bool {
	locked, lockedErr := lock.Stat()
	current, currentErr := os.Stat(lock.Path())
	return lockedErr == nil && currentErr == nil && os.SameFile(locked, current)
}

func acquire(dir string, take func(*flock.Flock) (bool, error)) (io.Closer, error) {
	folder := folderLock(dir)
	if ok, err := take(folder); !ok {
		return nil, err
	} else if !isLockOf(folder) {
		_ = folder.Close() // It was removed, or another folder has taken its place.
		return acquire(dir, take)
	}
	for {
		file := flock.New(filepath.Join(dir, storage.LockName), flock.SetFlag(os.O_RDWR|os.O_CREATE), flock.SetPermissions(0o666))
		ok, err := take(file)
		switch {
		case errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) || storage.IsNotFolder(err): // A reader need not write.
			return held{folder: folder}, nil
		case !ok:
			return nil, errors.Join(err, folder.Close())
		case isLockOf(file):
			return held{folder, file}, nil
		}
		_ = file.Close() // Nobody else looks at this one any more.
	}
}

// Lock implements storage.FS.
func (FS) Lock(ctx context.Context, dir string) (io.Closer, error) {
	return acquire(dir, func(lock *flock.Flock) (bool, error) { return lock.TryLockContext(ctx, lockRetryDelay) })
}

// TryLock implements storage.FS.
func (FS) TryLock(dir string) (io.Closer, error) { return acquire(dir, (*flock.Flock).TryLock) }
