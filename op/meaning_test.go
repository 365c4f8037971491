package op_test

import (
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/scalar"
	"github.com/mr2/mr2/sortorder"
	"github.com/mr2/mr2/stage"
)

func collect[K, V any](t testing.TB, b pipeline.Builder[K, V], options ...job.Option) []V {
	t.Helper()
	pairs, err := job.Collect(t.Context(), b, options...)
	OK(t, err)
	return lo.Map(pairs, func(p pipeline.Pair[K, V], _ int) V { return p.Value })
}

func errorOf[K, V any](t testing.TB, b pipeline.Builder[K, V], options ...job.Option) error {
	return lo.T2(job.Collect(t.Context(), b, options...)).B
}

type numbered struct{ ID int64 }

func idOf(n numbered) int64 { return n.ID }

// twoFiles have rows at the same positions.
func twoFiles(t *testing.T) pipeline.Builder[int64, numbered] {
	return pipeline.From(files.ReadCSV[numbered](Folder(t, map[string]string{"a.csv": "1\n2\n3\n", "b.csv": "4\n5\n6\n1\n"})))
}

func TestDistinctComparesWholeRowsThatHaveNoKey(t *testing.T) {
	want := []numbered{{1}, {2}, {3}, {4}, {5}, {6}}
	Equal(t, collect(t, op.Distinct(twoFiles(t))), want)
	Equal(t, collect(t, op.Distinct(op.Values(twoFiles(t)))), want)
	Equal(t, collect(t, op.Distinct(op.Filter(pipeline.Union(twoFiles(t), twoFiles(t)), func(numbered) bool { return true }))), want)
	amounts := from(lo.Map([]string{"7.50", "7.5", "8"}, func(text string, _ int) scalar.Decimal { return scalar.MustParseDecimal(text) }))
	Equal(t, fmt.Sprint(collect(t, op.Distinct(amounts))), "[7.50 8]")
}

func TestPositionsMakeNoGroups(t *testing.T) {
	rows := op.Map(twoFiles(t), itself)
	for _, err := range []error{
		errorOf(t, op.CountByKey(rows)), errorOf(t, op.Latest(rows, idOf)), errorOf(t, op.TopN(rows, 1, idOf)),
		errorOf(t, op.Aggregate(rows, idOf, op.Sum("value"))), errorOf(t, op.Aggregate(rows, idOf, op.Quantile("value", 0.5))),
		errorOf(t, op.InOrder(rows, idOf, func(int64, iter.Seq[numbered], func(int)) {})),
	} {
		Fails(t, err, "invalid pipeline", "op.KeyBy")
	}
}

func TestAPositionIsWrittenOnlyIfAStageEmitsIt(t *testing.T) {
	written := func(b pipeline.Builder[int64, numbered]) string {
		dir := t.TempDir()
		lo.Must(job.Run(t.Context(), b.To(files.WriteCSV(dir, files.Header()))))
		return Tree(t, dir)["part-00000.csv"]
	}
	large := op.Filter(from([]numbered{{1}, {2}}), func(n numbered) bool { return n.ID > 1 })
	Equal(t, []string{written(large), written(large.AddMapper(stage.NewIdentityMapper))}, []string{"ID\n2\n", "key,ID\n1,2\n"})
}

func TestKeysAreEqualByOneRule(t *testing.T) {
	noon := time.Date(2024, 1, 31, 12, 0, 0, 0, time.UTC)
	checkEqualKeys(t, new(int64(7)), new(int64(7)))
	checkEqualKeys(t, scalar.NewDecimal(75, 1), scalar.NewDecimal(750, 2))
	checkEqualKeys(t, noon, noon.In(time.FixedZone("", 3600)))
}

func checkEqualKeys[K comparable](t *testing.T, a, b K) {
	Equal(t, len(collect(t, op.Join(from([]K{a}), from([]K{b}), itself, itself))), 1)
	looksUp := op.Lookup(from([]K{a}), op.KeyBy(from([]K{b}), itself), func(K, map[K]K) (int, bool) { return 0, true })
	Fails(t, errorOf(t, looksUp), "invalid pipeline", "use Join")

	var found []bool
	side := pipeline.NewLookup(pipeline.Slice([]K{b}), itself)
	finds := pipeline.AddMapper(from([]K{a}), stage.MapFunc(func(c *stage.Context[stage.None, bool], _ int64, key K) error {
		return c.Emit(stage.None{}, lo.T2(side.Get(c, key)).B)
	}))
	lo.Must(job.Run(t.Context(), finds.To(pipeline.Into(&found)).Using(side)))
	Equal(t, found, []bool{true})
}

