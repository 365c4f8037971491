package dataset_test

import (
	"path/filepath"
	"testing"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/filekit"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestAFolderSkipsHiddenFilesAndCanGiveColumns(t *testing.T) {
	dir := Folder(t, map[string]string{"id=2/a": "two\n", "id=1/a": "one\n", "id=1/.crc": "x", "_logs/a": "x", "_SUCCESS": ""})
	Equal(t, Read(t, files.ReadTSV[person](dir, files.FolderColumns())), []person{{1, "one"}, {2, "two"}})
	Equal(t, Read(t, files.ReadLines(filepath.Join(dir, "*2", "*"))), []string{"two"})
	_, err := TryRead(t, files.ReadLines(filepath.Join(dir, "*.txt")), 100)
	Fails(t, err, "names no input files")
}
