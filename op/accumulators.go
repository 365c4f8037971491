package op

import (
	"slices"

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
	return accumulator("Count", []string{field}, aggregate.Count)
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
	return accumulator("First", fields, aggregate.First)
}

// Last keeps the value of the last row in input order.
func Last(fields ...string) Accumulator {
	return accumulator("Last", fields, aggregate.Last)
}

// DistinctCount sets an int64 to the exact number of distinct results that of has for the rows.
// Like Quantile and Commonest it sorts, so a group may have any size.
func DistinctCount[V, T any](field string, of func(row V) T) Accumulator {
	a := accumulator("DistinctCount", []string{field}, aggregate.DistinctCount)
	opaque.Open(a).Input = aggregate.InputOf(of)
	return a
}

// Quantile keeps the least value that at least q of the rows do not exceed, as SQL's percentile_disc does. The median is 0.5.
func Quantile(field string, q float64) Accumulator {
	a := accumulator("Quantile", []string{field}, func(*schema.Type) (aggregate.Rule, error) { return aggregate.Quantile(q) })
	opaque.Open(a).Quantile = q
	return a
}

// Commonest keeps the value that most rows have, and of several the least.
func Commonest(fields ...string) Accumulator {
	return accumulator("Commonest", fields, aggregate.Commonest)
}