func TestNullKeysMatchOnlyOnRequest(t *testing.T) {
	nulls := op.KeyBy(from(make([]*int64, 3)), itself)
	count := func(options ...pipeline.JoinOption) []int {
		byStage := pipeline.Join(nulls, nulls, func(c *stage.Context[int, int], _, _, _ *int64) error { return c.Emit(0, 0) }, options...)
		return []int{len(collect(t, op.Join(nulls, nulls, itself, itself, options...))), len(collect(t, byStage))}
	}
	Equal(t, [][]int{count(), count(pipeline.NullsMatch())}, [][]int{{0, 0}, {9, 9}})
}

func TestTheWholeOfNothingIsOneRow(t *testing.T) {
	type totals struct {
		Count, Sum, Distinct int64
		Most                 *int64
		Mean                 *float64
	}
	nothing := op.Values(pipeline.From(files.ReadCSV[numbered](File(t, "a.csv", "id\n"), files.Header())))
	Equal(t, collect(t, op.CountByKey(nothing)), []int64{0})
	Equal(t, collect(t, op.Aggregate(nothing, func(numbered) totals { return totals{} },
		op.Count("Count"), op.Sum("Sum"), op.DistinctCount("Distinct", idOf), op.Max("Most"), op.Mean("Mean"))), []totals{{}})
	Equal(t, len(collect(t, op.CountByKey(op.KeyBy(nothing, idOf)))), 0)
}

func TestAMeanPassesOverNullAndAddsIn64Bits(t *testing.T) {
	mean := func(values ...*float64) *float64 {
		return collect(t, op.Aggregate(op.Values(from(values)), itself, op.Mean("value")))[0]
	}
	Equal(t, []*float64{mean(new(10.0), nil, new(20.0)), mean(nil, nil)}, []*float64{new(15.0), nil})
	tenths := op.Values(from(slices.Repeat([]float32{0.1}, 2_000_000)))
	Equal(t, collect(t, op.Aggregate(tenths, itself, op.Mean("value"))), []float32{0.1})
}

func TestOnlyTheTotalOfASumMayOverflow(t *testing.T) {
	type rows = pipeline.Builder[string, int64]
	for name, sum := range map[string]func(rows) rows{
		"Aggregate":   func(b rows) rows { return op.Aggregate(b, itself, op.Sum("value")) },
		"Combine":     func(b rows) rows { return b.Combine(stage.Sum[int64]).AddReducer(stage.NewIdentityReducer) },
		"CombineWith": func(b rows) rows { return b.CombineWith(stage.NewSumReducer).AddReducer(stage.NewSumReducer) },
	} {
		of := func(values ...int64) rows { return sum(op.KeyBy(from(values), func(int64) string { return name })) }
		Equal(t, collect(t, of(math.MaxInt64, 1, 5, -7)), []int64{math.MaxInt64 - 1})
		err := errorOf(t, of(math.MaxInt64, 1))
		Fails(t, err, `key "`+name+`"`, `field "value" overflows int64`)
		Equal(t, strings.Contains(err.Error(), "goroutine"), false)
	}
	huge := scalar.MustParseDecimal("9e37")
	Fails(t, errorOf(t, op.Aggregate(op.KeyBy(from([]scalar.Decimal{huge, huge}), scalar.Decimal.Sign), itself, op.Sum("value"))), "key 1", "overflows")
}

func TestAWrongSortColumnNamesTheMend(t *testing.T) {
	amounts := from([]scalar.Decimal{scalar.NewDecimal(1, 0), scalar.NewDecimal(2, 0)})
	Fails(t, errorOf(t, op.Sort(amounts, itself, sortorder.Desc("Amount"))), `sortorder.Desc("key")`)
	Equal(t, fmt.Sprint(collect(t, op.Sort(amounts, itself, sortorder.Desc("key")))), "[2 1]")
	rows := from([]row{{ID: 1, Key: "b"}, {ID: 2, Key: "a"}})
	Equal(t, collect(t, op.Map(op.Sort(rows, itself, sortorder.Asc("Key")), keyOf)), []string{"a", "b"})
}
