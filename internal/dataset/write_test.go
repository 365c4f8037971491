package dataset_test

import (
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/filekit"
	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

func TestMultiStorageLayouts(t *testing.T) {
	type row struct{ A, B, C string }
	rows := []row{{"a1", "b1", "x"}, {"a2", "b1", "y"}, {"a1", "b1", "z"}}
	Equal(t, DataFiles(t, Write(t, rows, files.WriteTSV, files.SplitByIndex(0), files.Separator("|"))),
		map[string]string{"a1/a1-0000": "a1|b1|x\na1|b1|z\n", "a2/a2-0000": "a2|b1|y\n"})
	Equal(t, DataFiles(t, Write(t, rows, files.WriteTSV, files.SplitBy("a", "b"), files.DropKeys())),
		map[string]string{"a1/b1/a1-b1-0000": "x\nz\n", "a2/b1/a2-b1-0000": "y\n"})
	Equal(t, names(t, Write(t, rows, files.WriteTSV, files.SplitBy("A"), files.Compress("bz"))),
		[]string{"a1.bz2/a1-0000.bz2", "a2.bz2/a2-0000.bz2"})
	upper := files.SplitByFunc("upper", func(_ stage.None, r row) string { return strings.ToUpper(r.B) })
	Equal(t, names(t, Write(t, rows, files.WriteJSON, upper, files.HiveLayout())), []string{"upper=B1/part-00000.jsonl"})

	dir, branch := t.TempDir(), Values(pipeline.Slice(rows))
	_, err := job.Run(t.Context(), pipeline.Union(branch, branch.AddReducer(stage.NewIdentityReducer)).
		To(files.WriteTSV(dir, files.SplitBy("B"))))
	OK(t, err)
	Equal(t, names(t, dir), []string{"b1/b1-0000", "b1/b1-0001"})
}

func TestAnyValueGetsItsOwnVisibleFolder(t *testing.T) {
	type row struct {
		Key *string
		N   int
	}
	keys := append(lo.ToSlicePtr([]string{
		"x/y", "x%2Fy", "k=v", "09:30", "a b", "日本", "", "null", "_SUCCESS", "..", ".", "%empty", "__HIVE_DEFAULT_PARTITION__", "\x00",
	}), nil)
	rows := lo.Map(keys, func(key *string, i int) row { return row{key, i} })
	byNumber := func(a, b row) int { return a.N - b.N }
	hive := Write(t, rows, files.WriteParquet, files.SplitBy("Key"), files.HiveLayout())
	Equal(t, slices.SortedFunc(slices.Values(Read(t, files.ReadParquet[row](hive, files.FolderColumns()))), byNumber), rows)
	pig := Write(t, rows, files.WriteCSV, files.SplitBy("Key"))
	Equal(t, slices.SortedFunc(slices.Values(Read(t, files.ReadCSV[row](pig))), byNumber), rows)
	Equal(t, len(names(t, pig)), len(rows))
	for _, name := range names(t, pig) {
		if key := Read(t, files.ReadCSV[row](filepath.Join(pig, name)))[0].Key; lo.FromPtr(key) != "" {
			Equal(t, lo.Must(url.PathUnescape(filepath.Dir(name))), *key)
		}
		Equal(t, strings.Count(name, "/"), 1)
	}
}

func TestThousandsOfPartitionsNeedFewFiles(t *testing.T) {
	keys := lo.Ternary(testing.Short(), 500, 5000)
	rows := lo.Times(3*keys, func(i int) person { return person{int64(i % keys), "name"} })
	for _, compression := range []string{"none", "gz"} {
		dir, fs := t.TempDir(), &HookFS{}
		p := Values(pipeline.Slice(rows)).To(files.WriteTSV(dir, files.SplitBy("ID"), files.Compress(compression)))
		_, err := job.Run(t.Context(), p, job.OpenFiles(64), job.Memory(8<<20), OnFS(fs))
		OK(t, err)
		Equal(t, []any{len(names(t, dir)), len(Read(t, files.ReadTSV[person](dir))), fs.PeakOpen() <= 64}, []any{keys, len(rows), true})
	}
}
