package aggregate_test

import (
	"fmt"
	"testing"

	"github.com/samber/lo"

	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/opkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
)

func TestSortedFieldsOfAGroupThatSpillsPassOverNull(t *testing.T) {
	type pair struct{ Half, Third int }
	type result struct {
		Median, Commonest *string
		Pairs             int64
	}
	name := func(i int) *string { return lo.Ternary(i%2 == 1, nil, new(fmt.Sprintf("%05d", min(i, 39_990)))) }
	pairOf := func(i int) *pair { return lo.Ternary(i < 10, nil, &pair{i / 2, i / 3}) }
	rows := op.KeyBy(From(lo.Range(40_001)), func(i int) bool { return i == 1 })
	results := op.Aggregate(rows, func(i int) result { return result{Median: name(i), Commonest: name(i)} },
		op.Quantile("Median", 0.5), op.Commonest("Commonest"), op.DistinctCount("Pairs", pairOf))
	pairs := len(lo.UniqBy(lo.RangeFrom(10, 39_991), func(i int) pair { return *pairOf(i) }))
	for _, spills := range []bool{false, true} {
		Equal(t, CollectValues(t, results, ForceSpills(spills)), []result{{new("20000"), new("39990"), int64(pairs)}, {}})
	}
}

func TestSeveralTasksShareTheDistinctCountOfAllRows(t *testing.T) {
	var got []int64
	count := op.Aggregate(op.Values(From(lo.Range(30_000))), func(int) int64 { return 7 },
		op.DistinctCount("value", func(i int) int { return i % 9000 }))
	result := MustRun(t, count.To(pipeline.Into(&got)), Shrink(10))
	Equal(t, got, []int64{9000})
	Equal(t, StageNamed(result, "sorted value").Tasks > 1, true)
}

func TestAKeyWhoseFieldsAreAllLeftOutMakesOneGroup(t *testing.T) {
	type ignored struct {
		N int `mr2:"-"`
	}
	rows := op.KeyBy(From([]int{1, 2, 2}), func(n int) ignored { return ignored{n} })
	counts := op.Aggregate(rows, func(int) int64 { return 0 }, op.DistinctCount("value", Itself[int]))
	Equal(t, CollectValues(t, counts), []int64{2})
}
