package op

import (
	"fmt"
	"iter"
	"math/rand/v2"

	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

// Map replaces each row: (K, V) → (K, Out).
func Map[K, V, Out any](b pipeline.Builder[K, V], fn func(row V) Out) pipeline.Builder[K, Out] {
	return keepingKey(eachRow(b, "map", fn, func(_ *K, out *Out) func(*K, *V) (schema.Ref, schema.Ref, bool) {
		return func(key *K, row *V) (schema.Ref, schema.Ref, bool) {
			*out = fn(*row)
			return schema.RefOf(key), schema.RefOf(out), true
		}
	}))
}

// FlatMap replaces each row by any number: (K, V) → many (K, Out).
func FlatMap[K, V, Out any](b pipeline.Builder[K, V], fn func(row V) []Out) pipeline.Builder[K, Out] {
	return keepingKey(mapper(b, "flat map", fn, func(c *stage.Context[K, Out], key K, row V) error {
		for _, out := range fn(row) {
			if err := c.Emit(key, out); err != nil {
				return err
			}
		}
		return nil
	}))
}

// Filter keeps the rows for which keep is true.
func Filter[K, V any](b pipeline.Builder[K, V], keep func(row V) bool) pipeline.Builder[K, V] {
	return keepingKey(eachRow(b, "filter", keep, func(_ *K, _ *V) func(*K, *V) (schema.Ref, schema.Ref, bool) {
		return func(key *K, row *V) (schema.Ref, schema.Ref, bool) {
			return schema.RefOf(key), schema.RefOf(row), keep(*row)
		}
	}))
}

// KeyBy gives each row another key: (K, V) → (NewK, V).
func KeyBy[K, V, NewK any](b pipeline.Builder[K, V], key func(row V) NewK) pipeline.Builder[NewK, V] {
	return eachRow(b, "key by", key, func(newKey *NewK, _ *V) func(*K, *V) (schema.Ref, schema.Ref, bool) {
		return func(_ *K, row *V) (schema.Ref, schema.Ref, bool) {
			*newKey = key(*row)
			return schema.RefOf(newKey), schema.RefOf(row), true
		}
	})
}

// MapPairs makes a new key and row of both the old: (K, V) → (NewK, Out).
func MapPairs[K, V, NewK, Out any](b pipeline.Builder[K, V], fn func(key K, row V) (NewK, Out)) pipeline.Builder[NewK, Out] {
	return eachRow(b, "map pairs", fn, func(newKey *NewK, out *Out) func(*K, *V) (schema.Ref, schema.Ref, bool) {
		return func(key *K, row *V) (schema.Ref, schema.Ref, bool) {
			*newKey, *out = fn(*key, *row)
			return schema.RefOf(newKey), schema.RefOf(out), true
		}
	})
}

// Keys makes rows of the keys: (K, V) → (None, K).
func Keys[K, V any](b pipeline.Builder[K, V]) pipeline.Builder[stage.None, K] {
	return mapper(b, "keys", nil, func(c *stage.Context[stage.None, K], key K, _ V) error { return c.Emit(stage.None{}, key) })
}

// Values drops the keys: (K, V) → (None, V).
func Values[K, V any](b pipeline.Builder[K, V]) pipeline.Builder[stage.None, V] {
	return named(pipeline.AddMapper(b, stage.NewValuesMapper), "values")
}

// Limit keeps the first n rows in input order, without their keys. All of the input is still read.
func Limit[K, V any](b pipeline.Builder[K, V], n int) pipeline.Builder[stage.None, V] {
	firsts := perTask(b, "limit each task", func() func(*stage.Context[stage.None, V], K, V) error {
		seen := 0
		return func(c *stage.Context[stage.None, V], _ K, row V) error {
			if seen++; seen > n {
				return nil
			}
			return c.Emit(stage.None{}, row)
		}
	})
	return fault(named(dependingOn(firsts, n).Reducers(1).AddReducer(stage.ReduceFunc(func(c *stage.Context[stage.None, V], key stage.None, rows *stage.Values[stage.None, V]) error {
		return emitFirst(c, key, rows.All(), n)
	})), "limit"), checkCount(n))
}

func checkCount(n int) error {
	if n < 0 {
		return fmt.Errorf("%d is a negative number of rows", n)
	}
	return nil
}

func emitFirst[K, V any](c *stage.Context[K, V], key K, rows iter.Seq[V], n int) error {
	for row := range rows {
		if n--; n < 0 {
			break
		} else if err := c.Emit(key, row); err != nil {
			return err
		}
	}
	return nil
}

// Sample keeps each row with a probability from 0 to 1. The same seed, plan and input give the same rows.
func Sample[K, V any](b pipeline.Builder[K, V], probability float64, seed uint64) pipeline.Builder[K, V] {
	sampled := keepingKey(perTask(b, "sample", func() func(*stage.Context[K, V], K, V) error {
		var random *rand.Rand
		return func(c *stage.Context[K, V], key K, row V) error {
			if random == nil {
				random = rand.New(rand.NewPCG(seed, uint64(c.TaskIndex())))
			}
			if random.Float64() >= probability {
				return nil
			}
			return c.Emit(key, row)
		}
	}))
	if !(probability >= 0 && probability <= 1) {
		fault(sampled, fmt.Errorf("the probability %v is not between 0 and 1", probability))
	}
	return dependingOn(sampled, probability, seed)
}
