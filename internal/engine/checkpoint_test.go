package engine_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/partitioner"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/pipelinetest"
	"github.com/mr2/mr2/stage"
)

// resumable sorts the numbers of three files in three reducers, and counts the rows that its mapper is given.
type resumable struct {
	in, out, checkpoint string
	mapped              atomic.Int64
}

func newResumable(t *testing.T) *resumable {
	return &resumable{
		in:         Folder(t, map[string]string{"a": "3\n9\n", "b": "5\n1\n", "c": "7\n2\n"}),
		out:        t.TempDir(),
		checkpoint: t.TempDir(),
	}
}

func (r *resumable) pipeline(options ...files.Option) pipeline.Pipeline {
	return pipeline.AddMapper(pipeline.From(files.ReadTSV[int](r.in, options...)),
		stage.MapFunc(func(c *stage.Context[int, stage.None], _ int64, n int) error {
			r.mapped.Add(1)
			c.Counter("numbers", "sum").Add(int64(n))
			return c.Emit(n, stage.None{})
		})).Named("map").Partition(partitioner.TotalOrder()).Reducers(3).AddReducer(stage.NewIdentityReducer).Named("reduce").
		To(files.WriteTSV(r.out))
}

func (r *resumable) run(t *testing.T, p pipeline.Pipeline, options ...job.Option) (*job.Result, error) {
	r.mapped.Store(0)
	return job.Run(t.Context(), p, append([]job.Option{
		job.Checkpoint(r.checkpoint), job.Workers(1), job.ProgramVersion("1"),
	}, options...)...)
}

func (r *resumable) rows(t *testing.T) string {
	tree := Tree(t, r.out)
	return strings.Join(strings.Fields(tree["part-00000.tsv"]+tree["part-00001.tsv"]+tree["part-00002.tsv"]), "")
}

func TestOnlyWhatIsTheSameIsReusedAndTheSummarySaysWhy(t *testing.T) {
	garble := func(pattern string) func(*resumable) {
		return func(r *resumable) {
			for _, path := range lo.Must(filepath.Glob(filepath.Join(r.checkpoint, "*", pattern))) {
				if data := lo.Must(os.ReadFile(path)); len(data) > 0 {
					data[len(data)/2] ^= 1
					OK(t, os.WriteFile(path, data, 0o666))
				}
			}
		}
	}
	for name, c := range map[string]struct {
		change          func(*resumable)
		option          job.Option
		reading         files.Option
		setting         bool
		reused, mapped  int
		rows, explained string
	}{
		// The first of the map tasks that are reused is computed again, on trial.
		"nothing":    {reused: 5, mapped: 2},
		"the budget": {option: job.Memory(8 << 20), reused: 5, mapped: 2},
		"a file": {change: func(r *resumable) {
			OK(t, errors.Join(os.WriteFile(r.in+"/b", []byte("4\n1\n"), 0o666), os.Chtimes(r.in+"/b", time.Time{}, time.Unix(1, 0))))
		}, reused: 2, mapped: 4, rows: "123479", explained: "input has changed"},
		"the program": {option: job.ProgramVersion(""), mapped: 6, explained: "program has changed"},
		"a setting":   {setting: true, mapped: 6, explained: "settings have changed"},
		"an option":   {reading: files.Where("value", ">", 1), mapped: 5, rows: "23579", explained: "plan has changed"},
		"a result":    {change: garble("task-0-1"), reused: 2, mapped: 4, explained: "damaged"},
		"a block":     {change: garble("blocks-*"), reused: -1, explained: "damaged"},
		"the files":   {change: garble("file-*"), reused: 3, mapped: 2, explained: "damaged"},
		"identity":    {change: garble("identity"), mapped: 6, explained: "damaged"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newResumable(t)
			_, err := r.run(t, r.pipeline(), pipelinetest.FailOnce("reduce", 2))
			Equal(t, []any{errors.Is(err, pipelinetest.ErrInjected), r.rows(t)}, []any{true, ""})
			if c.change != nil {
				c.change(r)
			}
			result, err := r.run(t, lo.Ternary(c.setting, r.pipeline().Set("a", "b"), r.pipeline(c.reading)), c.option)
			OK(t, err)
			Fails(t, errors.New(result.String()), c.explained)
			if c.reused >= 0 {
				Equal(t, []int{result.TasksReused, int(r.mapped.Load())}, []int{c.reused, c.mapped})
			}
			rows := cmp.Or(c.rows, "123579")
			Equal(t, []any{r.rows(t), result.Counters["numbers"]["sum"], Tree(t, r.checkpoint)}, []any{
				rows, int64(lo.Sum([]byte(rows)) - '0'*byte(len(rows))), map[string]string{},
			})
		})
	}
}

