// Package local is this machine's file system.
package local

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/mr2/mr2/internal/storage"
)

// FS is the host's file system.
type FS struct{}

// Open implements storage.FS.
func (FS) Open(name string) (storage.Reader, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	return file, nil
}

// Create implements storage.FS.
func (FS) Create(name string) (storage.Writer, error) {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, err
	}
	return &eagerFile{File: file}, nil
}

// eagerFile starts writing to disk while the file grows, so that Sync has little left to wait for.
type eagerFile struct {
	*os.File
	started, written int64
}

const (
	writebackStep = 4 << 20
	largeFile     = 128 << 10
)

func (f *eagerFile) Write(p []byte) (int, error) {
	n, err := f.File.Write(p)
	if f.written += int64(n); f.written-f.started >= writebackStep {
		startWriteback(f.File, f.started, f.written-f.started)
		f.started = f.written
	}
	return n, err
}

// Sync also drops a large file from the page cache. The next file then reuses
// those pages, which is cheaper than new ones and evicts nobody else's.
func (f *eagerFile) Sync() error {
	err := f.File.Sync()
	if f.written >= largeFile {
		dropCache(f.File)
	}
	return err
}

// CreateScratch implements storage.FS.
func (FS) CreateScratch(dir string) (storage.Scratch, error) {
	file, err := createNameless(dir)
	if err != nil {
		return nil, err
	}
	return scratchFile{file}, nil
}

// OpenScratch implements storage.Host.
func (FS) OpenScratch(name string) (storage.Scratch, int64, error) {
	file, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, 0, err
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return scratchFile{file}, size, nil
}

// Link implements storage.Host.
func (FS) Link(from, to string) error { return os.Link(from, to) }

type scratchFile struct{ *os.File }

func (f scratchFile) Discard(offset, length int64) { punchHole(f.File, offset, length) }

// Stat implements storage.FS.
func (FS) Stat(name string) (fs.FileInfo, error) { return os.Stat(name) }

// Resolve implements storage.FS.
func (o FS) Resolve(name string) (string, error) {
	name, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	if resolved, err := filepath.EvalSymlinks(name); err == nil || filepath.Dir(name) == name {
		return resolved, err
	}
	parent, err := o.Resolve(filepath.Dir(name))
	return filepath.Join(parent, filepath.Base(name)), err
}

// ReadDir implements storage.FS.
func (FS) ReadDir(name string) ([]fs.DirEntry, error) { return os.ReadDir(name) }

// Mkdir implements storage.FS.
func (FS) Mkdir(name string) error { return os.Mkdir(name, 0o777) }

// Rename implements storage.FS.
func (FS) Rename(from, to string) error { return os.Rename(from, to) }

// Remove implements storage.FS.
func (FS) Remove(name string) error { return os.Remove(name) }

// RemoveAll implements storage.FS.
func (FS) RemoveAll(name string) error { return os.RemoveAll(name) }

// SyncDir implements storage.FS.
func (FS) SyncDir(name string) error { return syncDir(name) }
