// Package opkit holds what tests of operators share.
package opkit

import (
	"cmp"
	"slices"
	"testing"

	"github.com/samber/lo"

	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

// From starts a pipeline with rows.
func From[T any](rows []T) pipeline.Builder[int64, T] { return pipeline.From(pipeline.Slice(rows)) }

// Itself returns its argument.
func Itself[T any](value T) T { return value }

// MustRun runs a job that must succeed.
func MustRun(t testing.TB, p pipeline.Pipeline, options ...job.Option) *job.Result {
	t.Helper()
	result, err := job.Run(t.Context(), p, options...)
	OK(t, err)
	return result
}

// CollectValues returns the values of a job that must succeed.
func CollectValues[K, V any](t testing.TB, b pipeline.Builder[K, V], options ...job.Option) []V {
	t.Helper()
	pairs, err := job.Collect(t.Context(), b, options...)
	OK(t, err)
	return lo.Map(pairs, func(p pipeline.Pair[K, V], _ int) V { return p.Value })
}

// ErrorOf runs a job for its error.
func ErrorOf[K, V any](t testing.TB, b pipeline.Builder[K, V], options ...job.Option) error {
	return lo.T2(job.Collect(t.Context(), b, options...)).B
}

// StageNamed returns the figures of a stage.
func StageNamed(result *job.Result, name string) job.Stage {
	return lo.Must(lo.Find(result.Stages, func(s job.Stage) bool { return s.Name == name }))
}

// Generated is a source of n pairs.
func Generated[K, V any](n int, pair func(i int) (K, V)) pipeline.Builder[K, V] {
	const perTask = 100_000
	tasks := lo.Map(lo.RangeWithSteps(0, n, perTask), func(first, _ int) pipeline.Builder[int64, int] {
		return pipeline.From(pipeline.Slice([]int{first}))
	})
	return pipeline.AddMapper(pipeline.Union(tasks...), stage.MapFunc(func(c *stage.Context[K, V], _ int64, first int) (err error) {
		for i := first; i < min(n, first+perTask) && err == nil; i++ {
			err = c.Emit(pair(i))
		}
		return err
	}))
}

// Ones pairs each key with 1.
func Ones[K any](keys ...K) pipeline.Builder[K, int] {
	return Generated(len(keys), func(i int) (K, int) { return keys[i], 1 })
}

// ValuesOf drops the keys.
func ValuesOf[K, V any](pairs []pipeline.Pair[K, V]) []V {
	return lo.Map(pairs, func(p pipeline.Pair[K, V], _ int) V { return p.Value })
}

// NewMaxReducer emits each key with its largest value.
func NewMaxReducer[K any, V cmp.Ordered]() stage.Reducer[K, V, K, V] {
	return stage.ReduceFunc(func(c *stage.Context[K, V], key K, values *stage.Values[K, V]) error {
		return c.Emit(key, slices.Max(slices.Collect(values.All())))
	})()
}
