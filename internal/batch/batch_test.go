package batch_test

import (
	"testing"

	"github.com/mr2/mr2/internal/batch"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestAWindowNumbersItsRowsFromZero(t *testing.T) {
	values := []int{0, 10, 20, 30, 40, 50}
	whole := batch.Batch{Keys: batch.VectorOf(values), Values: batch.VectorOf(values), Places: []int64{0, 1, 2, 3, 4, 5}}
	var w batch.Window
	rest := w.Cut(&whole, batch.Without(nil, batch.Range(1, 6), []int32{2}), 3)
	Equal(t, []any{w.Rows, *batch.At[int](w.Values, 2), w.Places[2], rest}, []any{[]int32{0, 2}, 30, int64(3), []int32{4, 5}})
}
