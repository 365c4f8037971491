package operator_test

import (
	"testing"

	"github.com/samber/lo"
	"pgregory.net/rapid"

	. "github.com/mr2/mr2/internal/testing/opkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/sortorder"
	"github.com/mr2/mr2/stage"
)

func keyless[V any](rows []V) []pipeline.Pair[stage.None, V] {
	return PairsBy(rows, func(V) stage.None { return stage.None{} })
}

func TestOperatorsOnRowsMatchTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows, n := DrawSamples(t, "rows"), rapid.IntRange(0, 50).Draw(t, "n")
		in, positive, twice := From(rows), func(r Sample) bool { return r.N > 0 }, func(r Sample) []int64 {
			return []int64{r.ID, r.N}[:r.ID%3]
		}
		Agrees(t, "Map", op.Values(op.Map(in, NOf)), true, keyless(lo.Map(rows, func(r Sample, _ int) int64 { return r.N })))
		Agrees(t, "FlatMap", op.Values(op.FlatMap(in, twice)), true, keyless(lo.FlatMap(rows, func(r Sample, _ int) []int64 {
			return twice(r)
		})))
		Agrees(t, "Filter", op.KeyBy(op.Filter(in, positive), KeyOf), true, PairsBy(lo.Filter(rows, func(r Sample, _ int) bool {
			return positive(r)
		}), KeyOf))
		Agrees(t, "MapPairs", op.Keys(op.MapPairs(in, func(at int64, r Sample) (Sample, bool) {
			return rows[at], r.N > 0
		})), true, keyless(rows))
		Agrees(t, "Limit", op.Limit(in, n), true, keyless(lo.Subset(rows, 0, uint(n))))
		Agrees(t, "Sample of all", op.Values(op.Sample(in, 1, 7)), true, keyless(rows))
		Agrees(t, "Sample of none", op.Values(op.Sample(in, 0, 7)), true, nil)
		Agrees(t, "Sort", op.Sort(in, NOf), true, keyless(SortedBy(rows, ByN)))
		Agrees(t, "Sort down", op.Sort(in, func(r Sample) Sample { return r }, sortorder.Desc("N")), true,
			keyless(SortedBy(rows, ByNDescending)))
		Agrees(t, "TopN of all", op.TopN(op.Values(in), n, NOf), true, keyless(lo.Subset(SortedBy(rows, ByNDescending), 0, uint(n))))
	})
}

func TestMain(m *testing.M) { Main(m, "25") }
