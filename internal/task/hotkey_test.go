package task

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestATallyFindsAHotKeysShareAcrossTasks(t *testing.T) {
	for _, share := range []float64{0, 0.4, 0.8, 1} {
		r, total := rand.New(rand.NewPCG(1, 2)), Figures{}
		for range 3 {
			step := new(Step)
			tally := NewKeyTally(step)
			for i := range 200_000 {
				key := []byte("hot")
				if r.Float64() >= share {
					key = strconv.AppendInt(nil, int64(i), 10)
				}
				tally.Wait--
				if tally.Wait < 0 {
					tally.Add(key, key)
				}
			}
			total.Add(step.Figures)
		}
		hot := total.Hot
		if got := float64(hot.Rows) / float64(hot.Of); math.Abs(got-share) > 0.04 || hot.Of < 598_000 ||
			(hot.Encoded == "hot") != (share > 0) {
			t.Errorf("for a share of %v it found %+v", share, hot)
		}
	}
}
