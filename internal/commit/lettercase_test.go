package commit_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mr2/mr2/internal/commit"
	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/internal/storage/local"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

// caseBlind finds a folder k=A as k=a.
type caseBlind struct{ local.FS }

func (caseBlind) Mkdir(name string) error {
	return os.Mkdir(strings.Replace(name, "k=A", "k=a", 1), 0o777)
}
func (c caseBlind) Create(name string) (storage.Writer, error) {
	return c.FS.Create(strings.Replace(name, "k=A", "k=a", 1))
}
func (caseBlind) SyncDir(string) error { return nil }
func (caseBlind) Stat(name string) (fs.FileInfo, error) {
	return os.Stat(strings.Replace(name, "k=A", "k=a", 1))
}

func TestPartitionsThatTheFileSystemCannotTellApartAreRefused(t *testing.T) {
	dirs := []string{filepath.Join(t.TempDir(), "out")}
	exact, blind := &site{fs: local.FS{}, dirs: dirs}, &site{fs: caseBlind{}, dirs: dirs}
	Fails(t, blind.write(t, commit.Replace, filesOf("", "k=a/f-0", "k=A/f-1")), `"k=a" and "k=A"`, "only in case")
	OK(t, blind.write(t, commit.Replace, filesOf("", "k=a/f-0")))
	Fails(t, blind.write(t, commit.ReplacePartitions, filesOf("", "k=A/f-0")), `"k=a" and "k=A"`)
	OK(t, exact.write(t, commit.Append, filesOf("", "k=B/f-0", "k=b/f-0", "k=A/f-0")))
}
