package task_test

import (
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/samber/lo"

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

func TestARunningJobShowsItsProgressUntilItIsKilled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		running, err := job.Submit(t.Context(), sumsByParity(30, func(c *sumContext, i int) error {
			c.Counter("g", "seen").Add(1)
			if i == 14 {
				<-c.Context().Done()
			}
			return nil
		}), job.Workers(1))
		OK(t, err)
		synctest.Wait()
		live := running.Snapshot()
		Equal(t, []any{running.Status(), running.IsComplete(), live.Counters["g"]["seen"], live.Stages[1].TasksDone, live.Stages[1].Tasks},
			[]any{job.StatusRunning, false, int64(15), 1, 3})
		running.Kill()
		_, err = running.Wait()
		Equal(t, []any{errors.Is(err, job.ErrKilled), running.Status(), running.IsComplete(), running.IsSuccessful()},
			[]any{true, job.StatusKilled, true, false})
	})
}

func TestALookupMakesAnotherJobsShuffleSpill(t *testing.T) {
	shared := job.InPool(lo.Must(job.NewPool(job.Memory(16<<20), job.Workers(2))))
	full, resume := make(chan struct{}), make(chan struct{})
	pause := sync.OnceFunc(func() {
		close(full)
		<-resume
	})
	var sums []pipeline.Pair[int, int]
	busy := lo.Must(job.Submit(t.Context(), Generated(600_000, func(i int) (int, int) { return 0, i }).Reducers(1).AddReducer(
		stage.ReduceFunc(func(c *stage.Context[int, int], key int, values *stage.Values[int, int]) error {
			pause()
			return c.Emit(key, lo.Sum(slices.Collect(values.All())))
		})).To(pipeline.Into(&sums)), shared))
	<-full
	lookup := pipeline.NewLookup(pipeline.Slice(lo.Range(100_000)), func(n int) int { return n })
	_, err := job.Run(t.Context(), Ones(1).To(pipeline.Discard()).Using(lookup), shared)
	close(resume)
	OK(t, errors.Join(err, lo.T2(busy.Wait()).B))
	Equal(t, ValuesOf(sums), []int{600_000 * 599_999 / 2})
}
