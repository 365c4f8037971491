package join_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/samber/lo"
	"pgregory.net/rapid"

	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/opkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
)

func TestNeighbouringKeysStayApartInTheTableOfAPartition(outer *testing.T) {
	rapid.Check(outer, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		least := rapid.SampledFrom([]int64{0, -500, math.MinInt64, math.MaxInt64 - 1<<20}).Draw(t, "least")
		step := rapid.SampledFrom([]int64{1, 3, 16, 1000}).Draw(t, "step")
		side := func(name string) []entry {
			return lo.Times(rapid.SampledFrom([]int{300, 1500}).Draw(t, name), func(i int) entry {
				return entry{least + step*random.Int64N(1000), fmt.Sprint(name, i)}
			})
		}
		lefts, rights := side("left"), side("right")
		if rapid.Bool().Draw(t, "unique") {
			rights = lo.UniqBy(rights, entry.key)
		}
		kind := joinKinds()[rapid.SampledFrom([]string{"inner", "left", "semi", "anti"}).Draw(t, "kind")]
		byKey := lo.GroupBy(rights, entry.key)
		want := lo.FlatMap(lefts, func(left entry, _ int) []entry { return kind.model(left, byKey[left.Key]) })
		got := CollectValues(outer, kind.run(From(lefts), From(rights)), Shrink(16))
		sorted := func(rows []entry) []string {
			return slices.Sorted(slices.Values(lo.Map(rows, func(e entry, _ int) string { return fmt.Sprint(e) })))
		}
		Equal(t, sorted(got), sorted(want))
	})
}

func TestNarrowKeysComeBackFromTheirPartitions(t *testing.T) {
	keys := lo.Times(3000, func(i int) int16 { return int16(i*7 - 10_000) })
	joined := op.FullJoin(From(keys[:2000]), From(keys[1000:]), Itself, Itself)
	var got []pipeline.Pair[int16, op.Joined[*int16, *int16]]
	Equal(t, StageNamed(MustRun(t, joined.To(pipeline.Into(&got)), Shrink(16)), "full join").Join.Way, "partitioned")
	gotKeys := lo.Map(got, func(p pipeline.Pair[int16, op.Joined[*int16, *int16]], _ int) int16 { return p.Key })
	Equal(t, slices.Sorted(slices.Values(gotKeys)), keys)
}
