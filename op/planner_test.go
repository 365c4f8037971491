package op_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	. "github.com/mr2/mr2/internal/testing/opkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
)

func TestJobsWithLookupsWaitForEachOther(t *testing.T) {
	pool, rows := lo.Must(job.NewPool(job.Memory(16<<20))), lo.Range(30_000)
	var jobs errgroup.Group
	for range 15 {
		side := pipeline.NewLookup(pipeline.Slice(rows), Itself)
		jobs.Go(func() error {
			return lo.T2(job.Run(t.Context(), From([]int{1}).To(pipeline.Discard()).Using(side), job.InPool(pool))).B
		})
		jobs.Go(func() error {
			return ErrorOf(t, op.Lookup(From([]int{1}), From(rows), func(int, map[int64]int) (int, bool) {
				return 0, true
			}), job.InPool(pool))
		})
	}
	OK(t, jobs.Wait())
}

func TestTheBudgetThatIsAdvisedForASideIsEnough(t *testing.T) {
	rows := lo.Range(300_000)
	for _, p := range []pipeline.Pipeline{
		op.Lookup(From([]int{1}), From(rows), func(int, map[int64]int) (int, bool) { return 0, true }).To(pipeline.Discard()),
		From([]int{1}).To(pipeline.Discard()).Using(pipeline.NewLookup(pipeline.Slice(rows), Itself)),
	} {
		_, err := job.Run(t.Context(), p, job.Memory(4<<20))
		Equal(t, errors.Is(err, job.ErrBudget), true)
		var budget int64
		lo.Must(fmt.Sscan(lo.T3(strings.Cut(err.Error(), "needs a budget of ")).B, &budget))
		MustRun(t, p, job.Memory(budget<<20))
	}
}
