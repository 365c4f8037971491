package testkit

import (
	"context"
	"io"
	"io/fs"
	"sync/atomic"

	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/internal/storage/local"
)

// HookFS is the host's file system with a say before each operation.
type HookFS struct {
	local.FS
	// Before, if set, can fail an operation. A write that it fails is half done.
	Before func(op, name string) error
	// Garble, if set, may change the bytes that were read from a scratch file.
	Garble func(read []byte)

	open, peak atomic.Int64
}

// PeakOpen returns the most files and locks that were open at once.
func (h *HookFS) PeakOpen() int { return int(h.peak.Load()) }

// StillOpen returns how many files and locks are open.
func (h *HookFS) StillOpen() int { return int(h.open.Load()) }

func (h *HookFS) do(op, name string, operation func() error) error {
	if h.Before != nil {
		if err := h.Before(op, name); err != nil {
			return &fs.PathError{Op: op, Path: name, Err: err}
		}
	}
	return operation()
}

// counted is an open file or lock.
type counted struct {
	fs     *HookFS
	name   string
	closer io.Closer
}

func (h *HookFS) count(name string, closer io.Closer) *counted {
	now := h.open.Add(1)
	for peak := h.peak.Load(); now > peak && !h.peak.CompareAndSwap(peak, now); {
		peak = h.peak.Load()
	}
	return &counted{h, name, closer}
}

func (c *counted) Close() error {
	c.fs.open.Add(-1)
	return c.closer.Close()
}

func (c *counted) transfer(op string, move func() (int, error)) (n int, err error) {
	err = c.fs.do(op, c.name, func() (err error) {
		n, err = move()
		return err
	})
	return n, err
}

func (c *counted) write(op string, p []byte, write func([]byte) (int, error)) (int, error) {
	if err := c.fs.do(op, c.name, func() error { return nil }); err != nil {
		n, _ := write(p[:len(p)/2])
		return n, err
	}
	return write(p)
}

type reader struct {
	*counted
	file storage.Reader
}

func (r reader) Stat() (fs.FileInfo, error) { return r.file.Stat() }

func (r reader) Read(p []byte) (int, error) {
	return r.transfer("read", func() (int, error) { return r.file.Read(p) })
}

func (r reader) ReadAt(p []byte, at int64) (int, error) {
	return r.transfer("read", func() (int, error) { return r.file.ReadAt(p, at) })
}

type writer struct {
	*counted
	file storage.Writer
}

func (w writer) Write(p []byte) (int, error) { return w.write("write", p, w.file.Write) }

// Sync only tells the hook: tests do not outlive the page cache.
func (w writer) Sync() error { return w.fs.do("sync", w.name, func() error { return nil }) }

type scratch struct {
	*counted
	file storage.Scratch
}

func (s scratch) Name() string             { return s.file.Name() }
func (s scratch) Discard(at, length int64) { s.file.Discard(at, length) }

func (s scratch) ReadAt(p []byte, at int64) (int, error) {
	n, err := s.transfer("unspill", func() (int, error) { return s.file.ReadAt(p, at) })
	if s.fs.Garble != nil {
		s.fs.Garble(p[:n])
	}
	return n, err
}

func (s scratch) WriteAt(p []byte, at int64) (int, error) {
	return s.write("spill", p, func(p []byte) (int, error) { return s.file.WriteAt(p, at) })
}

func hooked[T any](h *HookFS, op, name string, operation func(string) (T, error)) (result T, err error) {
	err = h.do(op, name, func() (err error) {
		result, err = operation(name)
		return err
	})
	return result, err
}

// Open implements storage.FS.
func (h *HookFS) Open(name string) (storage.Reader, error) {
	file, err := hooked(h, "open", name, h.FS.Open)
	if err != nil {
		return nil, err
	}
	return reader{h.count(name, file), file}, nil
}

// Create implements storage.FS.
func (h *HookFS) Create(name string) (storage.Writer, error) {
	file, err := hooked(h, "create", name, h.FS.Create)
	if err != nil {
		return nil, err
	}
	return writer{h.count(name, file), file}, nil
}

// CreateScratch implements storage.FS.
func (h *HookFS) CreateScratch(dir string) (storage.Scratch, error) {
	file, err := hooked(h, "scratch", dir, h.FS.CreateScratch)
	if err != nil {
		return nil, err
	}
	return scratch{h.count(file.Name(), file), file}, nil
}

// Lock implements storage.FS.
func (h *HookFS) Lock(ctx context.Context, dir string) (io.Closer, error) {
	lock, err := hooked(h, "lock", dir, func(dir string) (io.Closer, error) { return h.FS.Lock(ctx, dir) })
	if err != nil {
		return nil, err
	}
	return h.count(dir, lock), nil
}

// Stat implements storage.FS.
func (h *HookFS) Stat(name string) (fs.FileInfo, error) { return hooked(h, "stat", name, h.FS.Stat) }

// ReadDir implements storage.FS.
func (h *HookFS) ReadDir(name string) ([]fs.DirEntry, error) {
	return hooked(h, "readdir", name, h.FS.ReadDir)
}

// Mkdir implements storage.FS.
func (h *HookFS) Mkdir(name string) error {
	return h.do("mkdir", name, func() error { return h.FS.Mkdir(name) })
}

// Rename implements storage.FS.
func (h *HookFS) Rename(from, to string) error {
	return h.do("rename", to, func() error { return h.FS.Rename(from, to) })
}

// Remove implements storage.FS.
func (h *HookFS) Remove(name string) error {
	return h.do("remove", name, func() error { return h.FS.Remove(name) })
}

// RemoveAll implements storage.FS.
func (h *HookFS) RemoveAll(name string) error {
	return h.do("remove", name, func() error { return h.FS.RemoveAll(name) })
}

// SyncDir implements storage.FS. Like a file's Sync, it only tells the hook.
func (h *HookFS) SyncDir(name string) error {
	return h.do("syncdir", name, func() error { return nil })
}

// Link implements storage.Host.
func (h *HookFS) Link(from, to string) error {
	return h.do("link", to, func() error { return h.FS.Link(from, to) })
}

// OpenScratch implements storage.Host.
func (h *HookFS) OpenScratch(name string) (_ storage.Scratch, size int64, err error) {
	var file storage.Scratch
	if err := h.do("scratch", name, func() error {
		file, size, err = h.FS.OpenScratch(name)
		return err
	}); err != nil {
		return nil, 0, err
	}
	return scratch{h.count(name, file), file}, size, nil
}

// Exchange implements storage.Host.
func (h *HookFS) Exchange(a, b string) error {
	return h.do("rename", a, func() error { return h.FS.Exchange(a, b) })
}

// MkdirLike implements storage.Host.
func (h *HookFS) MkdirLike(name, model string) error {
	return h.do("mkdir", name, func() error { return h.FS.MkdirLike(name, model) })
}
