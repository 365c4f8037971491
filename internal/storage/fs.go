// Package storage is the one door to files, so that tests can inject faults.
package storage

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"syscall"
)

// FS is a file system with the host's path syntax.
type FS interface {
	Open(name string) (Reader, error)
	// Create makes a file that must not exist yet.
	Create(name string) (Writer, error)
	// CreateScratch makes a file in dir that vanishes with its last handle,
	// even if the process is killed.
	CreateScratch(dir string) (Scratch, error)
	Stat(name string) (fs.FileInfo, error)
	// Resolve returns the one name of a path: absolute and, as far as it exists, without links.
	Resolve(name string) (string, error)
	// ReadDir returns a folder's entries sorted by name.
	ReadDir(name string) ([]fs.DirEntry, error)
	Mkdir(name string) error
	Rename(from, to string) error
	// Remove deletes a file or an empty folder.
	Remove(name string) error
	RemoveAll(name string) error
	// SyncDir makes a folder's entries durable, or a linked file's bytes.
	SyncDir(name string) error
	// Lock waits for an exclusive lock on a folder, which ends with Close or the process.
	Lock(ctx context.Context, dir string) (io.Closer, error)
	// TryLock returns nil at once if someone holds the lock.
	TryLock(dir string) (io.Closer, error)
}

// LockName is the file in a folder that is there while it is locked.
const LockName = ".mr2-lock"

// Host is an FS of this machine, which can do more than a store.
type Host interface {
	FS
	// OpenScratch opens a scratch file that has a name, or makes it, and returns its size.
	OpenScratch(name string) (_ Scratch, size int64, _ error)
	// Link gives a file a second name.
	Link(from, to string) error
	// Exchange gives each of two folders the other's name, in one step.
	Exchange(a, b string) error
	// MkdirLike makes a folder with the owner and the permissions of another.
	MkdirLike(name, model string) error
}

// onHost runs an operation on two paths of this machine.
func onHost(f FS, a, b string, operation func(Host, string, string) error) error {
	if m, ok := f.(mounted); ok {
		f = m.FS
	}
	if host, ok := f.(Host); ok && !IsObject(a) && !IsObject(b) {
		return operation(host, a, b)
	}
	return errors.ErrUnsupported
}

// Link is Host.Link, where both paths are on one file system that can.
func Link(f FS, from, to string) error { return onHost(f, from, to, Host.Link) }

// Exchange is Host.Exchange, likewise.
func Exchange(f FS, a, b string) error { return onHost(f, a, b, Host.Exchange) }

// MkdirLike is Host.MkdirLike, likewise.
func MkdirLike(f FS, name, model string) error { return onHost(f, name, model, Host.MkdirLike) }

// Within returns a path relative to dir, if it is dir or lies below it.
func Within(dir, path string) (string, bool) {
	relative, err := filepath.Rel(dir, path)
	return relative, err == nil && filepath.IsLocal(relative)
}

// VersionOf returns the tag that a store gives each content of an object, or "".
func VersionOf(info fs.FileInfo) string {
	if versioned, ok := info.(interface{ Version() string }); ok {
		return versioned.Version()
	}
	return ""
}

// Reader is a file open for reading.
type Reader interface {
	io.ReadCloser
	io.ReaderAt
	Stat() (fs.FileInfo, error)
}

// Writer is a new file.
type Writer interface {
	io.WriteCloser
	Sync() error
}

// Scratch is a temporary file.
type Scratch interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Name() string
	// Discard frees a range that will not be read again, where the system can.
	Discard(offset, length int64)
}

// Exists reports whether name is there.
func Exists(f FS, name string) (bool, error) {
	_, err := f.Stat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// MkdirAll makes dir and its parents, and returns those that it made, outermost first.
func MkdirAll(f FS, dir string) (made []string, err error) {
	err = f.Mkdir(dir)
	if errors.Is(err, fs.ErrNotExist) && filepath.Dir(dir) != dir {
		if made, err = MkdirAll(f, filepath.Dir(dir)); err != nil {
			return made, err
		}
		err = f.Mkdir(dir)
	}
	switch {
	case err == nil:
		return append(made, dir), nil
	case errors.Is(err, fs.ErrExist):
		return made, nil
	}
	return made, err
}

// ReadFile returns a whole file.
func ReadFile(f FS, name string) ([]byte, error) {
	file, err := f.Open(name)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(file)
	return data, errors.Join(err, file.Close())
}

// WriteFile creates a file and syncs its contents, but not its folder.
func WriteFile(f FS, name string, data []byte) error {
	file, err := f.Create(name)
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// IsNotFolder reports whether err says that a path goes through a file.
func IsNotFolder(err error) bool { return errors.Is(err, syscall.ENOTDIR) }

// ErrCorrupt marks stored bytes that are not what was written.
var ErrCorrupt = errors.New("data is corrupt")
