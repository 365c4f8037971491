// Package testkit holds what the tests of several packages share.
package testkit

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// T is what both package testing and package rapid give a test.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// OK stops the test at an error.
func OK(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

// Fails checks that err's message has every part.
func Fails(t T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Fatalf("the error lacks %q:\n%v", part, err)
		}
	}
}

// Equal stops the test unless the values are equal. Empty equals nil, and NaN equals NaN.
func Equal[V any](t T, got, want V, options ...cmp.Option) {
	t.Helper()
	if diff := cmp.Diff(want, got, append(options, cmpopts.EquateEmpty(), cmpopts.EquateNaNs())...); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

// Folder returns a new folder that holds files, by their slash-separated names.
func Folder(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		OK(t, os.MkdirAll(filepath.Dir(path), 0o777))
		OK(t, os.WriteFile(path, []byte(text), 0o666))
	}
	return dir
}

// File returns the path of a new file.
func File(t testing.TB, name, text string) string {
	t.Helper()
	return filepath.Join(Folder(t, map[string]string{name: text}), name)
}

// Tree returns every file below dir, hidden ones too, and each empty folder as "name/".
func Tree(t T, dir string) map[string]string {
	t.Helper()
	tree, root := map[string]string{}, os.DirFS(dir)
	OK(t, fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case path == ".": // A missing folder is as good as an empty one.
		case err == nil && entry.IsDir():
			if inside, _ := fs.ReadDir(root, path); len(inside) == 0 {
				tree[path+"/"] = ""
			}
		case err == nil:
			data, err := fs.ReadFile(root, path)
			tree[path] = string(data)
			return err
		default:
			return err
		}
		return nil
	}))
	return tree
}

// OpenFiles counts the process's file descriptors, or returns 0 where the system does not list them.
func OpenFiles() int {
	entries, _ := os.ReadDir("/dev/fd")
	return len(entries)
}
