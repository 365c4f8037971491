package local_test

import (
	"errors"
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/samber/lo"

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
