package commit_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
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

func TestTheFourModes(t *testing.T) {
	byDay := []files.Option{files.SplitBy("ID"), files.HiveLayout()}
	for _, c := range []struct {
		mode files.Option
		want map[string]string
	}{
		{files.Option{}, map[string]string{"ID=1/part-00000.tsv": "a\n", "ID=2/part-00000.tsv": "b\n", "ID=3/part-00000.tsv": "c\n"}},
		{files.Overwrite(), map[string]string{"ID=2/part-00000.tsv": "new\n"}},
		{
			files.OverwritePartitions(),
			map[string]string{"ID=1/part-00000.tsv": "a\n", "ID=2/part-00000.tsv": "new\n", "ID=3/part-00000.tsv": "c\n"},
		},
		{
			files.Append(),
			map[string]string{
				"ID=1/part-00000.tsv": "a\n",
				"ID=2/part-00000.tsv": "b\n",
				"ID=2/part-00001.tsv": "new\n",
				"ID=3/part-00000.tsv": "c\n",
			},
		},
	} {
		dir := Write(t, []person{{1, "a"}, {2, "b"}, {3, "c"}}, files.WriteTSV, byDay...)
		err := TryWrite(t, []person{{2, "new"}}, files.WriteTSV(dir, append(byDay, c.mode)...))
		Equal(t, errors.Is(err, files.ErrExists), c.mode == files.Option{})
		Equal(t, Tree(t, dir), lo.Assign(c.want, map[string]string{"_SUCCESS": "mr2 output 1\n"}))
	}
}

func TestOnlyOurOwnFoldersAreReplaced(t *testing.T) {
	theirs := map[string]string{"thesis.txt": "text", "_SUCCESS": ""}
	dir := Folder(t, theirs)
	Fails(t, TryWrite(t, []int{1}, files.WriteTSV(dir, files.Overwrite())), "mr2 did not write")
	Equal(t, Tree(t, dir), theirs)
}

func TestAFailureMidwayKeepsEveryOldOutput(t *testing.T) {
	dirs := []string{Write(t, []int{-1}, files.WriteTSV), Write(t, []int{-2}, files.WriteTSV), filepath.Join(t.TempDir(), "new", "deep")}
	before := lo.Map(dirs, func(dir string, _ int) map[string]string { return Tree(t, dir) })
	even, odd := stage.NewOutput[int]("even"), stage.NewOutput[int]("odd")
	p := pipeline.From(pipeline.Slice(lo.Range(200))).Reducers(4).
		AddReducer(stage.ReduceFunc(func(c *stage.Context[int64, int], key int64, _ *stage.Values[int64, int]) error {
			if c.TaskIndex() == 3 {
				return os.ErrInvalid
			}
			return errors.Join(even.Write(c, 0), odd.Write(c, 1), c.Emit(key, 0))
		})).To(files.WriteTSV(dirs[2])).Output(even, files.WriteTSV(dirs[0], files.Overwrite())).
		Output(odd, files.WriteTSV(dirs[1], files.Append()))
	_, err := job.Run(t.Context(), p, job.Workers(1))
	Fails(t, err, "task 3")
	Equal(t, lo.Map(dirs, func(dir string, _ int) map[string]string { return Tree(t, dir) }), before)
	Equal(t, Tree(t, filepath.Dir(filepath.Dir(dirs[2]))), nil)
}

func TestJobsAimedAtOneFolderNeverMix(t *testing.T) {
	for mode, winners := range map[files.Option]int64{{}: 1, files.Overwrite(): 8} {
		dir := filepath.Join(t.TempDir(), "out")
		var group sync.WaitGroup
		var succeeded atomic.Int64
		for i := range 8 {
			group.Go(func() {
				p := Values(pipeline.Slice(slices.Repeat([]int{i}, i+1))).To(files.WriteTSV(dir, mode)).SplitSize(1)
				if _, err := job.Run(t.Context(), p, Unsynced()); err == nil {
					succeeded.Add(1)
				} else if !errors.Is(err, files.ErrExists) {
					t.Error(err)
				}
			})
		}
		group.Wait()
		rows := Read(t, files.ReadTSV[int](dir))
		Equal(t, rows, slices.Repeat(rows[:1], rows[0]+1))
		Equal(t, []int64{succeeded.Load(), int64(len(Tree(t, dir)))}, []int64{winners, int64(len(rows) + 1)})
	}
}

// flaky fails the first attempt at its task, after all of its rows.
type flaky struct {
	side   stage.Output[person]
	failed *atomic.Bool
}

func (f flaky) Map(c *stage.Context[stage.None, person], _ int64, p person) error {
	c.Counter("test", "rows").Add(1)
	return errors.Join(f.side.Write(c, p), c.Emit(stage.None{}, p))
}

func (f flaky) Cleanup(*stage.Context[stage.None, person]) error {
	return lo.Ternary(f.failed.Swap(true), nil, os.ErrInvalid)
}

func TestARetriedTaskCountsOnce(t *testing.T) {
	rows, dirs := lo.Times(10, func(i int) person { return person{int64(i), "x"} }), []string{t.TempDir(), t.TempDir()}
	f := flaky{stage.NewOutput[person]("side"), new(atomic.Bool)}
	p := pipeline.AddMapper(pipeline.From(pipeline.Slice(rows)), func() stage.Mapper[int64, person, stage.None, person] { return f }).
		To(files.WriteTSV(dirs[0], files.SplitBy("ID"))).Output(f.side, files.WriteTSV(dirs[1]))
	result, err := job.Run(t.Context(), p, job.Retries(1))
	OK(t, err)
	Equal(t, []int64{result.Counters["test"]["rows"], int64(len(result.Attempts))}, []int64{10, 2})
	Equal(t, Read(t, files.ReadTSV[person](dirs[0], files.Also(dirs[1]))), slices.Concat(rows, rows))
}

// seenByOthers returns the text of the files that a glob by extension finds at any depth, hidden folders included.
func seenByOthers(t *testing.T, dir string) (text string) {
	OK(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if strings.HasSuffix(path, ".tsv") {
			data, _ := os.ReadFile(path)
			text += string(data)
		}
		return nil
	}))
	return text
}

func TestOtherProgramsSeeAllOldOrAllNewAtEveryStepOfAReplacement(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux exchanges two folders at once")
	}
	for _, options := range [][]files.Option{
		{files.Overwrite()}, {files.OverwritePartitions(), files.SplitBy("Name"), files.HiveLayout()},
	} {
		dir, seen := filepath.Join(t.TempDir(), "out"), map[string]bool{}
		replace := func(rows []person, fs job.Option) {
			p := Values(pipeline.Slice(rows)).To(files.WriteTSV(dir, options...)).SplitSize(1)
			OK(t, lo.T2(job.Run(t.Context(), p, fs)).B)
		}
		replace([]person{{1, "x"}, {2, "x"}}, Unsynced())
		before := seenByOthers(t, dir)
		var mu sync.Mutex
		replace([]person{{3, "x"}, {4, "x"}, {5, "x"}}, OnFS(&HookFS{Before: func(string, string) error {
			mu.Lock()
			defer mu.Unlock()
			seen[seenByOthers(t, dir)] = true
			return nil
		}}))
		Equal(t, seen, map[string]bool{before: true, seenByOthers(t, dir): true})
	}
}

type person struct {
	ID   int64
	Name string
}
