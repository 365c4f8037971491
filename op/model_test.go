package op_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"pgregory.net/rapid"

	"github.com/mr2/mr2/internal/runtime/runmode"
	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/sortorder"
	"github.com/mr2/mr2/stage"
)

func TestMain(m *testing.M) { Main(m, "25") }

// row has its place in the input as its ID, and a Tag that may be NULL.
type row struct {
	ID, N int64
	Key   string
	Tag   *int64
}

func keyOf(r row) string { return r.Key }
func nOf(r row) int64    { return r.N }
func tagOf(r row) *int64 { return r.Tag }

func byN(a, b row) int { return cmp.Compare(a.N, b.N) }

func drawRows(t *rapid.T, label string) []row {
	rows := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) row {
		return row{N: rapid.Int64Range(-9, 9).Draw(t, "n"), Key: rapid.StringMatching(`[ab\x00]{0,2}`).Draw(t, "key"), Tag: rapid.Ptr(rapid.Int64Range(0, 5), true).Draw(t, "tag")}
	}), rapid.SampledFrom([]int{0, 40}).Draw(t, "least"), 60).Draw(t, label)
	for i := range rows {
		rows[i].ID = int64(i)
	}
	return rows
}

func from[T any](rows []T) pipeline.Builder[int64, T] { return pipeline.From(pipeline.Slice(rows)) }

// asJSON shows the values behind pointers.
func asJSON(values ...any) string { return string(lo.Must(json.Marshal(values))) }

// agrees runs a chain in memory, spilled, as if it were large, and with no combiners.
// Unless ordered, only the rows of each key must be in order.
func agrees[K, V any](t *rapid.T, name string, b pipeline.Builder[K, V], ordered bool, want []pipeline.Pair[K, V]) {
	normal := func(pairs []pipeline.Pair[K, V]) []string {
		rows := lo.Map(pairs, func(p pipeline.Pair[K, V], _ int) [2]string { return [2]string{asJSON(p.Key), asJSON(p.Value)} })
		if strings.HasSuffix(name, "Join") { // Its order depends on which side is the smaller.
			slices.SortFunc(rows, func(a, b [2]string) int { return cmp.Compare(a[1], b[1]) })
		}
		if !ordered {
			slices.SortStableFunc(rows, func(a, b [2]string) int { return cmp.Compare(a[0], b[0]) })
		}
		return append(lo.Map(rows, func(r [2]string, _ int) string { return r[0] + r[1] }), name)
	}
	wanted := normal(want)
	for _, mode := range []job.Option{{}, ForceSpills(true), Shrink(22), Configure(func(c *runmode.Options) { c.NoCombiners = true })} {
		var got []pipeline.Pair[K, V]
		_, err := job.Run(t.Context(), b.To(pipeline.Into(&got)).SplitSize(17*64), mode, job.Memory(32<<20))
		OK(t, err)
		Equal(t, normal(got), wanted)
	}
}

func keyed[K, V any](rows []V, key func(V) K) []pipeline.Pair[K, V] {
	return lo.Map(rows, func(r V, _ int) pipeline.Pair[K, V] { return pipeline.Pair[K, V]{Key: key(r), Value: r} })
}

func keyless[V any](rows []V) []pipeline.Pair[stage.None, V] {
	return keyed(rows, func(V) stage.None { return stage.None{} })
}

func eachGroup[Out any](rows []row, fn func(group []row) []Out) (pairs []pipeline.Pair[string, Out]) {
	for key, group := range lo.GroupBy(rows, keyOf) {
		pairs = append(pairs, keyed(fn(group), func(Out) string { return key })...)
	}
	return pairs
}

func sorted(rows []row, compare func(a, b row) int) []row {
	return slices.SortedStableFunc(slices.Values(rows), compare)
}

func descending(a, b row) int { return byN(b, a) }

func TestOperatorsOnRowsMatchTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows, n := drawRows(t, "rows"), rapid.IntRange(0, 50).Draw(t, "n")
		in, positive, twice := from(rows), func(r row) bool { return r.N > 0 }, func(r row) []int64 { return []int64{r.ID, r.N}[:r.ID%3] }
		agrees(t, "Map", op.Values(op.Map(in, nOf)), true, keyless(lo.Map(rows, func(r row, _ int) int64 { return r.N })))
		agrees(t, "FlatMap", op.Values(op.FlatMap(in, twice)), true, keyless(lo.FlatMap(rows, func(r row, _ int) []int64 { return twice(r) })))
		agrees(t, "Filter", op.KeyBy(op.Filter(in, positive), keyOf), true, keyed(lo.Filter(rows, func(r row, _ int) bool { return positive(r) }), keyOf))
		agrees(t, "MapPairs", op.Keys(op.MapPairs(in, func(at int64, r row) (row, bool) { return rows[at], r.N > 0 })), true, keyless(rows))
		agrees(t, "Limit", op.Limit(in, n), true, keyless(lo.Subset(rows, 0, uint(n))))
		agrees(t, "Sample of all", op.Values(op.Sample(in, 1, 7)), true, keyless(rows))
		agrees(t, "Sample of none", op.Values(op.Sample(in, 0, 7)), true, nil)
		agrees(t, "Sort", op.Sort(in, nOf), true, keyless(sorted(rows, byN)))
		agrees(t, "Sort down", op.Sort(in, func(r row) row { return r }, sortorder.Desc("N")), true, keyless(sorted(rows, descending)))
		agrees(t, "TopN of all", op.TopN(op.Values(in), n, nOf), true, keyless(lo.Subset(sorted(rows, descending), 0, uint(n))))
	})
}

