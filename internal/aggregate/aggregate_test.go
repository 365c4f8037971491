package aggregate_test

import (
	"math"
	"testing"

	"github.com/mr2/mr2/internal/aggregate"
	"github.com/mr2/mr2/internal/schema"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestEachTaskHasAnInputOfItsOwn(t *testing.T) {
	input := aggregate.InputOf(func(row string) int { return len(row) })
	first, second := input.New()(schema.RefOf(new("a"))), input.New()(schema.RefOf(new("bc")))
	Equal(t, []int{*schema.At[int](first), *schema.At[int](second)}, []int{1, 2})
}

func TestAQuantileLiesBetweenZeroAndOne(t *testing.T) {
	for q, valid := range map[float64]bool{0: true, 1: true, -0.1: false, 1.1: false, math.NaN(): false} {
		Equal(t, aggregate.CheckQuantile(q) == nil, valid)
	}
}
