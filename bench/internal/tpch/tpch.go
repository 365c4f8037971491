// Package tpch holds jobs that are derived from the 22 queries of TPC-H, written as a user would write them: with plain
// joins, filters as functions and no hints. Their figures are not comparable with published results.
//
// A field such as LOrderKey reads the column l_orderkey.
package tpch

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/scalar"
	"github.com/mr2/mr2/sortorder"
	"github.com/mr2/mr2/stage"
)

// Queries lists the workloads that are TPC-H's own.
func Queries() []string { return lo.Times(22, func(i int) string { return fmt.Sprint("q", i+1) }) }

// Names lists all the workloads.
func Names() []string { return append(Queries(), "denormalize") }

// Jobs has each workload by its name. It reads the tables in one folder, and writes to a new one.
func Jobs() map[string]func(in, out string) pipeline.Pipeline {
	return map[string]func(in, out string) pipeline.Pipeline{
		"q1": q1, "q2": q2, "q3": q3, "q4": q4, "q5": q5, "q6": q6, "q7": q7, "q8": q8, "q9": q9, "q10": q10, "q11": q11,
		"q12": q12, "q13": q13, "q14": q14, "q15": q15, "q16": q16, "q17": q17, "q18": q18, "q19": q19, "q20": q20, "q21": q21, "q22": q22,
		"denormalize": denormalize,
	}
}

type (
	money = scalar.Decimal
	date  = scalar.Date
	none  = stage.None
)

var one = scalar.NewDecimal(100, 2)

func whole(n int64) money { return scalar.NewDecimal(100*n, 2) }

func net(price, discount money) money { return price.Mul(one.Sub(discount)) }

func itself[T any](value T) T { return value }

func read[T any](in, table string) pipeline.Builder[int64, T] {
	return pipeline.From(files.ReadParquet[T](filepath.Join(in, table+".parquet")))
}

// withKeys puts each key into its row.
func withKeys[K, V any](b pipeline.Builder[K, V]) pipeline.Builder[none, pipeline.Pair[K, V]] {
	return op.MapPairs(b, func(key K, row V) (none, pipeline.Pair[K, V]) {
		return none{}, pipeline.Pair[K, V]{Key: key, Value: row}
	})
}

func keyOf[K, V any](p pipeline.Pair[K, V]) K   { return p.Key }
func valueOf[K, V any](p pipeline.Pair[K, V]) V { return p.Value }

func writeByKey[K, V any](b pipeline.Builder[K, V], out string) pipeline.Pipeline {
	return op.Sort(withKeys(b), keyOf).To(files.WriteTSV(out))
}

// writeGreatestFirst sorts by value, and then by key.
func writeGreatestFirst[K, V any](b pipeline.Builder[none, pipeline.Pair[K, V]], out string) pipeline.Pipeline {
	return op.Sort(b, itself, sortorder.Desc("Value")).To(files.WriteTSV(out))
}

// period is from one day and before another.
type period struct{ from, to date }

func months(year int, month time.Month, n int) period {
	return period{scalar.NewDate(year, month, 1), scalar.NewDate(year, month+time.Month(n), 1)}
}

func (p period) has(day date) bool { return day >= p.from && day < p.to }

type nation struct {
	NNationKey, NRegionKey int64
	NName                  string
}

func (n nation) key() int64 { return n.NNationKey }

func nationsNamed(in string, names ...string) pipeline.Builder[int64, nation] {
	return op.Filter(read[nation](in, "nation"), func(n nation) bool { return slices.Contains(names, n.NName) })
}

func nationsOf(in, name string) pipeline.Builder[int64, nation] {
	type region struct {
		RRegionKey int64
		RName      string
	}
	regions := op.Filter(read[region](in, "region"), func(r region) bool { return r.RName == name })
	return op.SemiJoin(read[nation](in, "nation"), regions,
		func(n nation) int64 { return n.NRegionKey }, func(r region) int64 { return r.RRegionKey })
}

// national is a customer or a supplier, with its nation.
type national struct {
	Key    int64
	Nation string
}

func (n national) key() int64 { return n.Key }

func suppliersIn(in string, nations pipeline.Builder[int64, nation]) pipeline.Builder[int64, national] {
	type supplier struct{ SSuppKey, SNationKey int64 }
	joined := op.Join(read[supplier](in, "supplier"), nations, func(s supplier) int64 { return s.SNationKey }, nation.key)
	return op.Map(joined, func(j op.Joined[supplier, nation]) national { return national{j.Left.SSuppKey, j.Right.NName} })
}

func customersIn(in string, nations pipeline.Builder[int64, nation]) pipeline.Builder[int64, national] {
	type customer struct{ CCustKey, CNationKey int64 }
	joined := op.Join(read[customer](in, "customer"), nations, func(c customer) int64 { return c.CNationKey }, nation.key)
	return op.Map(joined, func(j op.Joined[customer, nation]) national { return national{j.Left.CCustKey, j.Right.NName} })
}

type order struct {
	OOrderKey, OCustKey int64
	OOrderDate          date
}

func (o order) key() int64      { return o.OOrderKey }
func (o order) customer() int64 { return o.OCustKey }

func ordersIn(in string, p period) pipeline.Builder[int64, order] {
	return op.Filter(read[order](in, "orders"), func(o order) bool { return p.has(o.OOrderDate) })
}

// partsNamed returns the keys of some parts.
func partsNamed(in string, matches func(name string) bool) pipeline.Builder[int64, int64] {
	type part struct {
		PPartKey int64
		PName    string
	}
	parts := op.Filter(read[part](in, "part"), func(p part) bool { return matches(p.PName) })
	return op.Map(parts, func(p part) int64 { return p.PPartKey })
}

// supply is the key of partsupp.
type supply struct{ Part, Supplier int64 }

// hasInOrder is LIKE '%first%second%'.
func hasInOrder(text, first, second string) bool {
	_, rest, found := strings.Cut(text, first)
	return found && strings.Contains(rest, second)
}

// share is a part of a sum.
type share struct{ Part, Whole money }
