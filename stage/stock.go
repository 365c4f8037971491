package stage

import (
	"cmp"

	"golang.org/x/exp/constraints"
)

// Number is a type that [Sum] can add.
type Number interface {
	constraints.Integer | constraints.Float
}

// Sum is the merge function that adds. Integers wrap around as they do in Go.
func Sum[V Number](a, b V) V { return a + b }

// Min is the merge function that keeps the smaller value.
func Min[V cmp.Ordered](a, b V) V { return min(a, b) }

// Max is the merge function that keeps the larger value.
func Max[V cmp.Ordered](a, b V) V { return max(a, b) }

// NewIdentityMapper emits each pair as it is.
func NewIdentityMapper[K, V any]() Mapper[K, V, K, V] {
	return mapFunc[K, V, K, V]((*Context[K, V]).Emit)
}

// NewValuesMapper drops the key, such as a source's position, and emits the value.
func NewValuesMapper[K, V any]() Mapper[K, V, None, V] {
	return mapFunc[K, V, None, V](func(c *Context[None, V], _ K, value V) error { return c.Emit(None{}, value) })
}

// NewIdentityReducer emits each value with its own key, so it sorts.
func NewIdentityReducer[K, V any]() Reducer[K, V, K, V] { return identityReducer[K, V]{} }

type identityReducer[K, V any] struct{}

func (identityReducer[K, V]) Reduce(c *Context[K, V], key K, values *Values[K, V]) error {
	first := true
	for value := range values.All() {
		if !first {
			key = values.Key()
		}
		first = false
		if err := c.Emit(key, value); err != nil {
			return err
		}
	}
	return nil
}

// NewSumReducer emits each group's key with the sum of its values.
func NewSumReducer[K any, V Number]() Reducer[K, V, K, V] { return foldReducer[K, V](Sum[V]) }

// NewMinReducer emits each group's key with its smallest value.
func NewMinReducer[K any, V cmp.Ordered]() Reducer[K, V, K, V] { return foldReducer[K, V](Min[V]) }

// NewMaxReducer emits each group's key with its largest value.
func NewMaxReducer[K any, V cmp.Ordered]() Reducer[K, V, K, V] { return foldReducer[K, V](Max[V]) }

type foldReducer[K, V any] func(a, b V) V

func (merge foldReducer[K, V]) Reduce(c *Context[K, V], key K, values *Values[K, V]) error {
	var total V
	first := true
	for value := range values.All() {
		if !first {
			value = merge(total, value)
		}
		total, first = value, false
	}
	return c.Emit(key, total)
}

// NewCountReducer emits each group's key with the number of its values. After a
// combiner that is the number of combined values, so count by summing ones there.
func NewCountReducer[K, V any]() Reducer[K, V, K, int64] {
	return reduceFunc[K, V, K, int64](func(c *Context[K, int64], key K, values *Values[K, V]) error {
		var count int64
		for range values.All() {
			count++
		}
		return c.Emit(key, count)
	})
}
