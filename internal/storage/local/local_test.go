package local_test

import (
	"errors"
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/internal/storage/local"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestALockHasOneHolder(t *testing.T) {
	dir := t.TempDir()
	lock := lo.Must(local.FS{}.Lock(t.Context(), dir))
	Equal(t, lo.Must(local.FS{}.TryLock(dir)), nil)
	OK(t, lock.Close())
	OK(t, lo.Must(local.FS{}.TryLock(dir)).Close())
}

func TestScratchHasNoNameAndCreateReplacesNothing(t *testing.T) {
	dir := Folder(t, map[string]string{"a": "kept"})
	scratch := lo.Must(local.FS{}.CreateScratch(dir))
	Equal(t, errors.Is(lo.T2(local.FS{}.Create(filepath.Join(dir, "a"))).B, fs.ErrExist), true)
	Equal(t, Tree(t, dir), map[string]string{"a": "kept"})
	OK(t, scratch.Close())
}

// The test takes the part of another machine, which sees the lock of a file and not that of a folder.
func TestALockHoldsThroughItsFileAndLeavesNone(t *testing.T) {
	dir := t.TempDir()
	other := flock.New(filepath.Join(dir, storage.LockName))
	lock := lo.Must(local.FS{}.Lock(t.Context(), dir))
	Equal(t, lo.Must(other.TryLock()), false)
	OK(t, lock.Close())
	Equal(t, Tree(t, dir), nil)
	Equal(t, lo.Must(other.TryLock()), true)
	Equal(t, lo.Must(local.FS{}.TryLock(dir)), nil)
	OK(t, other.Close())
	OK(t, lo.Must(local.FS{}.TryLock(dir)).Close())
}
