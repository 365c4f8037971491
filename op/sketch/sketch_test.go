package sketch_test

import (
	"context"
	"fmt"
	"math"
	"testing"

	"github.com/samber/lo"

	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/op/sketch"
	"github.com/mr2/mr2/pipeline"
)

func TestSketchesKeepTheirStatedErrorAtAnyBudget(t *testing.T) {
	type result struct {
		Distinct int64
		P90      float64
	}
	for _, keys := range []int{1, 200} { // The second is more than a task holds at once.
		const rows = 100_000
		in := op.KeyBy(pipeline.From(pipeline.Slice(lo.Range(rows))), func(i int) int { return i / 100 % keys })
		b := op.Aggregate(in, func(i int) result { return result{P90: float64(i % 100)} },
			sketch.DistinctCount("Distinct", func(i int) int { return i / 2 }), sketch.Quantile("P90", 0.9))
		var got, spilled []pipeline.Pair[int, result]
		lo.Must(job.Run(t.Context(), b.To(pipeline.Into(&got)).SplitSize(1<<20)))
		lo.Must(job.Run(t.Context(), b.To(pipeline.Into(&spilled)).SplitSize(1<<20), ForceSpills(true)))
		Equal(t, spilled, got)
		Equal(t, len(got), keys)
		for _, p := range got {
			if math.Abs(float64(p.Value.Distinct)/float64(rows/2/keys)-1) > 4*0.0081 || math.Abs(p.Value.P90/89-1) > 0.01 {
				t.Errorf("of %d keys, %+v", keys, p)
			}
		}
	}
}

func ExampleDistinctCount() {
	visitors := op.Values(pipeline.From(pipeline.Slice([]string{"a", "b", "a"})))
	counted := op.Aggregate(visitors, func(string) int64 { return 0 }, sketch.DistinctCount("value", func(visitor string) string {
		return visitor
	}))
	fmt.Println(job.Collect(context.Background(), counted))
	// Output: [{{} 2}] <nil>
}
