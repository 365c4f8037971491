package op_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/samber/lo"
	"pgregory.net/rapid"

	. "github.com/mr2/mr2/internal/testing/opkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

func TestMain(m *testing.M) { Main(m, "25") }

func keyless[V any](rows []V) []pipeline.Pair[stage.None, V] {
	return PairsBy(rows, func(V) stage.None { return stage.None{} })
}

func TestSidesAndChangesMatchTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows, others := DrawSamples(t, "rows"), DrawSamples(t, "others")
		in, counts := From(rows), lo.CountValuesBy(others, KeyOf)
		Agrees(t, "Lookup",
			op.Values(op.Lookup(in, op.CountByKey(op.KeyBy(From(others), KeyOf)), func(r Sample, side map[string]int64) (int64, bool) {
				return side[r.Key], side[r.Key] > 0
			})), true, keyless(lo.FilterMap(rows, func(r Sample, _ int) (int64, bool) { return int64(counts[r.Key]), counts[r.Key] > 0 })))
		Agrees(t, "WithValue", op.Values(op.WithValue(in, op.Aggregate(op.Values(in), NOf, op.Sum("value")),
			func(r Sample, sum int64) int64 { return sum - r.N })), true,
			keyless(lo.Map(rows, func(r Sample, _ int) int64 { return lo.SumBy(rows, NOf) - r.N })))

		model := lo.GroupBy(rows, KeyOf)
		for _, change := range SortedBy(others, ByN) {
			model[change.Key] = lo.Ternary(change.Tag == nil, nil, []Sample{change})
		}
		upserted := op.Upsert(in, From(others), KeyOf, NOf, func(change Sample) (Sample, bool) { return change, change.Tag != nil })
		Agrees(t, "Upsert", op.KeyBy(upserted, KeyOf), false, PairsBy(slices.Concat(slices.Collect(maps.Values(model))...), KeyOf))
	})
}
