package aggregate_test

import (
	"iter"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"pgregory.net/rapid"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/opkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/scalar"
	"github.com/mr2/mr2/sortorder"
	"github.com/mr2/mr2/stage"
)

type numbered struct{ ID int64 }

func idOf(n numbered) int64 { return n.ID }

func TestTheWholeOfNothingIsOneRow(t *testing.T) {
	type totals struct {
		Count, Sum, Distinct int64
		Most                 *int64
		Mean                 *float64
	}
	nothing := op.Values(pipeline.From(files.ReadCSV[numbered](File(t, "a.csv", "id\n"), files.Header())))
	Equal(t, CollectValues(t, op.CountByKey(nothing)), []int64{0})
	Equal(t, CollectValues(t, op.Aggregate(nothing, func(numbered) totals { return totals{} },
		op.Count("Count"), op.Sum("Sum"), op.DistinctCount("Distinct", idOf), op.Max("Most"), op.Mean("Mean"))), []totals{{}})
	Equal(t, len(CollectValues(t, op.CountByKey(op.KeyBy(nothing, idOf)))), 0)
}

func TestAMeanPassesOverNullAndAddsIn64Bits(t *testing.T) {
	mean := func(values ...*float64) *float64 {
		return CollectValues(t, op.Aggregate(op.Values(From(values)), Itself, op.Mean("value")))[0]
	}
	Equal(t, []*float64{mean(new(10.0), nil, new(20.0)), mean(nil, nil)}, []*float64{new(15.0), nil})
	tenths := op.Values(From(slices.Repeat([]float32{0.1}, 2_000_000)))
	Equal(t, CollectValues(t, op.Aggregate(tenths, Itself, op.Mean("value"))), []float32{0.1})
}

func TestOnlyTheTotalOfASumMayOverflow(t *testing.T) {
	type rows = pipeline.Builder[string, int64]
	for name, sum := range map[string]func(rows) rows{
		"Aggregate":   func(b rows) rows { return op.Aggregate(b, Itself, op.Sum("value")) },
		"Combine":     func(b rows) rows { return b.Combine(stage.Sum[int64]).AddReducer(stage.NewIdentityReducer) },
		"CombineWith": func(b rows) rows { return b.CombineWith(stage.NewSumReducer).AddReducer(stage.NewSumReducer) },
	} {
		of := func(values ...int64) rows { return sum(op.KeyBy(From(values), func(int64) string { return name })) }
		Equal(t, CollectValues(t, of(math.MaxInt64, 1, 5, -7)), []int64{math.MaxInt64 - 1})
		err := ErrorOf(t, of(math.MaxInt64, 1))
		Fails(t, err, `key "`+name+`"`, `field "value" overflows int64`)
		Equal(t, strings.Contains(err.Error(), "goroutine"), false)
	}
	huge := scalar.MustParseDecimal("9e37")
	Fails(t, ErrorOf(t, op.Aggregate(op.KeyBy(From([]scalar.Decimal{huge, huge}), scalar.Decimal.Sign), Itself, op.Sum("value"))), "key 1",
		"overflows")
}

func eachGroup[Out any](rows []Sample, fn func(group []Sample) []Out) (pairs []pipeline.Pair[string, Out]) {
	for key, group := range lo.GroupBy(rows, KeyOf) {
		pairs = append(pairs, PairsBy(fn(group), func(Out) string { return key })...)
	}
	return pairs
}

type summary struct {
	Count, Sum, First, Last, Distinct, Median, Commonest int64
	Least, Most, Tags                                    *int64
	Mean                                                 float64
}

