package pipeline_test

import (
	"testing"

	"github.com/samber/lo"

	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

func TestALookupMustBeDeclaredUniqueAndSmall(t *testing.T) {
	run := func(rows []int, declared bool) error {
		lookup := pipeline.NewLookup(pipeline.Slice(rows), func(row int) int { return row })
		p := pipeline.From(pipeline.Slice([]int{1})).AddMapper(stage.MapFunc(func(c *stage.Context[int64, int], _ int64, key int) error {
			lookup.Get(c, key)
			return nil
		})).To(pipeline.Discard())
		if declared {
			p = p.Using(lookup)
		}
		_, err := job.Run(t.Context(), p, job.Memory(1<<20))
		return err
	}
	Fails(t, run([]int{1}, false), "was not declared")
	Fails(t, run([]int{1, 1}, true), "two rows have the key 1")
	Fails(t, run(lo.Range(100_000), true), job.ErrBudget.Error())
}
