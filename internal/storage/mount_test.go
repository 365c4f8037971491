package storage_test

import (
	"path/filepath"
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/storage"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestObjectPathsSurviveCleaning(t *testing.T) {
	cleaned := filepath.Join("s3://bucket/a", "b")
	bucket, key := storage.SplitObject(cleaned)
	Equal(t, []string{bucket, key, storage.DisplayPath(cleaned)}, []string{"bucket", "a/b", "s3://bucket/a/b"})
	Equal(t, []bool{storage.IsBucket("s3://bucket"), storage.IsBucket(cleaned), storage.IsObject("s3:file")}, []bool{true, false, false})
}

func TestWithoutAStoreAnObjectIsNoLocalFile(t *testing.T) {
	mounted := storage.Mount(t.Context(), &HookFS{}, nil, "")
	Fails(t, mounted.Mkdir("s3://bucket/a"), "s3.Storage()")
	dir := t.TempDir()
	Equal(t, lo.Must(storage.MkdirAll(mounted, filepath.Join(dir, "a", "b"))), []string{
		filepath.Join(dir, "a"), filepath.Join(dir, "a", "b"),
	})
}
