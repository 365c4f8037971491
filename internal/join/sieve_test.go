package join

import (
	"reflect"
	"slices"
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
)

// sift returns the keys that pass a filter of the key 0 alone, in batches of a size.
func sift(keys []int64, size int) (kept []int64) {
	encoding := lo.Must(codec.NewKey(lo.Must(schema.NewShape(reflect.TypeFor[int64](), nil, "key")), nil))
	v, s := &sieve{Filter: &Filter{Words: []uint64{1}, IsExact: true}}, new(scratch)
	for keys := range slices.Chunk(keys, size) {
		for _, row := range v.keep(encoding, batch.VectorOf(keys), batch.Range(0, len(keys)), s) {
			kept = append(kept, keys[row])
		}
	}
	return kept
}

func TestAFilterRestsWhileItDropsLittleHoweverBatchesAreCut(t *testing.T) {
	strangers := slices.Repeat([]int64{1}, periodRows)
	keys := slices.Concat(make([]int64, trialRows), strangers, strangers)
	want := keys[:periodRows]
	for _, size := range []int{1, 100, batch.Max} {
		if got := sift(keys, size); !slices.Equal(got, want) {
			t.Errorf("batches of %d keep %d rows, and not the first period's %d", size, len(got), len(want))
		}
	}
}
