package join_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"

	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/opkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
)

// joinsInParts checks a join whose table is built by several workers against a map.
func joinsInParts[V any](t *testing.T, probed, built []int64, value func(i int) V, options ...job.Option) {
	type row = pipeline.Pair[int64, V]
	rows := lo.Map(built, func(key int64, i int) row { return row{Key: key, Value: value(i)} })
	byKey := lo.GroupBy(rows, func(r row) int64 { return r.Key })
	var got []op.Joined[int64, row]
	joined := op.Join(From(probed), From(rows), Itself, func(r row) int64 { return r.Key })
	MustRun(t, op.Values(joined).To(pipeline.Into(&got)).SplitSize(10<<10), append(options, Shrink(9))...)
	want := lo.FlatMap(probed, func(key int64, _ int) []row { return byKey[key] })
	Equal(t, AsJSON(lo.Map(got, func(j op.Joined[int64, row], _ int) row { return j.Right })), AsJSON(want))
}

func TestATableIsTheSameHoweverManyWorkersBuildIt(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	pick := func(choices ...int) int { return choices[random.IntN(len(choices))] }
	for i := range 30 {
		least, step := []int64{0, -1000, math.MinInt64, math.MaxInt64 - 1<<40}[i%4], int64(pick(1, 3, 70, 1<<20))
		probed := lo.Times(3000, func(int) int64 { return least + step*random.Int64N(1500) + int64(pick(0, 0, 1)) })
		built := lo.Times(1000, func(i int) int64 { return least + step*int64(i) })
		if pick(0, 0, 1) == 1 {
			built = slices.Concat(built, built[:100])
		}
		if pick(0, 1) == 1 {
			random.Shuffle(len(built), func(i, j int) { built[i], built[j] = built[j], built[i] })
		}
		options := []job.Option{job.Workers(pick(2, 3, 9)), ForceSpills(i%3 == 0)}
		joinsInParts(t, probed, built, func(i int) int { return i }, options...)
		joinsInParts(t, probed, built, func(i int) string { return strings.Repeat("x", i%3) }, options...)
		joinsInParts(t, probed, built, func(i int) string { return strings.Repeat("x", 1+i%50*(i%2)) }, options...)
	}
}
