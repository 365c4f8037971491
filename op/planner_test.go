package op_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/sortorder"
	"github.com/mr2/mr2/stage"
)

func run(t testing.TB, p pipeline.Pipeline, options ...job.Option) *job.Result {
	t.Helper()
	result, err := job.Run(t.Context(), p, options...)
	OK(t, err)
	return result
}

func stageNamed(result *job.Result, name string) job.Stage {
	return lo.Must(lo.Find(result.Stages, func(s job.Stage) bool { return s.Name == name }))
}

func TestTheSmallerSideIsSharedWhicheverWayRound(t *testing.T) {
	many, few := from(lo.Range(5000)), from([]int{7, 8})
	for first, joined := range map[string]pipeline.Builder[int, op.Joined[int, int]]{
		"right": op.Join(many, few, itself, itself), "left": op.Join(few, many, itself, itself),
	} {
		result := run(t, joined.To(pipeline.Discard()))
		join := stageNamed(result, "join")
		Equal(t, []any{join.Join.Way, join.Join.First, join.Join.LeftRows + join.Join.RightRows, join.RecordsOut},
			[]any{"shared table", first, int64(2), int64(2)})
		Fails(t, errors.New(result.Plan), "a shared table of the "+first+" side: 2 rows")
	}
}

func TestAFilterOfKeysDropsRowsBeforeTheShuffle(t *testing.T) {
	join := stageNamed(run(t, op.Join(from(lo.Range(5000)), from(lo.Range(500)), itself, itself).To(pipeline.Discard()), Shrink(16)), "join")
	Equal(t, []any{join.Join.Way, join.Join.Dropped, join.Join.LeftRows, join.RecordsOut}, []any{"partitioned", int64(4500), int64(500), int64(500)})
}

func TestAHotKeyIsSharedAmongTasks(t *testing.T) {
	hot := op.Map(from(lo.Range(20_000)), func(i int) int { return lo.Ternary(i%5 == 0, i, 0) })
	result := run(t, op.LeftJoin(hot, from(lo.Range(2000)), itself, itself).To(pipeline.Discard()), Shrink(12))
	join := stageNamed(result, "left join")
	Equal(t, []any{join.Join.Way, join.RecordsOut, join.LargestPartition < 4000}, []any{"partitioned", int64(20_000), true})
}

func TestBothSidesOfAJoinMayBeFarLargerThanTheBudget(t *testing.T) {
	const budget, rows = 1 << 20, 20 << 10
	type padded struct {
		N   int
		Pad string
	}
	pad := strings.Repeat("x", 1<<10)
	side, number := op.Map(from(lo.Range(rows)), func(n int) padded { return padded{n, pad} }), func(p padded) int { return p.N }
	other := op.Map(from(lo.Range(rows)), func(n int) padded { return padded{rows - 1 - n, pad} })
	Equal(t, collect(t, op.CountByKey(op.Values(op.Join(side, other, number, number))), job.Memory(budget)), []int64{rows})
}

func TestALimitStopsTheReading(t *testing.T) {
	endless := pipeline.From(pipeline.Seq(func(yield func(int) bool) {
		for i := 0; yield(i); i++ {
		}
	}))
	var got []int
	run(t, op.Limit(op.Filter(endless, func(i int) bool { return i%1000 == 0 }), 3).To(pipeline.Into(&got)).SplitSize(6400))
	Equal(t, got, []int{0, 1000, 2000})
}

func TestASortBeforeALimitShufflesFewRows(t *testing.T) {
	var got []int
	scattered := op.Map(from(lo.Range(100_000)), func(i int) int { return i * 7919 % 100_000 })
	result := run(t, op.Limit(op.Sort(scattered, itself, sortorder.Desc("key")), 2).To(pipeline.Into(&got)))
	Equal(t, []any{got, stageNamed(result, "map").BytesOut < 2000}, []any{[]int{99_999, 99_998}, true})
}

