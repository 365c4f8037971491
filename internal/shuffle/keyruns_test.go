package shuffle_test

import (
	"math/rand/v2"
	"testing"

	"github.com/samber/lo"

	. "github.com/mr2/mr2/internal/testing/opkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
)

func TestRunsOfOneKeyAreCountedLikeAnyRows(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var keys []int32
	for len(keys) < 200_000 {
		key, longest := r.Int32N(60_000)-9, 1+len(keys)/20_000%2*6 // Stretches with runs and without take turns.
		keys = append(keys, lo.RepeatBy(1+r.IntN(longest), func(int) int32 { return key })...)
	}
	for _, budget := range []int64{4 << 20, 256 << 20} {
		got := map[int32]int{}
		for _, pair := range lo.Must(job.Collect(t.Context(), op.CountByKey(op.KeyBy(From(keys), Itself)), job.Memory(budget))) {
			got[pair.Key] += int(pair.Value)
		}
		Equal(t, got, lo.CountValues(keys))
	}
}
