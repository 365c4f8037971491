// Package sketch has approximate accumulators for op.Aggregate. They shuffle a small sketch for each key
// and task where the exact ones shuffle every distinct value, so they suit few keys with many rows.
package sketch

import (
	"fmt"

	"github.com/DataDog/sketches-go/ddsketch"
	"github.com/axiomhq/hyperloglog"
	"github.com/samber/lo"
	"github.com/zeebo/xxh3"

	"github.com/mr2/mr2/internal/aggregate"
	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/op"
)

// DistinctCount is [op.DistinctCount] by HyperLogLog with 16,384 registers. Its standard error is 0.81%.
func DistinctCount[V, T any](field string, of func(row V) T) op.Accumulator {
	return op.Accumulator(opaque.Wrap(&aggregate.Accumulator{
		Name: "sketch.DistinctCount", Fields: []string{field}, Input: aggregate.InputOf(of),
		Bind: func(t *schema.Type) (aggregate.Rule, error) {
			return aggregate.Rule{NewSketch: func() aggregate.Sketch { return counter{hyperloglog.New14()} }}, aggregate.CheckCount(t)
		},
	}))
}

type counter struct{ sketch *hyperloglog.Sketch }

func (c counter) Add(key []byte, _ schema.Ref) error {
	c.sketch.InsertHash(xxh3.Hash(key))
	return nil
}

func (c counter) Encode() ([]byte, error) { return c.sketch.MarshalBinary() }

func (c counter) Merge(encoded []byte) error {
	other := hyperloglog.New14()
	if err := other.UnmarshalBinary(encoded); err != nil {
		return err
	}
	return c.sketch.Merge(other)
}

func (c counter) Store(result schema.Ref) error {
	*schema.At[int64](result) = int64(c.sketch.Estimate())
	return nil
}

// Quantile is [op.Quantile] of a float64, by DDSketch. The result is within 1% of the value at the rank
// q × (rows - 1), as long as that is no nearer to 0 than 10^-17 times the farthest value on its side.
// NaN and the infinities fail the job.
func Quantile(field string, q float64) op.Accumulator {
	const accuracy, bins = 0.01, 2000
	return op.Accumulator(opaque.Wrap(&aggregate.Accumulator{Name: "sketch.Quantile", Quantile: q, Fields: []string{field}, Bind: func(t *schema.Type) (aggregate.Rule, error) {
		if t.NonNull().Kind != schema.Float {
			return aggregate.Rule{}, fmt.Errorf("it needs a float, not %s", t)
		}
		return aggregate.Rule{NewSketch: func() aggregate.Sketch {
			return ranker{lo.Must(ddsketch.LogCollapsingLowestDenseDDSketch(accuracy, bins)), t, q}
		}}, aggregate.CheckQuantile(q)
	}}))
}

type ranker struct {
	sketch *ddsketch.DDSketch
	field  *schema.Type
	q      float64
}

func (r ranker) Add(_ []byte, value schema.Ref) error {
	t, value, _ := r.field.Deref(value)
	return r.sketch.Add(t.Float(value))
}

func (r ranker) Encode() (encoded []byte, _ error) {
	r.sketch.Encode(&encoded, true)
	return encoded, nil
}

func (r ranker) Merge(encoded []byte) error { return r.sketch.DecodeAndMergeWith(encoded) }

func (r ranker) Store(result schema.Ref) error {
	value, err := r.sketch.GetValueAtQuantile(r.q)
	t, result := r.field.Fill(result, new(schema.Arena))
	t.SetFloat(result, value)
	return err
}
