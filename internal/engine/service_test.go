package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"os"
	"runtime/pprof"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/opkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

type sumContext = stage.Context[int, int]

// sumsByParity runs one task for each ten of the numbers below n.
func sumsByParity(n int, before func(c *sumContext, i int) error) pipeline.Pipeline {
	return pipeline.AddMapper(pipeline.From(pipeline.Slice(lo.Range(n))), stage.MapFunc(func(c *sumContext, _ int64, i int) error {
		return errors.Join(before(c, i), c.Emit(i%2, i))
	})).Named("parity").Combine(stage.Sum).AddReducer(stage.NewIdentityReducer).To(pipeline.Discard()).SplitSize(640)
}

func TestTheSummaryHasEachStagesFigures(t *testing.T) {
	var log strings.Builder
	var labels []string
	result, err := job.Run(t.Context(), sumsByParity(30, func(c *sumContext, _ int) error {
		labels = []string{lo.T2(pprof.Label(c.Context(), "mr2.job")).A, lo.T2(pprof.Label(c.Context(), "mr2.stage")).A}
		return nil
	}).Set("a", "b"), job.Workers(1), job.Name("sums"), job.Logger(slog.New(slog.NewTextHandler(&log, nil))))
	OK(t, err)
	var summary job.Result
	OK(t, json.Unmarshal(lo.Must(json.Marshal(result)), &summary))
	mapper, reducer := summary.Stages[1], summary.Stages[2]
	Equal(t, []int64{mapper.RecordsIn, mapper.RecordsOut, mapper.Combined, mapper.Spills}, []int64{30, 30, 24, 0})
	Equal(t, []int64{reducer.RecordsIn, reducer.RecordsOut, reducer.Groups, reducer.LargestGroup, reducer.LargestPartition,
		reducer.BytesIn}, []int64{6, 2, 2, 3, 6, mapper.BytesOut})
	Fails(t, errors.New(summary.String()), "job sums "+result.ID+": succeeded", "a=b", "parity → int by int", "3/3")
	Fails(t, errors.New(log.String()), `msg="job submitted" job=`+result.ID, `msg="job succeeded"`)
	Equal(t, labels, []string{result.ID, "slice"})
}

func TestASilentTaskFailsWithItsStack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dawdle := func(step time.Duration) error {
			_, err := job.Run(t.Context(), sumsByParity(1, func(c *sumContext, _ int) (err error) {
				for i := 0; i < 3 && err == nil; i++ {
					select {
					case <-time.After(step):
					case <-c.Context().Done():
					}
					err = c.Progress()
				}
				return err
			}))
			return err
		}
		OK(t, dawdle(9*time.Minute))
		err := dawdle(11 * time.Minute)
		Fails(t, err, "for 10m0s", "service_test.go")
		Equal(t, errors.Is(err, job.ErrTimeout), true)
	})
}

func TestARetriedTaskCountsOnce(t *testing.T) {
	out, failed := t.TempDir(), false
	p := pipeline.AddMapper(pipeline.From(pipeline.Slice(lo.Range(10))), stage.MapFunc(func(c *sumContext, _ int64, i int) error {
		c.Counter("g", "rows").Add(1)
		if err := c.Emit(i%2, i); err != nil || i < 9 || failed {
			return err
		}
		failed = true
		panic("once")
	})).To(files.WriteTSV(out, files.SplitByIndex(0), files.DropKeys()))
	result, err := job.Run(t.Context(), p, job.Retries(1))
	OK(t, err)
	Equal(t, []int64{result.Counters["g"]["rows"], result.Stages[1].RecordsOut, int64(len(result.Attempts))}, []int64{10, 10, 2})
	Equal(t, Tree(t, out), map[string]string{"0/0-0000": "0\n2\n4\n6\n8\n", "1/1-0000": "1\n3\n5\n7\n9\n", "_SUCCESS": "mr2 output 1\n"})
}

func TestWhatCannotBeReplayedRefusesRetries(t *testing.T) {
	source := pipeline.NewSource("queue", func(context.Context) ([]pipeline.Split[int], error) { return nil, nil })
	sink := pipeline.NewSink("mail", func(context.Context) (pipeline.Transaction[int64, int], error) { return nil, io.EOF })
	_, err := job.Submit(t.Context(), pipeline.From(source).To(sink), job.Retries(1))
	Fails(t, err, `"queue"`, "cannot be read twice", `"mail"`, "cannot take rows back")
	_, err = job.Run(t.Context(), pipeline.From(source.Replayable()).To(pipeline.Discard()), job.Retries(1))
	OK(t, err)
}

func TestALargeJobDoesNotStarveASmallOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := job.InPool(lo.Must(job.NewPool(job.Workers(2))))
		slowly := func(*sumContext, int) error {
			time.Sleep(time.Second)
			return nil
		}
		large := lo.Must(job.Submit(t.Context(), sumsByParity(1000, slowly), shared))
		synctest.Wait()
		_, err := job.Run(t.Context(), sumsByParity(10, slowly), shared)
		OK(t, err)
		Equal(t, large.Snapshot().Stages[0].TasksDone < 10, true)
		OK(t, lo.T2(large.Wait()).B)
	})
}

func TestReducersInALoopFollowTheData(t *testing.T) {
	tasksAfter := func(rounds int, reducer func() stage.Reducer[int64, int, int64, int]) int {
		b := pipeline.From(pipeline.Slice(lo.Range(1000)))
		for range rounds {
			b = pipeline.Union(b, b).AddReducer(reducer)
		}
		stages := lo.Must(job.Run(t.Context(), b.To(pipeline.Discard()), Shrink(4))).Stages
		last := stages[len(stages)-2]
		Equal(t, last.TasksDone, last.Tasks)
		return last.Tasks
	}
	Equal(t, tasksAfter(18, NewMaxReducer), 1)
	Equal(t, tasksAfter(9, stage.NewIdentityReducer) > 1, true)
}

func TestAJobThatSpillsNamesItsScratchFolderAndWarnsOfRAM(t *testing.T) {
	const inRAM = "/dev/shm"
	if _, err := os.Stat(inRAM); err != nil {
		t.Skip("it needs Linux's " + inRAM)
	}
	p := Ones(1).AddReducer(stage.NewSumReducer).To(pipeline.Discard())
	Equal(t, lo.Must(job.Run(t.Context(), p, job.Scratch(inRAM))).Scratch, "")
	result := lo.Must(job.Run(t.Context(), p, job.Scratch(inRAM), ForceSpills(true)))
	Equal(t, []any{result.Scratch, len(result.Warnings), strings.Contains(result.String(), inRAM+" is in RAM")}, []any{inRAM, 1, true})
}
