package join_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"pgregory.net/rapid"

	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/opkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

func TestNullKeysMatchOnlyOnRequest(t *testing.T) {
	nulls := op.KeyBy(From(make([]*int64, 3)), Itself)
	count := func(options ...pipeline.JoinOption) []int {
		byStage := pipeline.Join(nulls, nulls, func(c *stage.Context[int, int], _, _, _ *int64) error { return c.Emit(0, 0) }, options...)
		return []int{len(CollectValues(t, op.Join(nulls, nulls, Itself, Itself, options...))), len(CollectValues(t, byStage))}
	}
	Equal(t, [][]int{count(), count(pipeline.NullsMatch())}, [][]int{{0, 0}, {9, 9}})
}

func TestJoinsMatchTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lefts, rights, asSQL := DrawSamples(t, "left"), DrawSamples(t, "right"), rapid.Bool().Draw(t, "as SQL")
		l, r, options := From(lefts), From(rights), []pipeline.JoinOption{pipeline.NullsMatch()}[:lo.Ternary(asSQL, 0, 1)]
		partners := func(of Sample, among []Sample) []Sample {
			return lo.Filter(among, func(other Sample, _ int) bool {
				return AsJSON(of.Tag) == AsJSON(other.Tag) && (of.Tag != nil || !asSQL)
			})
		}
		var inner []op.Joined[Sample, Sample]
		var outer []op.Joined[Sample, *Sample]
		var full []op.Joined[*Sample, *Sample]
		for _, left := range lefts {
			for _, right := range partners(left, rights) {
				inner = append(inner, op.Joined[Sample, Sample]{Left: left, Right: right})
			}
			for _, right := range lo.CoalesceSliceOrEmpty(lo.ToSlicePtr(partners(left, rights)), []*Sample{nil}) {
				outer, full = append(outer, op.Joined[Sample, *Sample]{Left: left, Right: right}),
					append(full, op.Joined[*Sample, *Sample]{Left: &left, Right: right})
			}
		}
		for _, right := range rights {
			if len(partners(right, lefts)) == 0 {
				full = append(full, op.Joined[*Sample, *Sample]{Right: &right})
			}
		}
		matched, alone := lo.FilterReject(lefts, func(left Sample, _ int) bool { return len(partners(left, rights)) > 0 })
		Agrees(t, "Join", op.Join(l, r, TagOf, TagOf, options...), false, PairsBy(inner, func(j op.Joined[Sample, Sample]) *int64 {
			return j.Left.Tag
		}))
		Agrees(t, "LeftJoin", op.LeftJoin(l, r, TagOf, TagOf, options...), false,
			PairsBy(outer, func(j op.Joined[Sample, *Sample]) *int64 { return j.Left.Tag }))
		Agrees(t, "FullJoin", op.FullJoin(l, r, TagOf, TagOf, options...), false,
			PairsBy(full, func(j op.Joined[*Sample, *Sample]) *int64 { return cmp.Or(j.Left, j.Right).Tag }))
		Agrees(t, "SemiJoin", op.SemiJoin(l, r, TagOf, TagOf, options...), false, PairsBy(matched, TagOf))
		Agrees(t, "AntiJoin", op.AntiJoin(l, r, TagOf, TagOf, options...), false, PairsBy(alone, TagOf))

		a, b, c := op.NewInput(l, KeyOf), op.NewInput(r, KeyOf), op.NewInput(op.Map(l, KeyOf), func(key string) string { return key + "a" })
		var groups []pipeline.Pair[string, string]
		for _, key := range lo.Uniq(lo.FlatMap(slices.Concat(lefts, rights), func(r Sample, _ int) []string {
			return []string{r.Key, r.Key + "a"}
		})) {
			inA, inB := lo.GroupBy(lefts, KeyOf)[key], lo.GroupBy(rights, KeyOf)[key]
			if inC := lo.CountBy(lefts, func(r Sample) bool { return r.Key+"a" == key }); len(inA)+len(inB)+inC > 0 {
				groups = append(groups, pipeline.Pair[string, string]{
					Key:   key,
					Value: fmt.Sprint(inC, IDsOf(slices.Values(inA)), IDsOf(slices.Values(inB)), len(inA)),
				})
			}
		}
		Agrees(t, "CoGroup", op.CoGroup(func(g *op.Group[string], emit func(string)) {
			emit(fmt.Sprint(len(slices.Collect(c.In(g))), IDsOf(a.In(g)), IDsOf(b.In(g)), len(IDsOf(a.In(g)))))
		}, a, b, c), false, groups)
	})
}

