package op

import (
	"fmt"
	"math/rand/v2"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

// Map replaces each row: (K, V) → (K, Out).
func Map[K, V, Out any](b pipeline.Builder[K, V], fn func(row V) Out) pipeline.Builder[K, Out] {
	return onRows[K, Out](plan.Map, "map", edgeOf(b), operator.Map[K](fn), fn)
}

// FlatMap replaces each row by any number: (K, V) → many (K, Out).
func FlatMap[K, V, Out any](b pipeline.Builder[K, V], fn func(row V) []Out) pipeline.Builder[K, Out] {
	return onRows[K, Out](plan.FlatMap, "flat map", edgeOf(b), operator.FlatMap[K](fn), fn)
}

// Filter keeps the rows for which keep is true.
func Filter[K, V any](b pipeline.Builder[K, V], keep func(row V) bool) pipeline.Builder[K, V] {
	return onRows[K, V](plan.Filter, "filter", edgeOf(b), operator.Filter[K](keep), keep)
}

// KeyBy gives each row another key: (K, V) → (NewK, V).
func KeyBy[K, V, NewK any](b pipeline.Builder[K, V], key func(row V) NewK) pipeline.Builder[NewK, V] {
	return onRows[NewK, V](plan.Rekey, "key by", edgeOf(b), operator.KeyBy[K](key), key)
}

// MapPairs makes a new key and row of both the old: (K, V) → (NewK, Out).
func MapPairs[K, V, NewK, Out any](b pipeline.Builder[K, V], fn func(key K, row V) (NewK, Out)) pipeline.Builder[NewK, Out] {
	return onRows[NewK, Out](plan.Rekey, "map pairs", edgeOf(b), operator.MapPairs(fn), fn)
}

// Keys makes rows of the keys: (K, V) → (None, K).
func Keys[K, V any](b pipeline.Builder[K, V]) pipeline.Builder[stage.None, K] {
	return onRows[stage.None, K](plan.DropKey, "keys", edgeOf(b), operator.Rearrange(func(*task.Step) func(*batch.Batch) {
		return func(b *batch.Batch) { b.Values = b.Keys }
	}))
}

// Values drops the keys: (K, V) → (None, V).
func Values[K, V any](b pipeline.Builder[K, V]) pipeline.Builder[stage.None, V] {
	return onRows[stage.None, V](plan.DropKey, "values", edgeOf(b), operator.Rearrange(func(*task.Step) func(*batch.Batch) {
		return func(*batch.Batch) {} // None has no bytes, so any key can stand for it.
	}))
}

// filterOfTask is a filter with state of its own in each task.
func filterOfTask[K, V any](newKeep func(step *task.Step) func(V) bool) operator.Factory {
	return func(step *task.Step, borrowed bool) operator.Operator {
		return operator.Filter[K](newKeep(step))(step, borrowed)
	}
}

// Sample keeps each row with a probability from 0 to 1. The same seed, plan and input give the same rows.
func Sample[K, V any](b pipeline.Builder[K, V], probability float64, seed uint64) pipeline.Builder[K, V] {
	sampled := onRows[K, V](plan.Filter, "sample", edgeOf(b), filterOfTask[K](func(step *task.Step) func(V) bool {
		random := rand.New(rand.NewPCG(seed, uint64(step.Index)))
		return func(V) bool { return random.Float64() < probability }
	}))
	if !(probability >= 0 && probability <= 1) {
		fault(opaque.Open(sampled).Node, fmt.Errorf("the probability %v is not between 0 and 1", probability))
	}
	return dependingOn(sampled, probability, seed)
}
