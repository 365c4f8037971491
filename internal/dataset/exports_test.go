package dataset_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	_ "time/tzdata"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/filekit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/stage"
)

func TestAColumnThatWasAddedLater(t *testing.T) {
	type later struct {
		ID     int64
		Name   string
		Coupon *string
	}
	want := []later{{1, "a", nil}, {2, "b", new("c")}}
	for _, c := range []struct {
		sink   SinkFunc
		source func(string, ...files.Option) pipeline.Source[later]
		header files.Option
	}{{files.WriteParquet, files.ReadParquet[later], files.Option{}}, {files.WriteCSV, files.ReadCSV[later], files.Header()}} {
		dir := Write(t, []person{{1, "a"}}, c.sink, c.header)
		OK(t, TryWrite(t, want[1:], c.sink(dir, c.header, files.Append())))
		_, err := TryRead(t, c.source(dir, c.header), 99)
		Fails(t, err, "Coupon", "files.Optional")
		Equal(t, Read(t, c.source(dir, c.header, files.Optional("coupon"))), want)
		before := Tree(t, dir)
		Fails(t, TryWrite(t, []struct{ Coupon int }{{1}}, c.sink(dir, c.header, files.Append())),
			`"coupon" holds a text, and the job writes a number`)
		Fails(t, TryWrite(t, want, files.WriteJSON(dir, files.Append())), "the job writes .jsonl")
		Equal(t, Tree(t, dir), before)
	}
}

func TestAnAppendIsCheckedAgainstFilesThatTheMarkerDoesNotDescribe(t *testing.T) {
	dir := Write(t, []person{{1, "a"}}, files.WriteParquet, files.SplitBy("Name"))
	OK(t, os.WriteFile(filepath.Join(dir, "_SUCCESS"), []byte("mr2 output 1\n"), 0o666))
	Fails(t, TryWrite(t, []person{{}}, files.WriteCSV(dir, files.Append())), "it holds .parquet files")
	Fails(t, TryWrite(t, []struct{ ID string }{{}}, files.WriteParquet(dir, files.Append())), `"id" holds a number`)
	OK(t, TryWrite(t, []struct{ ID, More int8 }{{2, 3}}, files.WriteParquet(dir, files.Append(), files.SplitBy("More"))))
	_, err := TryRead(t, files.ReadParquet[record.Record](dir), 99)
	Fails(t, err, `"ID" is tinyint in`, "the option Schema")
}

func TestFoldersOfOtherPrograms(t *testing.T) {
	type row struct {
		Key *string `mr2:"_key"`
		N   int
	}
	rows := []row{{nil, 1}, {new("NULL"), 2}}
	Equal(t, Read(t, files.ReadTSV[row](Folder(t, map[string]string{"_key=NULL/a": "1", "_key=%4EULL/a": "2", "_temporary/a": "x"}),
		files.FolderColumns())), []row{rows[1], rows[0]})
	hive := []files.Option{files.SplitBy("_key"), files.HiveLayout()}
	Equal(t, names(t, Write(t, rows[1:], files.WriteTSV, hive...)), []string{"_key=%4EULL/part-00000.tsv"})
	Equal(t, names(t, Write(t, []row{{new(""), 1}}, files.WriteTSV, append(hive, files.EmptyAsNull())...)), []string{
		"_key=__HIVE_DEFAULT_PARTITION__/part-00000.tsv",
	})
	escaped := Folder(t, map[string]string{"%5Fkey=a/part-00000.tsv": "1\n", "_SUCCESS": "mr2 output 1\n"})
	OK(t, TryWrite(t, []row{{new("a"), 2}}, files.WriteTSV(escaped, append(hive, files.OverwritePartitions())...)))
	Equal(t, DataFiles(t, escaped), map[string]string{"%5Fkey=a/part-00000.tsv": "2\n"})
}

// counting emits what it has seen of its one input.
type counting struct {
	name string
	rows int
}

func (m *counting) Setup(c *stage.Context[int, string]) error {
	m.name = filepath.Base(c.Input().Name())
	return nil
}

func (m *counting) Map(*stage.Context[int, string], int64, int) error {
	m.rows++
	return nil
}

func (m *counting) Cleanup(c *stage.Context[int, string]) error {
	return c.Emit(c.TaskIndex(), fmt.Sprint(m.name, " ", m.rows))
}

func TestManySmallFilesShareTasksAndKeepTheirOwnMappers(t *testing.T) {
	const n = 10_001
	dir, rows := t.TempDir(), OnlyFile(t, Write(t, []int{1, 2, 3}, files.WriteParquet))
	first := File(t, "first", rows)
	for i := range n {
		OK(t, os.Link(first, filepath.Join(dir, fmt.Sprintf("%05d", i))))
	}
	seen := pipeline.AddMapper(pipeline.From(files.ReadParquet[int](dir, files.Where("value", ">", 1))),
		func() stage.Mapper[int64, int, int, string] { return new(counting) })
	var got []pipeline.Pair[int, string]
	result, err := job.Run(t.Context(), seen.AddReducer(stage.NewIdentityReducer).To(pipeline.Into(&got)))
	OK(t, err)
	Equal(t, slices.Equal(got, lo.Times(n, func(i int) pipeline.Pair[int, string] {
		return pipeline.Pair[int, string]{Key: i, Value: fmt.Sprintf("%05d 2", i)}
	})), true)
	Equal(t, result.Stages[0].Tasks, 21)
}

type person struct {
	ID   int64
	Name string
}

func names(t testing.TB, dir string) []string { return slices.Sorted(maps.Keys(DataFiles(t, dir))) }
