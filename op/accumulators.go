package op

import (
	"iter"
	"math/big"
	"slices"
	"strconv"

	"github.com/mr2/mr2/internal/aggregate"
	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/schema"
)

// Accumulator says how [Aggregate] computes some fields of its result, which it names as sortorder
// does. Package sketch has two more. As in SQL, they pass over NULL, except First and Last.
type Accumulator opaque.Box[*aggregate.Accumulator]

func accumulator(name string, fields []string, bind func(t *schema.Type) (aggregate.Rule, error)) Accumulator {
	return Accumulator(opaque.Wrap(&aggregate.Accumulator{Name: name, Fields: slices.Clone(fields), Bind: bind}))
}

// Count sets an int64 to the number of rows.
func Count(field string) Accumulator {
	return accumulator("Count", []string{field}, func(t *schema.Type) (aggregate.Rule, error) {
		return aggregate.Rule{Finish: func(_ schema.Ref, rows int64, result schema.Ref) error {
			*schema.At[int64](result) = rows
			return nil
		}}, aggregate.CheckCount(t)
	})
}

// Sum adds numbers, and floats in 64 bits. A total that overflows fails the job.
func Sum(fields ...string) Accumulator {
	return accumulator("Sum", fields, func(t *schema.Type) (aggregate.Rule, error) { return aggregate.Sum(t.NonNull()) })
}

// Mean averages floats, or a scalar.Decimal, which it rounds to the scale in its tag or else to six places.
func Mean(fields ...string) Accumulator {
	return accumulator("Mean", fields, func(t *schema.Type) (aggregate.Rule, error) { return aggregate.Mean(t.NonNull()) })
}

// Min keeps the least, as keys sort.
func Min(fields ...string) Accumulator {
	return accumulator("Min", fields, func(t *schema.Type) (aggregate.Rule, error) { return aggregate.Extreme(t.NonNull(), -1), nil })
}

// Max keeps the greatest, as keys sort.
func Max(fields ...string) Accumulator {
	return accumulator("Max", fields, func(t *schema.Type) (aggregate.Rule, error) { return aggregate.Extreme(t.NonNull(), 1), nil })
}

// First keeps the value of the first row in input order.
func First(fields ...string) Accumulator {
	return accumulator("First", fields, func(t *schema.Type) (aggregate.Rule, error) { return byPlace(t, nil), nil })
}

// Last keeps the value of the last row in input order.
func Last(fields ...string) Accumulator {
	return accumulator("Last", fields, func(t *schema.Type) (aggregate.Rule, error) { return byPlace(t, t.Copy), nil })
}

func byPlace(t *schema.Type, replace func(state, input schema.Ref)) aggregate.Rule {
	rule := aggregate.Choosing(t, replace)
	rule.SeesNull = true
	return rule
}

// DistinctCount sets an int64 to the exact number of distinct results that of has for the rows.
// Like Quantile and Commonest it sorts, so a group may have any size.
func DistinctCount[V, T any](field string, of func(row V) T) Accumulator {
	a := accumulator("DistinctCount", []string{field}, func(t *schema.Type) (aggregate.Rule, error) {
		return aggregate.Rule{Sorted: func(_ int64, inputs iter.Seq2[string, int64], result schema.Ref) string {
			for range inputs {
				*schema.At[int64](result)++
			}
			return ""
		}}, aggregate.CheckCount(t)
	})
	opaque.Open(a).Input = aggregate.InputOf(of)
	return a
}

// Quantile keeps the least value that at least q of the rows do not exceed, as SQL's percentile_disc does. The median is 0.5.
func Quantile(field string, q float64) Accumulator {
	a := accumulator("Quantile", []string{field}, func(*schema.Type) (aggregate.Rule, error) {
		share, _ := new(big.Rat).SetString(strconv.FormatFloat(q, 'e', -1, 64)) // As floats, 0.7 of 10 is more than 7.
		return aggregate.Rule{NeedsTotal: true, Sorted: func(total int64, inputs iter.Seq2[string, int64], _ schema.Ref) string {
			needed := new(big.Int).Mul(share.Num(), big.NewInt(-total))
			left := -needed.Div(needed, share.Denom()).Int64() // Div rounds down.
			for input, rows := range inputs {
				if left -= rows; left <= 0 {
					return input
				}
			}
			return ""
		}}, aggregate.CheckQuantile(q)
	})
	opaque.Open(a).Quantile = q
	return a
}

// Commonest keeps the value that most rows have, and of several the least.
func Commonest(fields ...string) Accumulator {
	return accumulator("Commonest", fields, func(*schema.Type) (aggregate.Rule, error) {
		return aggregate.Rule{Sorted: func(_ int64, inputs iter.Seq2[string, int64], _ schema.Ref) (commonest string) {
			var most int64
			for input, rows := range inputs {
				if rows > most {
					commonest, most = input, rows
				}
			}
			return commonest
		}}, nil
	})
}
