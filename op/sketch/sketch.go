// Package sketch has approximate accumulators for op.Aggregate. They shuffle at most a small sketch for
// each key and task, where the exact ones shuffle and sort every distinct value.
package sketch

import (
	"github.com/mr2/mr2/internal/aggregate"
	"github.com/mr2/mr2/internal/aggregate/approx"
	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/op"
)

// DistinctCount is [op.DistinctCount] by HyperLogLog with 16,384 registers. Its standard error is 0.81%.
func DistinctCount[V, T any](field string, of func(row V) T) op.Accumulator {
	return op.Accumulator(opaque.Wrap(&aggregate.Accumulator{
		Name: "sketch.DistinctCount", Fields: []string{field}, Input: aggregate.InputOf(of),
		Bind: approx.DistinctCount,
	}))
}

// Quantile is [op.Quantile] of a float64, by DDSketch. The result is within 1% of the value at the rank
// q × (rows - 1), as long as that is no nearer to 0 than 10^-17 times the farthest value on its side.
// NaN and the infinities fail the job.
func Quantile(field string, q float64) op.Accumulator {
	bind := func(t *schema.Type) (aggregate.Rule, error) { return approx.Quantile(t, q) }
	return op.Accumulator(opaque.Wrap(&aggregate.Accumulator{Name: "sketch.Quantile", Quantile: q, Fields: []string{field}, Bind: bind}))
}
