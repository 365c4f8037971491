package window_test

import (
	"testing"

	"github.com/samber/lo"

	. "github.com/mr2/mr2/internal/testing/opkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/sortorder"
)

func TestAWindowMayBeFarLargerThanMemory(t *testing.T) {
	type sums struct{ All, Half, Next int64 }
	const n = 300_000
	windows := op.Window(op.Values(From(lo.Range(n))), Itself, func(i int) sums { return sums{1, 1, int64(i)} },
		op.OrderBy(sortorder.Desc("key")),
		op.OverRows(op.Unbounded, op.Unbounded, op.Sum("All")), op.OverRows(n/2, 0, op.Sum("Half")), op.Lead(1, "Next"))
	got := CollectValues(t, windows, job.Memory(2<<20))
	Equal(t, []sums{got[0], got[n-1]}, []sums{{n, 1, n - 2}, {n, n/2 + 1, 0}})
}
