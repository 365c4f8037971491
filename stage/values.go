package stage

import (
	"iter"

	"github.com/mr2/mr2/internal/exec/operator"
)

// Values streams one group, which may be far larger than memory.
type Values[K, V any] operator.Values[K, V]

// All yields the values in sort order, and in input order where keys are equal.
// There is one pass: a second fails the task. Values left unread are skipped.
func (v *Values[K, V]) All() iter.Seq[V] {
	return func(yield func(V) bool) {
		values := (*operator.Values[K, V])(v)
		for ok := values.Begin(); ok; {
			var value V
			value, ok = values.Next()
			ok = ok && yield(value)
		}
	}
}

// Key returns the whole key of the value that [Values.All] yielded last. It
// differs from the group's first key when the grouping columns are only part of it.
func (v *Values[K, V]) Key() K { return (*operator.Values[K, V])(v).Key() }