func TestReducersFollowWhatReachesThem(t *testing.T) {
	tasks := func(keys int) int {
		counts := op.CountByKey(op.KeyBy(from(lo.Range(50_000)), func(i int) int { return i % keys }))
		return stageNamed(run(t, counts.To(pipeline.Discard()), Shrink(8)), "count by key").Tasks
	}
	Equal(t, []any{tasks(3), tasks(50_000) > 5}, []any{1, true})
}

func TestIndependentBranchesRunAtOnce(t *testing.T) {
	var both sync.WaitGroup
	both.Add(2)
	branch := func() pipeline.Pipeline {
		return op.Map(op.CountByKey(op.Values(from([]int{1}))), func(n int64) int64 {
			both.Done()
			both.Wait()
			return n
		}).To(pipeline.Discard())
	}
	Equal(t, run(t, pipeline.Together(branch(), branch()), job.Workers(2), job.TaskTimeout(10*time.Second)).Status, job.StatusSucceeded)
}

func TestEachRuleShowsInThePlan(t *testing.T) {
	rows := from([]row{{}})
	keyed, add := op.KeyBy(rows, keyOf), func(r row, n int64) int64 { return r.N + n }
	for want, p := range map[string]pipeline.Pipeline{
		`discard
distinct
  · by whole rows
slice → row
`: op.Distinct(rows).To(pipeline.Discard()),
		`discard
sort
  · the first 3 rows
slice → row
`: op.Limit(op.Sort(rows, nOf), 3).To(pipeline.Discard()),
		`discard
aggregate → int64 by string
  · Sum(value)
  · no shuffle: its input is grouped and sorted already
latest nOf
key by keyOf → row by string
slice → row
`: op.Aggregate(op.Latest(keyed, nOf), nOf, op.Sum("value")).To(pipeline.Discard()),
		`discard
with value → int64
├─ set aside
│  slice → row
└─ count by key → int64
   values
   slice, as above
`: op.WithValue(rows, op.CountByKey(op.Values(rows)), add).To(pipeline.Discard()),
		`discard
left join → row+*numbered by int64
├─ slice → row
└─ read a.csv → numbered
     · where ID > 1
`: op.LeftJoin(rows, pipeline.From(files.ReadCSV[numbered]("a.csv", files.Where("ID", ">", 1))), nOf, idOf).To(pipeline.Discard()),
	} {
		Equal(t, lo.Must(p.Explain()), want)
	}
}

func TestJobsWithLookupsWaitForEachOther(t *testing.T) {
	pool, rows := lo.Must(job.NewPool(job.Memory(16<<20))), lo.Range(30_000)
	var jobs errgroup.Group
	for range 15 {
		side := pipeline.NewLookup(pipeline.Slice(rows), itself)
		jobs.Go(func() error {
			return lo.T2(job.Run(t.Context(), from([]int{1}).To(pipeline.Discard()).Using(side), job.InPool(pool))).B
		})
		jobs.Go(func() error {
			return errorOf(t, op.Lookup(from([]int{1}), from(rows), func(int, map[int64]int) (int, bool) { return 0, true }), job.InPool(pool))
		})
	}
	OK(t, jobs.Wait())
}

func TestTheBudgetThatIsAdvisedForASideIsEnough(t *testing.T) {
	rows := lo.Range(300_000)
	for _, p := range []pipeline.Pipeline{
		op.Lookup(from([]int{1}), from(rows), func(int, map[int64]int) (int, bool) { return 0, true }).To(pipeline.Discard()),
		from([]int{1}).To(pipeline.Discard()).Using(pipeline.NewLookup(pipeline.Slice(rows), itself)),
	} {
		_, err := job.Run(t.Context(), p, job.Memory(4<<20))
		Equal(t, errors.Is(err, job.ErrBudget), true)
		var budget int64
		lo.Must(fmt.Sscan(lo.T3(strings.Cut(err.Error(), "needs a budget of ")).B, &budget))
		run(t, p, job.Memory(budget<<20))
	}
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
	joined := pipeline.Join(pipeline.AddMapper(sales, reused), byID, func(c *stage.Context[int, string], _ int64, sale []int, name string) error {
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
