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
	"github.com/mr2/mr2/internal/exec/operator"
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
		var receive receiver[T]
		t := reflect.TypeFor[T]()
		switch {
		case t == pairs.Value && (pairs.Key.Size() == 0 || pairs.KeyIsPosition):
			receive = task.ValueConsumerOf[T]
		case isPairOf[T](pairs):
			receive = receivePairs[T]
		default:
			return task.Binding{}, fmt.Errorf("a slice of %s cannot hold pairs of (%s, %s)", t, pairs.Key, pairs.Value)
		}
		return task.Binding{Open: func(*task.Job) (task.Destination, error) {
			return &collector[T]{rows: rows, receive: receive, copier: operator.NewCopier[struct{}, T](), byTask: map[int][]T{}}, nil
		}}, nil
	}
	return Sink(opaque.Wrap(sink))
}

// receiver returns the consumer that makes a T of each pair, and calls add with it.
type receiver[T any] func(add func(row *T) error) task.Consumer

func receivePairs[T any](add func(row *T) error) task.Consumer {
	row := new(T)
	return any(row).(anyPair).receive(func() error { return add(row) })
}

type anyPair interface {
	// receive returns the consumer that sets the pair, and then calls done.
	receive(done func() error) task.Consumer
	types() (key, value reflect.Type)
}

func (p *Pair[K, V]) receive(done func() error) task.Consumer {
	return task.ConsumerOf(func(key *K, value *V) error {
		p.Key, p.Value = *key, *value
		return done()
	})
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
	rows    *[]T
	receive receiver[T]
	copier  operator.Copier[struct{}, T]

	mu     sync.Mutex
	byTask map[int][]T
}

func (c *collector[T]) NewWriter(step *task.Step) (task.Writer, error) {
	w, copier := new(collecting[T]), c.copier
	w.Consumer = c.receive(func(row *T) error {
		_, row = copier.Copy(&struct{}{}, row, &step.Task.Arena)
		w.rows = append(w.rows, *row)
		return nil
	})
	return w, nil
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
	task.Consumer
	rows []T
}

func (w *collecting[T]) Close() (task.Part, error) { return task.Part{Held: w.rows}, nil }
func (w *collecting[T]) Discard() error            { return nil }

func (c *collector[T]) Keep(index int, part task.Part) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byTask[index] = part.Held.([]T)
}