func TestAnInputWithNoVersionIsNeverReused(t *testing.T) {
	for version, reused := range map[string]int{"": 0, "v1": 1} {
		source := pipeline.NewSource("api", func(context.Context) ([]pipeline.Split[int], error) {
			return []pipeline.Split[int]{{Version: version, Read: func(_ context.Context, emit func(int) error) error {
				return emit(1)
			}}}, nil
		})
		p, options := pipeline.From(source).AddReducer(stage.NewIdentityReducer).Named("r").To(pipeline.Discard()), []job.Option{
			job.Checkpoint(t.TempDir()), pipelinetest.FailOnce("r", 0),
		}
		Fails(t, lo.T2(job.Run(t.Context(), p, options...)).B)
		result := lo.Must(job.Run(t.Context(), p, options...))
		Equal(t, []any{result.TasksReused, strings.Contains(fmt.Sprint(result.CheckpointNotes), "has no version")},
			[]any{reused, version == ""})
	}
}

func TestTwoRunsOnOneCheckpointLeaveEachOtherAlone(t *testing.T) {
	r, started, leave := newResumable(t), make(chan bool), make(chan bool)
	build := func(wait func()) pipeline.Pipeline {
		return op.Filter(pipeline.From(files.ReadLines(r.in+"/a")), func(line string) bool {
			if line == "3" {
				wait()
			}
			return true
		}).To(files.WriteTSV(r.out, files.Append()))
	}
	first := lo.Must(job.Submit(t.Context(), build(func() { started <- true; <-leave }), job.Checkpoint(r.checkpoint)))
	<-started
	Fails(t, errors.New(lo.Must(r.run(t, build(func() {}))).String()), "another run")
	Equal(t, len(Tree(t, r.checkpoint)) > 0, true)
	close(leave)
	lo.Must(first.Wait())
	Equal(t, []any{r.rows(t), Tree(t, r.checkpoint)}, []any{"3939", map[string]string{}})
}

func TestProgressEndsWithAllBytesDone(t *testing.T) {
	var last job.Progress
	result := lo.Must(job.Run(t.Context(), newResumable(t).pipeline(), job.OnProgress(func(p job.Progress) { last = p })))
	Equal(t, []any{last == result.Progress, last.Ended, last.Tasks, last.TasksDone, last.BytesDone, last.Bytes}, []any{
		true, true, 6, 6, last.Bytes, 12 + result.Stages[1].BytesOut,
	})
}

func TestAResultThatAVariableHasChangedIsNotReused(t *testing.T) {
	r := newResumable(t)
	sum := func(factor int, options ...job.Option) error {
		scaled := op.Values(op.Map(pipeline.From(files.ReadTSV[int](r.in)), func(n int) int { return factor * n }))
		total := op.Aggregate(scaled, func(n int) int { return n }, op.Sum("value"))
		return lo.T2(r.run(t, total.To(files.WriteTSV(r.out)), options...)).B
	}
	Fails(t, sum(1, pipelinetest.FailOnce("aggregate", 0)))
	OK(t, sum(2))
	Equal(t, r.rows(t), "54")
}

func TestAZoneOrAFileThatOnlyLooksTheSameIsComputedAgain(t *testing.T) {
	r, then := newResumable(t), time.Unix(1e9, 0)
	zone := func(offset int) files.Option { return files.TimeZone(time.FixedZone("", offset)) }
	rewrite := func(text string) {
		OK(t, errors.Join(os.WriteFile(r.in+"/c", []byte(text), 0o666), os.Chtimes(r.in+"/c", then, then)))
	}
	rewrite("7\n2\n")
	Fails(t, lo.T2(r.run(t, r.pipeline(zone(3600)), pipelinetest.FailOnce("reduce", 2))).B)
	result, err := r.run(t, r.pipeline(zone(7200)), pipelinetest.FailOnce("reduce", 2))
	Equal(t, []any{result.TasksReused, err != nil}, []any{0, true})
	rewrite("8\n2\n")
	lo.Must(r.run(t, r.pipeline(zone(7200))))
	Equal(t, r.rows(t), "123589")
}