type summary struct {
	Count, Sum, First, Last, Distinct, Median, Commonest int64
	Least, Most, Tags                                    *int64
	Mean                                                 float64
}

func summaryOf(group []row) []summary {
	ns := lo.Map(sorted(group, byN), func(r row, _ int) int64 { return r.N })
	tags := lo.FilterMap(group, func(r row, _ int) (int64, bool) { return lo.FromPtr(r.Tag), r.Tag != nil })
	s := summary{
		Count: int64(len(ns)), Sum: lo.Sum(ns), First: group[0].ID, Last: group[len(group)-1].ID, Distinct: int64(len(lo.Uniq(tags))), Median: ns[(len(ns)-1)/2],
		Commonest: lo.MaxBy(ns, func(a, b int64) bool { return lo.Count(ns, a) > lo.Count(ns, b) }), Mean: float64(lo.Sum(ns)) / float64(len(ns)),
	}
	if len(tags) > 0 {
		s.Least, s.Most, s.Tags = new(lo.Min(tags)), new(lo.Max(tags)), new(lo.Sum(tags))
	}
	return []summary{s}
}

func ids(rows iter.Seq[row]) []int64 {
	return lo.Map(slices.Collect(rows), func(r row, _ int) int64 { return r.ID })
}

func TestOperatorsOnGroupsMatchTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows, n := drawRows(t, "rows"), rapid.IntRange(0, 4).Draw(t, "n")
		in := op.KeyBy(from(rows), keyOf)
		agrees(t, "CountByKey", op.CountByKey(in), false, eachGroup(rows, func(g []row) []int64 { return []int64{int64(len(g))} }))
		agrees(t, "Distinct", op.Distinct(in), false, eachGroup(rows, func(g []row) []row { return g[:1] }))
		agrees(t, "Latest", op.Latest(in, nOf), false, eachGroup(rows, func(g []row) []row { return sorted(g, byN)[len(g)-1:] }))
		top := func(g []row) []row { return lo.Subset(sorted(g, descending), 0, uint(n)) }
		agrees(t, "TopN", op.TopN(in, n, nOf), false, eachGroup(rows, top))
		agrees(t, "TopN up", op.TopN(in, n, nOf, sortorder.Asc("key")), false, eachGroup(rows, func(g []row) []row { return lo.Subset(sorted(g, byN), 0, uint(n)) }))
		agrees(t, "with no second shuffle", op.CountByKey(op.TopN(in, n, nOf)), false, eachGroup(rows, func(g []row) []int64 { return lo.Compact([]int64{int64(len(top(g)))}) }))
		start := func(r row) summary {
			return summary{Sum: r.N, First: r.ID, Last: r.ID, Median: r.N, Commonest: r.N, Least: r.Tag, Most: r.Tag, Tags: r.Tag, Mean: float64(r.N)}
		}
		agrees(t, "Aggregate", op.Aggregate(in, start, op.Count("Count"), op.Sum("Sum", "Tags"), op.First("First"), op.Last("Last"), op.Min("Least"), op.Max("Most"),
			op.Mean("Mean"), op.DistinctCount("Distinct", tagOf), op.Quantile("Median", 0.5), op.Commonest("Commonest")), false, eachGroup(rows, summaryOf))
		agrees(t, "InOrder", op.InOrder(in, nOf, func(_ string, rows iter.Seq[row], emit func([]int64)) { emit(ids(rows)) }), false,
			eachGroup(rows, func(g []row) [][]int64 { return [][]int64{ids(slices.Values(sorted(g, byN)))} }))
		sessions := op.Sessions(in, func(r row) time.Time { return time.Unix(r.N, 0) }, time.Duration(n)*time.Second, func(_ string, rows iter.Seq[row]) []int64 { return ids(rows) })
		agrees(t, "Sessions", sessions, false, eachGroup(rows, func(g []row) (cut [][]int64) {
			g = sorted(g, byN)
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

func TestJoinsMatchTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lefts, rights, asSQL := drawRows(t, "left"), drawRows(t, "right"), rapid.Bool().Draw(t, "as SQL")
		l, r, options := from(lefts), from(rights), []pipeline.JoinOption{pipeline.NullsMatch()}[:lo.Ternary(asSQL, 0, 1)]
		partners := func(of row, among []row) []row {
			return lo.Filter(among, func(other row, _ int) bool { return asJSON(of.Tag) == asJSON(other.Tag) && (of.Tag != nil || !asSQL) })
		}
		var inner []op.Joined[row, row]
		var outer []op.Joined[row, *row]
		var full []op.Joined[*row, *row]
		for _, left := range lefts {
			for _, right := range partners(left, rights) {
				inner = append(inner, op.Joined[row, row]{Left: left, Right: right})
			}
			for _, right := range lo.CoalesceSliceOrEmpty(lo.ToSlicePtr(partners(left, rights)), []*row{nil}) {
				outer, full = append(outer, op.Joined[row, *row]{Left: left, Right: right}), append(full, op.Joined[*row, *row]{Left: &left, Right: right})
			}
		}
		for _, right := range rights {
			if len(partners(right, lefts)) == 0 {
				full = append(full, op.Joined[*row, *row]{Right: &right})
			}
		}
		matched, alone := lo.FilterReject(lefts, func(left row, _ int) bool { return len(partners(left, rights)) > 0 })
		agrees(t, "Join", op.Join(l, r, tagOf, tagOf, options...), false, keyed(inner, func(j op.Joined[row, row]) *int64 { return j.Left.Tag }))
		agrees(t, "LeftJoin", op.LeftJoin(l, r, tagOf, tagOf, options...), false, keyed(outer, func(j op.Joined[row, *row]) *int64 { return j.Left.Tag }))
		agrees(t, "FullJoin", op.FullJoin(l, r, tagOf, tagOf, options...), false, keyed(full, func(j op.Joined[*row, *row]) *int64 { return cmp.Or(j.Left, j.Right).Tag }))
		agrees(t, "SemiJoin", op.SemiJoin(l, r, tagOf, tagOf, options...), false, keyed(matched, tagOf))
		agrees(t, "AntiJoin", op.AntiJoin(l, r, tagOf, tagOf, options...), false, keyed(alone, tagOf))

		a, b, c := op.NewInput(l, keyOf), op.NewInput(r, keyOf), op.NewInput(op.Map(l, keyOf), func(key string) string { return key + "a" })
		var groups []pipeline.Pair[string, string]
		for _, key := range lo.Uniq(lo.FlatMap(slices.Concat(lefts, rights), func(r row, _ int) []string { return []string{r.Key, r.Key + "a"} })) {
			inA, inB := lo.GroupBy(lefts, keyOf)[key], lo.GroupBy(rights, keyOf)[key]
			if inC := lo.CountBy(lefts, func(r row) bool { return r.Key+"a" == key }); len(inA)+len(inB)+inC > 0 {
				groups = append(groups, pipeline.Pair[string, string]{Key: key, Value: fmt.Sprint(inC, ids(slices.Values(inA)), ids(slices.Values(inB)), len(inA))})
			}
		}
		agrees(t, "CoGroup", op.CoGroup(func(g *op.Group[string], emit func(string)) {
			emit(fmt.Sprint(len(slices.Collect(c.In(g))), ids(a.In(g)), ids(b.In(g)), len(ids(a.In(g)))))
		}, a, b, c), false, groups)
	})
}

func TestSidesAndChangesMatchTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows, others := drawRows(t, "rows"), drawRows(t, "others")
		in, counts := from(rows), lo.CountValuesBy(others, keyOf)
		agrees(t, "Lookup", op.Values(op.Lookup(in, op.CountByKey(op.KeyBy(from(others), keyOf)), func(r row, side map[string]int64) (int64, bool) {
			return side[r.Key], side[r.Key] > 0
		})), true, keyless(lo.FilterMap(rows, func(r row, _ int) (int64, bool) { return int64(counts[r.Key]), counts[r.Key] > 0 })))
		agrees(t, "WithValue", op.Values(op.WithValue(in, op.Aggregate(op.Values(in), nOf, op.Sum("value")), func(r row, sum int64) int64 { return sum - r.N })), true,
			keyless(lo.Map(rows, func(r row, _ int) int64 { return lo.SumBy(rows, nOf) - r.N })))

		model := lo.GroupBy(rows, keyOf)
		for _, change := range sorted(others, byN) {
			model[change.Key] = lo.Ternary(change.Tag == nil, nil, []row{change})
		}
		upserted := op.Upsert(in, from(others), keyOf, nOf, func(change row) (row, bool) { return change, change.Tag != nil })
		agrees(t, "Upsert", op.KeyBy(upserted, keyOf), false, keyed(slices.Concat(slices.Collect(maps.Values(model))...), keyOf))
	})
}
