// Package sketch has approximate accumulators for op.Aggregate. They shuffle at most a small sketch for
// each key and task, where the exact ones shuffle and sort every distinct value.
package sketch

import (
	"fmt"
	"math"
	"slices"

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
			return aggregate.Rule{
				Observe:   func(key []byte, _ schema.Ref) (uint64, error) { return xxh3.Hash(key), nil },
				NewSketch: func() aggregate.Sketch { return new(counter) },
			}, aggregate.CheckCount(t)
		},
	}))
}

// counter keeps a few hashes as they are, and then counts them exactly.
type counter struct {
	hashes []uint64
	sketch *hyperloglog.Sketch
}

// maxHashes is less than a task gathers before it makes a sketch, so the result does not depend on which task has how many.
const maxHashes = 1 << 10

func (c *counter) Add(hashes []uint64) error {
	if c.sketch == nil && len(c.hashes)+len(hashes) <= maxHashes {
		c.hashes = append(c.hashes, hashes...)
		return nil
	}
	sketch := c.registers()
	for _, hash := range hashes {
		sketch.InsertHash(hash)
	}
	return nil
}

func (c *counter) registers() *hyperloglog.Sketch {
	if c.sketch == nil {
		c.sketch = hyperloglog.NewNoSparse()
		for _, hash := range c.hashes {
			c.sketch.InsertHash(hash)
		}
	}
	return c.sketch
}

func (c *counter) Encode() ([]byte, error) { return c.registers().MarshalBinary() }

func (c *counter) Merge(encoded []byte) error {
	other := hyperloglog.NewNoSparse()
	if err := other.UnmarshalBinary(encoded); err != nil {
		return err
	}
	return c.registers().Merge(other)
}

func (c *counter) Store(result schema.Ref) error {
	if c.sketch != nil {
		*schema.At[int64](result) = int64(c.sketch.Estimate())
		return nil
	}
	slices.Sort(c.hashes)
	*schema.At[int64](result) = int64(len(slices.Compact(c.hashes)))
	return nil
}

// Quantile is [op.Quantile] of a float64, by DDSketch. The result is within 1% of the value at the rank
// q × (rows - 1), as long as that is no nearer to 0 than 10^-17 times the farthest value on its side.
// NaN and the infinities fail the job.
func Quantile(field string, q float64) op.Accumulator {
	const accuracy, bins = 0.01, 2000
	bind := func(t *schema.Type) (aggregate.Rule, error) {
		if t.NonNull().Kind != schema.Float {
			return aggregate.Rule{}, fmt.Errorf("it needs a float, not %s", t)
		}
		return aggregate.Rule{
			Observe: func(_ []byte, value schema.Ref) (uint64, error) {
				float, value, _ := t.Deref(value)
				if f := float.Float(value); math.IsNaN(f) || math.IsInf(f, 0) {
					return 0, fmt.Errorf("a sketch of quantiles cannot take %v", f)
				}
				return math.Float64bits(float.Float(value)), nil
			},
			NewSketch: func() aggregate.Sketch {
				return ranker{lo.Must(ddsketch.LogCollapsingLowestDenseDDSketch(accuracy, bins)), t, q}
			},
		}, aggregate.CheckQuantile(q)
	}
	return op.Accumulator(opaque.Wrap(&aggregate.Accumulator{Name: "sketch.Quantile", Quantile: q, Fields: []string{field}, Bind: bind}))
}

type ranker struct {
	sketch *ddsketch.DDSketch
	field  *schema.Type
	q      float64
}

func (r ranker) Add(observations []uint64) (err error) {
	for i := 0; i < len(observations) && err == nil; i++ {
		err = r.sketch.Add(math.Float64frombits(observations[i]))
	}
	return err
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