func summaryOf(group []Sample) []summary {
	ns := lo.Map(SortedBy(group, ByN), func(r Sample, _ int) int64 { return r.N })
	tags := lo.FilterMap(group, func(r Sample, _ int) (int64, bool) { return lo.FromPtr(r.Tag), r.Tag != nil })
	s := summary{
		Count: int64(len(ns)), Sum: lo.Sum(ns), First: group[0].ID, Last: group[len(group)-1].ID, Distinct: int64(len(lo.Uniq(tags))),
		Median:    ns[(len(ns)-1)/2],
		Commonest: lo.MaxBy(ns, func(a, b int64) bool { return lo.Count(ns, a) > lo.Count(ns, b) }),
		Mean:      float64(lo.Sum(ns)) / float64(len(ns)),
	}
	if len(tags) > 0 {
		s.Least, s.Most, s.Tags = new(lo.Min(tags)), new(lo.Max(tags)), new(lo.Sum(tags))
	}
	return []summary{s}
}

func TestOperatorsOnGroupsMatchTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows, n := DrawSamples(t, "rows"), rapid.IntRange(0, 4).Draw(t, "n")
		in := op.KeyBy(From(rows), KeyOf)
		Agrees(t, "CountByKey", op.CountByKey(in), false, eachGroup(rows, func(g []Sample) []int64 { return []int64{int64(len(g))} }))
		Agrees(t, "Distinct", op.Distinct(in), false, eachGroup(rows, func(g []Sample) []Sample { return g[:1] }))
		Agrees(t, "Latest", op.Latest(in, NOf), false, eachGroup(rows, func(g []Sample) []Sample { return SortedBy(g, ByN)[len(g)-1:] }))
		top := func(g []Sample) []Sample { return lo.Subset(SortedBy(g, ByNDescending), 0, uint(n)) }
		Agrees(t, "TopN", op.TopN(in, n, NOf), false, eachGroup(rows, top))
		Agrees(t, "TopN up", op.TopN(in, n, NOf, sortorder.Asc("key")), false, eachGroup(rows, func(g []Sample) []Sample {
			return lo.Subset(SortedBy(g, ByN), 0, uint(n))
		}))
		Agrees(t, "with no second shuffle", op.CountByKey(op.TopN(in, n, NOf)), false, eachGroup(rows, func(g []Sample) []int64 {
			return lo.Compact([]int64{int64(len(top(g)))})
		}))
		start := func(r Sample) summary {
			return summary{
				Sum:       r.N,
				First:     r.ID,
				Last:      r.ID,
				Median:    r.N,
				Commonest: r.N,
				Least:     r.Tag,
				Most:      r.Tag,
				Tags:      r.Tag,
				Mean:      float64(r.N),
			}
		}
		Agrees(t, "Aggregate", op.Aggregate(in, start, op.Count("Count"), op.Sum("Sum", "Tags"), op.First("First"), op.Last("Last"),
			op.Min("Least"), op.Max("Most"),
			op.Mean("Mean"), op.DistinctCount("Distinct", TagOf), op.Quantile("Median", 0.5), op.Commonest("Commonest")), false,
			eachGroup(rows, summaryOf))
		Agrees(t, "InOrder", op.InOrder(in, NOf, func(_ string, rows iter.Seq[Sample], emit func([]int64)) { emit(IDsOf(rows)) }), false,
			eachGroup(rows, func(g []Sample) [][]int64 { return [][]int64{IDsOf(slices.Values(SortedBy(g, ByN)))} }))
		sessions := op.Sessions(in, func(r Sample) time.Time { return time.Unix(r.N, 0) }, time.Duration(n)*time.Second,
			func(_ string, rows iter.Seq[Sample]) []int64 { return IDsOf(rows) })
		Agrees(t, "Sessions", sessions, false, eachGroup(rows, func(g []Sample) (cut [][]int64) {
			g = SortedBy(g, ByN)
			for i, r := range g {
				if i == 0 || r.N-g[i-1].N > int64(n) {
					cut = append(cut, nil)
				}
				cut[len(cut)-1] = append(cut[len(cut)-1], r.ID)
			}
			return cut
		}))
	})
}

func TestMain(m *testing.M) { Main(m, "25") }
