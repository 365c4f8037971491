package op_test

import (
	"errors"
	"math"
	"path/filepath"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/opkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
)

func TestMistakesNameTheirOperator(t *testing.T) {
	in := op.KeyBy(From([]Sample{{N: math.MaxInt64}, {N: 1}}), KeyOf)
	for want, p := range map[string]pipeline.Pipeline{
		"Tag has 0 accumulators": op.Aggregate(in, Itself, op.First("ID", "N", "Key")).To(pipeline.Discard()),
		`Sum("value")`:           op.Aggregate(in, KeyOf, op.Sum("value")).To(pipeline.Discard()),
		"overflows":              op.Aggregate(in, NOf, op.Sum("value")).To(pipeline.Discard()),
		"not between 0 and 1":    op.Aggregate(in, NOf, op.Quantile("value", 50)).To(pipeline.Discard()),
		"a function is nil":      op.Filter(in, nil).To(pipeline.Discard()),
		"negative":               op.Limit(in, -1).To(pipeline.Discard()),
		"use Join": op.Lookup(From([]int{1}), in, func(int, map[string]Sample) (int, bool) {
			return 0, true
		}).To(pipeline.Discard()),
	} {
		Fails(t, lo.T2(job.Run(t.Context(), p)).B, want)
	}
}

func TestASampleIsRepeatableAndOfAboutItsShare(t *testing.T) {
	sample := func(seed uint64) []pipeline.Pair[int64, int] {
		return lo.Must(job.Collect(t.Context(), op.Sample(From(lo.Range(10000)), 0.1, seed)))
	}
	Equal(t, sample(1), sample(1))
	Equal(t, []any{(len(sample(1)) + 100) / 200, AsJSON(sample(1)) == AsJSON(sample(2))}, []any{5, false})
}

func TestOneKeyMayOutgrowMemoryButASideMayNot(t *testing.T) {
	many := op.Map(From(lo.Range(4000)), func(int) string { return strings.Repeat("x", 1000) })
	pairs := op.FullJoin(From([]string{"a", "b"}), many, func(string) int { return 1 }, func(string) int { return 1 })
	counts, err := job.Collect(t.Context(), op.CountByKey(pairs), job.Memory(2<<20))
	OK(t, err)
	Equal(t, counts, []pipeline.Pair[int, int64]{{Key: 1, Value: 8000}})
	_, err = job.Collect(t.Context(), op.Lookup(From([]int{1}), many, func(int, map[int64]string) (int, bool) {
		return 0, true
	}), job.Memory(2<<20))
	Equal(t, errors.Is(err, job.ErrBudget), true)
}

func TestRepeatEndsWhenNothingChangesOrAtItsLimit(t *testing.T) {
	type number struct{ N int }
	dir := filepath.Join(t.TempDir(), "numbers")
	halve := func(round int) (*job.Result, error) {
		source := lo.Ternary(round == 0, pipeline.Slice([]number{{3}, {20}}), files.ReadTSV[number](dir))
		halves := op.Map(op.CountChanges(pipeline.From(source), func(n number) bool { return n.N > 0 }), func(n number) int {
			return n.N / 2
		})
		return job.Run(t.Context(), op.Values(halves).To(files.WriteTSV(dir, files.Overwrite())))
	}
	Equal(t, lo.Must(op.Repeat(10, halve)), 6)
	Equal(t, errors.Is(lo.T2(op.Repeat(5, halve)).B, op.ErrNotConverged), true)
}
