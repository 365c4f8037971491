// Package model checks the engine against a small, obviously right model of
// MapReduce, on random schemas, orders, groupings and chains.
package model

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/samber/lo"
	"github.com/shopspring/decimal"
	"pgregory.net/rapid"

	"github.com/mr2/mr2/record"
)

// cells lists few values of each type, so that keys repeat, and the awkward ones among them.
func cells(t record.Type) []any {
	noon := time.Date(2024, 1, 31, 12, 0, 0, 0, time.UTC)
	long := strings.Repeat("shared prefix ", 22)
	return map[record.Type][]any{
		record.Bigint: {nil, 0, 1, -1, 255, 256, -256, -257, int64(math.MinInt64), int64(math.MaxInt64)},
		record.String: {
			nil, "", "a", "a\x00", "a\x01", "a\x02b", "ab", "\xff", "0123456789abcde", "0123456789abcdef", long + "x", long + "y",
		},
		record.Double:  {nil, 0.0, math.Copysign(0, -1), 1.5, -1.5, math.Inf(1), math.Inf(-1), math.NaN(), -math.NaN(), 5e-324},
		record.Boolean: {nil, false, true},
		record.Datetime: {
			nil, noon, noon.In(time.FixedZone("", 3600)), noon.Add(1), time.Time{}, time.Unix(-1, 5),
			time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC),
		},
		record.Decimal: append(lo.Map([]string{"0", "0.00", "1.5", "1.50", "15", "-1.5", "-1.55", "-0.0001", "1e30"},
			func(s string, _ int) any {
				return decimal.RequireFromString(s)
			}), nil),
	}[t]
}

func drawSchema(t *rapid.T) record.Schema {
	types := rapid.SliceOfN(rapid.SampledFrom([]string{"bigint", "string", "double", "boolean", "datetime", "decimal"}), 1, 4).
		Draw(t, "types")
	return record.MustParse(strings.Join(lo.Map(types, func(name string, i int) string { return fmt.Sprintf("c%d:%s", i, name) }), ","))
}

// compare is the documented order of one column.
func compare(a, b record.Field) int {
	if a.IsNull() || b.IsNull() {
		return compareBools(!a.IsNull(), !b.IsNull())
	}
	switch a.Type() {
	case record.Bigint:
		return cmp.Compare(a.Bigint(), b.Bigint())
	case record.Double:
		return cmp.Or(compareBools(math.IsNaN(a.Double()), math.IsNaN(b.Double())), cmp.Compare(a.Double(), b.Double()))
	case record.Boolean:
		return compareBools(a.Boolean(), b.Boolean())
	case record.Datetime:
		return a.Datetime().Compare(b.Datetime())
	case record.Decimal:
		return a.Decimal().Cmp(b.Decimal())
	}
	return strings.Compare(a.Text(), b.Text())
}

func compareBools(a, b bool) int { return lo.Ternary(a, 1, 0) - lo.Ternary(b, 1, 0) }

func equalIn(columns []string, a, b record.Record) bool {
	return lo.EveryBy(columns, func(name string) bool { return compare(a.Field(name), b.Field(name)) == 0 })
}

// pick returns a record of the named columns.
func pick(from record.Record, to record.Schema) record.Record {
	picked := record.New(to)
	for i, c := range to.Columns() {
		lo.Must0(picked.At(i).Set(from.Field(c.Name).Value()))
	}
	return picked
}

func schemaOf(columns []record.Column) record.Schema {
	return record.MustParse(strings.Join(lo.Map(columns, func(c record.Column, _ int) string {
		return c.Name + ":" + c.Type.String()
	}), ","))
}