func TestTheSmallerSideIsSharedWhicheverWayRound(t *testing.T) {
	many, few := From(lo.Range(5000)), From([]int{7, 8})
	for first, joined := range map[string]pipeline.Builder[int, op.Joined[int, int]]{
		"right": op.Join(many, few, Itself, Itself), "left": op.Join(few, many, Itself, Itself),
	} {
		result := MustRun(t, joined.To(pipeline.Discard()))
		join := StageNamed(result, "join")
		Equal(t, []any{join.Join.Way, join.Join.First, join.Join.LeftRows + join.Join.RightRows, join.RecordsOut},
			[]any{"shared table", first, int64(2), int64(2)})
		Fails(t, errors.New(result.Plan), "a shared table of the "+first+" side: 2 rows")
	}
}

func TestAFilterOfKeysDropsRowsBeforeTheShuffle(t *testing.T) {
	join := StageNamed(MustRun(t, op.Join(From(lo.Range(5000)), From(lo.Range(500)), Itself, Itself).
		To(pipeline.Discard()), Shrink(16)), "join")
	Equal(t, []any{join.Join.Way, join.Join.Dropped, join.Join.LeftRows, join.RecordsOut}, []any{
		"partitioned", int64(4500), int64(500), int64(500),
	})
}

func TestAHotKeyIsSharedAmongTasks(t *testing.T) {
	hot := op.Map(From(lo.Range(20_000)), func(i int) int { return lo.Ternary(i%5 == 0, i, 0) })
	result := MustRun(t, op.LeftJoin(hot, From(lo.Range(2000)), Itself, Itself).To(pipeline.Discard()), Shrink(12))
	join := StageNamed(result, "left join")
	Equal(t, []any{join.Join.Way, join.RecordsOut, join.LargestPartition < 4000}, []any{"partitioned", int64(20_000), true})
}

func TestBothSidesOfAJoinMayBeFarLargerThanTheBudget(t *testing.T) {
	const budget, rows = 1 << 20, 20 << 10
	type padded struct {
		N   int
		Pad string
	}
	pad := strings.Repeat("x", 1<<10)
	side, number := op.Map(From(lo.Range(rows)), func(n int) padded { return padded{n, pad} }), func(p padded) int { return p.N }
	other := op.Map(From(lo.Range(rows)), func(n int) padded { return padded{rows - 1 - n, pad} })
	Equal(t, CollectValues(t, op.CountByKey(op.Values(op.Join(side, other, number, number))), job.Memory(budget)), []int64{rows})
}

func TestRowsFromAStageMeetALargeTableInTheirOrder(t *testing.T) {
	const rows = 100_003
	names := pipeline.From(pipeline.Slice(lo.Times(rows, func(i int) string { return fmt.Sprint("customer ", i) })))
	sales := pipeline.From(pipeline.Slice(lo.Range(4 * rows)))
	reused := func() stage.Mapper[int64, int, int64, []int] {
		sale := make([]int, 1)
		return stage.MapFunc(func(c *stage.Context[int64, []int], _ int64, n int) error {
			sale[0] = n
			return c.Emit(int64(n%rows), sale)
		})()
	}
	byID := pipeline.AddMapper(names, stage.NewIdentityMapper)
	joined := pipeline.Join(pipeline.AddMapper(sales, reused), byID,
		func(c *stage.Context[int, string], _ int64, sale []int, name string) error {
			return c.Emit(sale[0], name)
		})
	got := lo.Must(job.Collect(t.Context(), joined))
	Equal(t, len(got), 4*rows)
	for i, pair := range got {
		if pair.Key != i || pair.Value != fmt.Sprint("customer ", i%rows) {
			t.Fatalf("row %d is %v", i, pair)
		}
	}
}
