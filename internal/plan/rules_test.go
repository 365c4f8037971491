package plan_test

import (
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/opkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/sortorder"
)

type numbered struct{ ID int64 }

func idOf(n numbered) int64 { return n.ID }

func TestALimitStopsTheReading(t *testing.T) {
	endless := pipeline.From(pipeline.Seq(func(yield func(int) bool) {
		for i := 0; yield(i); i++ {
		}
	}))
	var got []int
	MustRun(t, op.Limit(op.Filter(endless, func(i int) bool { return i%1000 == 0 }), 3).To(pipeline.Into(&got)).SplitSize(6400))
	Equal(t, got, []int{0, 1000, 2000})
}

func TestASortBeforeALimitShufflesFewRows(t *testing.T) {
	var got []int
	scattered := op.Map(From(lo.Range(100_000)), func(i int) int { return i * 7919 % 100_000 })
	result := MustRun(t, op.Limit(op.Sort(scattered, Itself, sortorder.Desc("key")), 2).To(pipeline.Into(&got)))
	Equal(t, []any{got, StageNamed(result, "map").BytesOut < 2000}, []any{[]int{99_999, 99_998}, true})
}

func TestReducersFollowWhatReachesThem(t *testing.T) {
	tasks := func(keys int) int {
		counts := op.CountByKey(op.KeyBy(From(lo.Range(50_000)), func(i int) int { return i % keys }))
		return StageNamed(MustRun(t, counts.To(pipeline.Discard()), Shrink(8)), "count by key").Tasks
	}
	Equal(t, []any{tasks(3), tasks(50_000) > 5}, []any{1, true})
}

func TestATotalOrdersRangesGrowWithTheRootOfItsSize(t *testing.T) {
	tasks := func(rows int) int {
		sorted := op.Sort(From(lo.Range(rows)), Itself).Named("sort")
		return StageNamed(MustRun(t, sorted.To(pipeline.Discard()), Shrink(16)), "sort").Tasks
	}
	if few, many := tasks(5000), tasks(20_000); few <= 64 || many < few*19/10 || many > few*21/10 {
		t.Errorf("%d ranges, and %d for four times the rows", few, many)
	}
}

func TestIndependentBranchesRunAtOnce(t *testing.T) {
	var both sync.WaitGroup
	both.Add(2)
	branch := func() pipeline.Pipeline {
		return op.Map(op.CountByKey(op.Values(From([]int{1}))), func(n int64) int64 {
			both.Done()
			both.Wait()
			return n
		}).To(pipeline.Discard())
	}
	Equal(t, MustRun(t, pipeline.Together(branch(), branch()), job.Workers(2), job.TaskTimeout(10*time.Second)).Status, job.StatusSucceeded)
}

func TestEachRuleShowsInThePlan(t *testing.T) {
	rows := From([]Sample{{}})
	keyed, add := op.KeyBy(rows, KeyOf), func(r Sample, n int64) int64 { return r.N + n }
	for want, p := range map[string]pipeline.Pipeline{
		`discard
distinct
  · by whole rows
slice → Sample
`: op.Distinct(rows).To(pipeline.Discard()),
		`discard
sort
  · the first 3 rows
slice → Sample
`: op.Limit(op.Sort(rows, NOf), 3).To(pipeline.Discard()),
		`discard
aggregate → int64 by string
  · Sum(value)
  · no shuffle: its input is grouped and sorted already
latest NOf
key by KeyOf → Sample by string
slice → Sample
`: op.Aggregate(op.Latest(keyed, NOf), NOf, op.Sum("value")).To(pipeline.Discard()),
		`discard
with value → int64
├─ set aside
│  slice → Sample
└─ count by key → int64
   values
   slice, as above
`: op.WithValue(rows, op.CountByKey(op.Values(rows)), add).To(pipeline.Discard()),
		`discard
left join → Sample+*numbered by int64
├─ slice → Sample
└─ read a.csv → numbered
     · where ID > 1
`: op.LeftJoin(rows, pipeline.From(files.ReadCSV[numbered]("a.csv", files.Where("ID", ">", 1))), NOf, idOf).To(pipeline.Discard()),
	} {
		Equal(t, lo.Must(p.Explain()), want)
	}
}
