package aggregate

import (
	"math/rand/v2"
	"testing"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/scalar"
)

func TestDecimalsAddedInPlaceSumAsTheirOwnAddDoes(t *testing.T) {
	r, rule := rand.New(rand.NewPCG(1, 2)), decimalRule()
	for range 2000 {
		var got, want decimalSum
		for range 8 {
			next := scalar.NewDecimal128(int64(r.Uint64())>>r.IntN(80), r.Uint64(), 2+r.IntN(9)/8)
			want.add(&next)
			rule.Add([]schema.Ref{schema.RefOf(&got)}, 0, batch.Vector{First: schema.RefOf(&next)}, batch.Range(0, 1))
			if got != want {
				t.Fatalf("after %v the sum is %v, not %v", next, got, want)
			}
		}
	}
}
