package stage

import (
	"cmp"
	"reflect"

	"golang.org/x/exp/constraints"

	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/task"
)

// Number is a type that [Sum] can add.
type Number interface {
	constraints.Integer | constraints.Float
}

// Sum is the merge function that adds. An integer that overflows fails the job.
// When it is given to Combine, only a key's total counts, and not a sum on the way there.
func Sum[V Number](a, b V) V {
	if carry := add(&a, b); carry != 0 {
		panic(task.Plain{Err: codec.SumOverflow("value", reflect.TypeFor[V]())})
	}
	return a
}

// add returns 1 or -1 if an integer has wrapped around.
func add[V Number](total *V, n V) (carry int) {
	before := *total
	*total += n
	isFloat := V(1)/2 != 0
	switch {
	case isFloat || (*total < before) == (n < 0):
		return 0
	case n < 0:
		return -1
	}
	return 1
}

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

// NewSumReducer emits each group's key with the sum of its values. A total that overflows fails the job.
func NewSumReducer[K any, V Number]() Reducer[K, V, K, V] { return sumReducer[K, V]{} }

type sumReducer[K any, V Number] struct{}

func (sumReducer[K, V]) Reduce(c *Context[K, V], key K, values *Values[K, V]) error {
	var total V
	carry := 0
	for value := range values.All() {
		before := total
		carry += add(&total, value)
		if carry == 0 || !operator.StepOf(c).IsCombiner {
			continue
		}
		// A combiner sees only a part, and later values may bring the sum within range.
		if err := c.Emit(key, before); err != nil {
			return err
		}
		total, carry = value, 0
	}
	if carry != 0 {
		return codec.SumOverflow("value", reflect.TypeFor[V]())
	}
	return c.Emit(key, total)
}
