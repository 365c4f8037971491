package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// Pair is a key and a value.
type Pair[K, V any] struct {
	Key   K
	Value V
}

// Into replaces *rows, when the job commits, with the rows in task order. T is
// the [Pair] of the builder's types or, where there is no key or only a source's
// position, the value's type. The rows are the caller's memory, outside the job's budget.
func Into[T any](rows *[]T) Sink {
	sink := &task.Sink{Name: "collected rows"}
	if rows == nil {
		sink.Fault = errors.New("the pointer to the slice is nil")
	}
	sink.Bind = func(pairs task.Pairs) (task.Binding, error) {
		var assign func(row *T, key, value schema.Ref)
		switch t := reflect.TypeFor[T](); {
		case t == pairs.Value && (pairs.Key.Size() == 0 || pairs.KeyIsPosition):
			assign = func(row *T, _, value schema.Ref) { *row = *schema.At[T](value) }
		case isPairOf[T](pairs):
			assign = func(row *T, key, value schema.Ref) { any(row).(anyPair).assign(key, value) }
		default:
			return task.Binding{}, fmt.Errorf("a slice of %s cannot hold pairs of (%s, %s)", t, pairs.Key, pairs.Value)
		}
		return task.Binding{Open: func(*task.Job) (task.Destination, error) {
			return &collector[T]{rows: rows, assign: assign, detach: schema.NewDetach(reflect.TypeFor[T]()), byTask: map[int][]T{}}, nil
		}}, nil
	}
	return Sink(opaque.Wrap(sink))
}

type anyPair interface {
	assign(key, value schema.Ref)
	types() (key, value reflect.Type)
}

func (p *Pair[K, V]) assign(key, value schema.Ref) {
	p.Key, p.Value = *schema.At[K](key), *schema.At[V](value)
}

func (*Pair[K, V]) types() (key, value reflect.Type) {
	return reflect.TypeFor[K](), reflect.TypeFor[V]()
}

func isPairOf[T any](pairs task.Pairs) bool {
	pair, ok := any(new(T)).(anyPair)
	if !ok {
		return false
	}
	key, value := pair.types()
	return key == pairs.Key && value == pairs.Value
}

type collector[T any] struct {
	rows   *[]T
	assign func(row *T, key, value schema.Ref)
	detach schema.Detach

	mu     sync.Mutex
	byTask map[int][]T
}

func (c *collector[T]) NewWriter(step *task.Step) (task.Writer, error) {
	return &collecting[T]{collector: c, step: step}, nil
}

func (c *collector[T]) Prepare(context.Context) error { return nil }
func (c *collector[T]) Abort(context.Context) error   { return nil }

func (c *collector[T]) Commit(context.Context) error {
	var parts [][]T
	for _, index := range slices.Sorted(maps.Keys(c.byTask)) {
		parts = append(parts, c.byTask[index])
	}
	*c.rows, c.byTask = slices.Concat(parts...), nil
	return nil
}

type collecting[T any] struct {
	collector *collector[T]
	step      *task.Step
	rows      []T
}

func (w *collecting[T]) Accept(key, value schema.Ref) error {
	w.rows = append(w.rows, *new(T))
	row := &w.rows[len(w.rows)-1]
	if w.collector.assign(row, key, value); w.collector.detach != nil {
		w.collector.detach(schema.RefOf(row), &w.step.Task.Arena)
	}
	return nil
}

func (w *collecting[T]) Close() (task.Part, error) { return task.Part{Held: w.rows}, nil }
func (w *collecting[T]) Discard() error            { return nil }

func (c *collector[T]) Keep(index int, part task.Part) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byTask[index] = part.Held.([]T)
}
