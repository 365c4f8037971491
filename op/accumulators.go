package op

import (
	"errors"
	"fmt"
	"iter"
	"math/big"
	"slices"
	"strconv"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/aggregate"
	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/scalar"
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
		return aggregate.Rule{Finish: func(total schema.Ref, rows int64) { *schema.At[int64](total) = rows }}, aggregate.CheckCount(t)
	})
}

// Sum adds numbers. An overflow fails the job.
func Sum(fields ...string) Accumulator {
	return accumulator("Sum", fields, func(t *schema.Type) (aggregate.Rule, error) {
		add, err := adder(t.NonNull())
		return aggregate.Rule{Merge: passingNulls(t, add)}, err
	})
}

func adder(t *schema.Type) (func(total, next schema.Ref), error) {
	switch {
	case !t.IsNumber() || t.Logical == schema.Date:
		return nil, fmt.Errorf("%s cannot be added", t)
	case t.Kind == schema.Decimal:
		return func(total, next schema.Ref) { *total.Decimal() = total.Decimal().Add(*next.Decimal()) }, nil
	case t.Kind == schema.BigDecimal:
		return func(total, next schema.Ref) { *total.BigDecimal() = total.BigDecimal().Add(*next.BigDecimal()) }, nil
	case t.Kind == schema.Float:
		return func(total, next schema.Ref) { t.SetFloat(total, t.Float(total)+t.Float(next)) }, nil
	case t.Size != 8:
		return nil, fmt.Errorf("a sum would soon overflow %s: use 64 bits", t)
	case t.Kind == schema.Uint:
		return func(total, next schema.Ref) {
			if *schema.At[uint64](total) += *schema.At[uint64](next); *schema.At[uint64](total) < *schema.At[uint64](next) {
				panic(errOverflow)
			}
		}, nil
	}
	return func(total, next schema.Ref) {
		a, b := *schema.At[int64](total), *schema.At[int64](next)
		if *schema.At[int64](total) = a + b; ((a+b)^a)&((a+b)^b) < 0 {
			panic(errOverflow)
		}
	}, nil
}

var errOverflow = errors.New("a sum overflowed 64 bits: add scalar.Decimal instead")

func passingNulls(t *schema.Type, merge func(total, next schema.Ref)) func(total, next schema.Ref) {
	if !t.AllowsNull() {
		return merge
	}
	return func(total, next schema.Ref) {
		if t.IsNull(total) {
			t.Copy(total, next)
		} else if !t.IsNull(next) {
			_, total, _ = t.Deref(total)
			_, next, _ = t.Deref(next)
			merge(total, next)
		}
	}
}

// Min keeps the least, as keys sort.
func Min(fields ...string) Accumulator { return extreme("Min", fields, -1) }

// Max keeps the greatest, as keys sort.
func Max(fields ...string) Accumulator { return extreme("Max", fields, 1) }

func extreme(name string, fields []string, sign int) Accumulator {
	return accumulator(name, fields, func(t *schema.Type) (aggregate.Rule, error) {
		plain := t.NonNull()
		merge := func(total, next schema.Ref) {
			if plain.Compare(next, total) == sign {
				plain.Copy(total, next)
			}
		}
		if plain.Fast == schema.FastInt64 && sign < 0 {
			merge = func(total, next schema.Ref) {
				*schema.At[int64](total) = min(*schema.At[int64](total), *schema.At[int64](next))
			}
		} else if plain.Fast == schema.FastInt64 {
			merge = func(total, next schema.Ref) {
				*schema.At[int64](total) = max(*schema.At[int64](total), *schema.At[int64](next))
			}
		}
		return aggregate.Rule{Merge: passingNulls(t, merge)}, nil
	})
}

// Mean averages floats, or a scalar.Decimal, which it rounds to the scale in its tag or else to six places. They cannot be NULL.
func Mean(fields ...string) Accumulator {
	return accumulator("Mean", fields, func(t *schema.Type) (aggregate.Rule, error) {
		if t.Kind != schema.Float && t.Kind != schema.Decimal {
			return aggregate.Rule{}, fmt.Errorf("a mean needs a float or a scalar.Decimal, not %s", t)
		}
		add, err := adder(t)
		return aggregate.Rule{Merge: add, Finish: func(total schema.Ref, rows int64) {
			if t.Kind == schema.Float {
				t.SetFloat(total, t.Float(total)/float64(rows))
			} else {
				*total.Decimal() = total.Decimal().Div(scalar.NewDecimal(rows, 0), lo.Ternary(t.Precision > 0, t.Scale, 6))
			}
		}}, err
	})
}

// First keeps the value of the first row in input order.
func First(fields ...string) Accumulator {
	return accumulator("First", fields, func(*schema.Type) (aggregate.Rule, error) { return aggregate.Rule{}, nil })
}

// Last keeps the value of the last row in input order.
func Last(fields ...string) Accumulator {
	return accumulator("Last", fields, func(t *schema.Type) (aggregate.Rule, error) { return aggregate.Rule{Merge: t.Copy}, nil })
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
