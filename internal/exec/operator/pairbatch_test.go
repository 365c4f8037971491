package operator_test

import (
	"runtime"
	"strings"
	"testing"

	"github.com/samber/lo"

	. "github.com/mr2/mr2/internal/testing/opkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
)

func distinctCount[T any](t *testing.T, rows int, of func(i int) T) []int64 {
	count := op.Aggregate(op.Values(From(lo.Range(rows))), func(int) int64 { return 0 }, op.DistinctCount("value", of))
	return CollectValues(t, count, job.Workers(1), job.Memory(32<<20))
}

func TestLargeInputsOfASortedFieldAreNotKeptForABatch(t *testing.T) {
	var first, later runtime.MemStats
	Equal(t, distinctCount(t, 500, func(i int) string {
		if i == 0 || i == 499 {
			runtime.GC()
			runtime.ReadMemStats(lo.Ternary(i == 0, &first, &later))
		}
		return strings.Repeat("x", 200<<10+i%2)
	}), []int64{2})
	if grown := int64(later.HeapAlloc) - int64(first.HeapAlloc); grown > 30<<20 {
		t.Errorf("the heap grew by %d bytes", grown)
	}
}

func TestTheInputOfASortedFieldMayBeReused(t *testing.T) {
	buffer := make([]byte, 1)
	Equal(t, distinctCount(t, 100, func(i int) []byte { return append(buffer[:0], byte(i)) }), []int64{100})
}
