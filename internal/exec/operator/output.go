package operator

import (
	"reflect"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
)

// Output is the batch of an operator that makes new keys, new values or both, each in the row of the pair that it came from.
type Output[K, V any] struct {
	keys   batch.Buffer[K]
	values batch.Buffer[V]
	out    batch.Batch
	window batch.Window
	// rows is how many are made at a time, up to capacity.
	rows, capacity           int
	measureKey, measureValue func(schema.Ref) int
}

// NewOutput returns one for a task.
func NewOutput[K, V any]() *Output[K, V] {
	return &Output[K, V]{rows: 1, capacity: batch.Capacity(reflect.TypeFor[K]().Size() + reflect.TypeFor[V]().Size())}
}

// NewKeys returns room for a key in each row of b.
func (o *Output[K, V]) NewKeys(b *batch.Batch) []K { return o.keys.Fit(b.Len()) }

// NewValues returns room for a value in each row of b.
func (o *Output[K, V]) NewValues(b *batch.Batch) []V { return o.values.Fit(b.Len()) }

// Like returns b with what is new in place of the old.
func (o *Output[K, V]) Like(b *batch.Batch) *batch.Batch {
	o.out = *b
	if o.keys.Values != nil {
		o.out.Keys = o.keys.Vector
	}
	if o.values.Values != nil {
		o.out.Values = o.values.Vector
	}
	return &o.out
}

// Paced gives process few rows at a time while what it makes of them is large, which only its results can tell.
func (o *Output[K, V]) Paced(process Process) Process {
	if schema.IsPointerFree(reflect.TypeFor[K]()) && schema.IsPointerFree(reflect.TypeFor[V]()) {
		o.rows = o.capacity
	}
	return func(b *batch.Batch) error {
		if b.Len() == 1 {
			return process(b)
		}
		if b.Len() <= o.rows {
			return o.measured(process, b)
		}
		for rest := b.Rows; len(rest) > 0; {
			rest = o.window.Cut(b, rest, o.rows)
			if err := o.measured(process, &o.window.Batch); err != nil {
				return err
			}
		}
		return nil
	}
}

// measured sets the pace by the last pair that process makes.
func (o *Output[K, V]) measured(process Process, b *batch.Batch) error {
	last, size := b.Len()-1, 1
	err := process(b)
	if o.measureKey == nil {
		o.measureKey, o.measureValue = codec.NewMeasure(reflect.TypeFor[K]()), codec.NewMeasure(reflect.TypeFor[V]())
	}
	if last < len(o.keys.Values) {
		size += o.measureKey(schema.RefOf(&o.keys.Values[last]))
	}
	if last < len(o.values.Values) {
		size += o.measureValue(schema.RefOf(&o.values.Values[last]))
	}
	rows := max(1, min(o.capacity, 4*o.rows, 8*batch.Bytes/size))
	if rows < o.rows {
		clear(o.keys.Values)
		clear(o.values.Values)
	}
	o.rows = rows
	return err
}
