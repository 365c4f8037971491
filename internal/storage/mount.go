package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
)

// ObjectStore is an FS of objects. Folders are only the prefixes of their names, so an empty one
// does not exist. Rename is for one object, and is no single step. Locks are leases.
type ObjectStore interface {
	FS
	Copy(from, to string) error
	// Begin starts an upload. Sync sends the last of it, and no reader sees it until Complete.
	Begin(name string) (UploadWriter, error)
	// Complete makes an upload the object. It can be repeated.
	Complete(name string, upload Upload) error
	// Abort frees an upload, unless it is gone or complete.
	Abort(name string, upload Upload) error
	// Swap replaces a small object in one step, or returns ErrChanged unless it holds before.
	Swap(name string, before, after []byte) error
	// For returns the store whose requests end with ctx, and whose uploads wait in a scratch folder.
	For(ctx context.Context, scratch string) ObjectStore
	// Lasting returns the store for tidying up. Once the context has ended, it goes on for as long as it gets prompt answers.
	Lasting() ObjectStore
}

// Upload is all that any process needs to complete or abort one. Manifests store it.
type Upload struct {
	ID string `json:"id"`
	// Mark is kept with the object, to tell it from any other of its name.
	Mark string `json:"mark"`
	// Parts are the tags of those sent.
	Parts []string `json:"parts,omitempty"`
}

// UploadWriter fills an upload, which outlives it.
type UploadWriter interface {
	Writer
	Upload() Upload
}

// Confirm returns an error if anyone else has had a lock since it was taken, as can happen to a lease.
func Confirm(lock io.Closer) error {
	if lease, ok := lock.(interface{ Confirm() error }); ok {
		return lease.Confirm()
	}
	return nil
}

// ErrChanged is the error of a Swap that came second.
var ErrChanged = errors.New("someone else has changed it")

const objectScheme = "s3:"

// IsObject reports whether a path is in a store. Cleaning leaves s3:/bucket of s3://bucket, and both count.
func IsObject(name string) bool {
	return strings.HasPrefix(name, objectScheme) && strings.HasPrefix(filepath.ToSlash(name), objectScheme+"/")
}

// SplitObject returns the parts of a path in a store.
func SplitObject(name string) (bucket, key string) {
	bucket, key, _ = strings.Cut(path.Clean(filepath.ToSlash(name)[len(objectScheme):])[1:], "/")
	return bucket, key
}

// IsBucket reports whether a path is a whole bucket, which has no folder above it.
func IsBucket(name string) bool { return IsObject(name) && !IsObject(filepath.Dir(name)) }

// DisplayPath returns a path as people write it.
func DisplayPath(name string) string {
	if !IsObject(name) {
		return name
	}
	return objectScheme + "//" + path.Join(SplitObject(name))
}

type mounted struct {
	FS
	store ObjectStore
}

// Mount returns local with a store, which may be nil, for the paths that are in one.
func Mount(ctx context.Context, local FS, store ObjectStore, scratch string) FS {
	if store != nil {
		store = store.For(ctx, scratch)
	}
	return mounted{local, store}
}

// StoreOf returns the store that a path is in, if f has one.
func StoreOf(f FS, name string) (ObjectStore, bool) {
	m, _ := f.(mounted)
	return m.store, m.store != nil && IsObject(name)
}

// Lasting returns f with the Lasting form of its store.
func Lasting(f FS) FS {
	if m, ok := f.(mounted); ok && m.store != nil {
		return mounted{m.FS, m.store.Lasting()}
	}
	return f
}

// IsAbs reports whether a path does not depend on the folder that it is seen from.
func IsAbs(name string) bool { return filepath.IsAbs(name) || IsObject(name) }

func route[T any](m mounted, name string, operation func(FS, string) (T, error)) (none T, _ error) {
	if !IsObject(name) {
		return operation(m.FS, name)
	} else if m.store == nil {
		return none, fmt.Errorf("%s is in an object store: pass s3.Storage() to job.Storage or table.OpenIn", DisplayPath(name))
	}
	return operation(m.store, name)
}

func (m mounted) do(name string, operation func(FS, string) error) error {
	_, err := route(m, name, func(f FS, name string) (struct{}, error) { return struct{}{}, operation(f, name) })
	return err
}

func (m mounted) Open(name string) (Reader, error)           { return route(m, name, FS.Open) }
func (m mounted) Create(name string) (Writer, error)         { return route(m, name, FS.Create) }
func (m mounted) Stat(name string) (fs.FileInfo, error)      { return route(m, name, FS.Stat) }
func (m mounted) Resolve(name string) (string, error)        { return route(m, name, FS.Resolve) }
func (m mounted) ReadDir(name string) ([]fs.DirEntry, error) { return route(m, name, FS.ReadDir) }
func (m mounted) TryLock(dir string) (io.Closer, error)      { return route(m, dir, FS.TryLock) }
func (m mounted) Mkdir(name string) error                    { return m.do(name, FS.Mkdir) }
func (m mounted) Remove(name string) error                   { return m.do(name, FS.Remove) }
func (m mounted) RemoveAll(name string) error                { return m.do(name, FS.RemoveAll) }
func (m mounted) SyncDir(name string) error                  { return m.do(name, FS.SyncDir) }

func (m mounted) Rename(from, to string) error {
	return m.do(from, func(f FS, from string) error { return f.Rename(from, to) })
}

func (m mounted) Lock(ctx context.Context, dir string) (io.Closer, error) {
	return route(m, dir, func(f FS, dir string) (io.Closer, error) { return f.Lock(ctx, dir) })
}
