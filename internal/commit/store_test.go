package commit_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"io/fs"
	"maps"
	"path"
	"strings"
	"sync"
	"testing/fstest"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/storage"
)

// memoryStore is an object store: no folders, no rename, and an object appears only when it is whole.
type memoryStore struct {
	storage.FS // nil, for what a committer may not ask of a store
	mu         *sync.Mutex
	objects    fstest.MapFS
	locks      *sync.Map
	uploads    map[string]*upload
	// before can fail a change.
	before func() error
}

func keyOf(name string) string { return path.Join(storage.SplitObject(name)) }

func (m memoryStore) view() fstest.MapFS {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.objects)
}

func (m memoryStore) change(apply func() error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.before(); err != nil {
		return err
	}
	return apply()
}

func (m memoryStore) For(context.Context, string) storage.ObjectStore       { return m }
func (m memoryStore) Lasting() storage.ObjectStore                          { return m }
func (memoryStore) Resolve(name string) (string, error)                     { return path.Clean(name), nil }
func (memoryStore) Mkdir(string) error                                      { return fs.ErrExist }
func (memoryStore) SyncDir(string) error                                    { return nil }
func (m memoryStore) Lock(_ context.Context, dir string) (io.Closer, error) { return m.TryLock(dir) }
func (m memoryStore) Stat(name string) (fs.FileInfo, error)                 { return m.view().Stat(keyOf(name)) }
func (m memoryStore) Create(name string) (storage.Writer, error) {
	return &upload{store: m, name: name}, nil
}

func (m memoryStore) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, _ := m.view().ReadDir(keyOf(name)) // Any prefix can be listed.
	return entries, nil
}

func (m memoryStore) Open(name string) (storage.Reader, error) {
	file, err := m.view().Open(keyOf(name))
	reader, _ := file.(storage.Reader)
	return reader, err
}

func (m memoryStore) Remove(name string) error {
	return m.change(func() error {
		if m.objects[keyOf(name)] == nil {
			return fs.ErrNotExist
		}
		delete(m.objects, keyOf(name))
		return nil
	})
}

func (m memoryStore) RemoveAll(name string) error {
	return m.change(func() error {
		maps.DeleteFunc(m.objects, func(key string, _ *fstest.MapFile) bool { return strings.HasPrefix(key, keyOf(name)+"/") })
		return nil
	})
}

func (m memoryStore) Copy(from, to string) error {
	return m.change(func() error {
		if m.objects[keyOf(from)] == nil {
			return fs.ErrNotExist
		}
		m.objects[keyOf(to)] = m.objects[keyOf(from)]
		return nil
	})
}

func (m memoryStore) Swap(name string, before, after []byte) error {
	return m.change(func() error {
		if !bytes.Equal(lo.FromPtr(m.objects[keyOf(name)]).Data, before) {
			return storage.ErrChanged
		}
		m.objects[keyOf(name)] = &fstest.MapFile{Data: after}
		return nil
	})
}

type upload struct {
	bytes.Buffer
	store memoryStore
	name  string
}

// openUpload is one that Sync leaves unseen.
type openUpload struct {
	*upload
	id string
}

func (openUpload) Sync() error              { return nil }
func (u openUpload) Upload() storage.Upload { return storage.Upload{ID: u.id, Parts: []string{"all"}} }

func (m memoryStore) Begin(name string) (storage.UploadWriter, error) {
	u := openUpload{&upload{}, rand.Text()}
	return u, m.change(func() error {
		m.uploads[u.id] = u.upload
		return nil
	})
}

func (m memoryStore) Complete(name string, u storage.Upload) error {
	return m.change(func() error {
		if open := m.uploads[u.ID]; open != nil {
			m.objects[keyOf(name)] = &fstest.MapFile{Data: open.Bytes()}
		}
		delete(m.uploads, u.ID)
		return nil
	})
}

func (m memoryStore) Abort(_ string, u storage.Upload) error {
	return m.change(func() error {
		delete(m.uploads, u.ID)
		return nil
	})
}

func (u *upload) Close() error { return nil }

func (u *upload) Sync() error {
	return u.store.change(func() error {
		u.store.objects[keyOf(u.name)] = &fstest.MapFile{Data: u.Bytes()}
		return nil
	})
}

type unlock func()

func (u unlock) Close() error {
	u()
	return nil
}

func (m memoryStore) TryLock(dir string) (io.Closer, error) {
	if _, held := m.locks.LoadOrStore(dir, true); held {
		return nil, nil
	}
	return unlock(func() { m.locks.Delete(dir) }), nil
}
