package pipeline

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/stage"
)

// Lookup is a small table that a job loads once and all of its tasks share.
// It counts against the memory budget, of which it can take about a quarter.
// Declare it with [Pipeline.Using].
type Lookup[K comparable, T any] task.Handle

// holdStep is how much of the budget a lookup takes at a time.
const holdStep = 32 << 10

// NewLookup returns a lookup of a source's rows by key. Two rows with one key fail the job.
func NewLookup[K comparable, T any](source Source[T], key func(row T) K) Lookup[K, T] {
	from := task.Typed[T](opaque.Open(source))
	if from == nil || key == nil {
		return Lookup[K, T](task.NewHandle(&task.Resource{Name: "lookup", Fault: errors.New("the source or the key function is missing")}))
	}
	resource := &task.Resource{Name: "lookup of " + from.Name, Source: from, Fault: from.Fault, Handle: reflect.TypeFor[Lookup[K, T]]()}
	if from.Rejects != nil {
		resource.Fault = errors.New("a lookup's source cannot have a reject output")
	}
	resource.Open = func(job *task.Job) (task.Loader, error) {
		rows, size, held := map[K]T{}, int64(0), int64(0)
		job.Defer(func() { job.Pool.Unpin(held) })
		measure, receiver, arena := codec.NewMeasure(reflect.TypeFor[T]()), newReceiver[struct{}, T](), new(schema.Arena)
		return task.Loader{Value: rows, Add: func(r schema.Ref) error {
			// A Go map takes up to twice the size of its entries.
			size += 2*int64(reflect.TypeFor[K]().Size()+reflect.TypeFor[T]().Size()) + int64(measure(r))
			for held < size {
				held += holdStep
				if err := job.Pool.Pin(holdStep); errors.Is(err, pool.ErrBudget) {
					return job.Pool.CannotHold("a lookup's first part", size)
				} else if err != nil {
					return err
				}
			}
			_, row := receiver.own(r, r, arena)
			k := key(row)
			if _, repeated := rows[k]; repeated {
				return fmt.Errorf("two rows have the key %v: use Join where keys repeat", k)
			}
			rows[k] = row
			return nil
		}}, nil
	}
	return Lookup[K, T](task.NewHandle(resource))
}

// Get returns the row with this key. Whatever the row refers to is shared with
// other tasks and must not be changed. An undeclared lookup fails the task.
func (l Lookup[K, T]) Get(c stage.Task, key K) (row T, found bool) {
	rows, _ := task.Loaded[map[K]T](operator.StepOf(c), task.ResourceOf(l)) // The error sticks to the task.
	row, found = rows[key]
	return row, found
}
