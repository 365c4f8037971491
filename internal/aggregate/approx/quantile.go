package approx

import (
	"fmt"
	"math"

	"github.com/DataDog/sketches-go/ddsketch"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/aggregate"
	"github.com/mr2/mr2/internal/schema"
)

// Quantile returns the rule that estimates a quantile of floats by DDSketch.
func Quantile(t *schema.Type, q float64) (aggregate.Rule, error) {
	const accuracy, bins = 0.01, 2000
	if t.NonNull().Kind != schema.Float {
		return aggregate.Rule{}, fmt.Errorf("it needs a float, not %s", t)
	}
	observe := func(_ []byte, input schema.Ref) (uint64, error) {
		float, at, _ := t.Deref(input)
		value := float.Float(at)
		if math.IsNaN(value) || math.IsInf(value, 0) {
			return 0, fmt.Errorf("a sketch of quantiles cannot take %v", value)
		}
		return math.Float64bits(value), nil
	}
	newSketch := func() aggregate.Sketch {
		return ranker{lo.Must(ddsketch.LogCollapsingLowestDenseDDSketch(accuracy, bins)), t, q}
	}
	return aggregate.Rule{Observe: observe, NewSketch: newSketch}, aggregate.CheckQuantile(q)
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
