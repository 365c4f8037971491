package pipeline

import (
	"errors"
	"reflect"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/lookup"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/stage"
)

// Lookup is a small table that a job loads once and all of its tasks share.
// It counts against the memory budget, of which it can take about a quarter.
// Declare it with [Pipeline.Using].
type Lookup[K comparable, T any] task.Handle

// NewLookup returns a lookup of a source's rows by key. Two rows with one key fail the job.
// Keys are equal as in a join, so one that has a NULL finds nothing.
func NewLookup[K comparable, T any](source Source[T], key func(row T) K) Lookup[K, T] {
	from := task.Typed[T](opaque.Open(source))
	if from == nil || key == nil {
		return Lookup[K, T](task.NewHandle(&task.Resource{Name: "lookup", Fault: errors.New("the source or the key function is missing")}))
	}
	resource := &task.Resource{Name: "lookup of " + from.Name, Source: from, Fault: from.Fault, Handle: reflect.TypeFor[Lookup[K, T]]()}
	resource.IsPinned = true
	if from.Rejects != nil {
		resource.Fault = errors.New("a lookup's source cannot have a reject output")
	}
	resource.Open = func(job *task.Job) (task.Loader, error) {
		rows, copier, arena := lookup.New[K, T](), operator.NewCopier[struct{}, T](), new(schema.Arena)
		add := func(row *T) error {
			_, row = copier.Copy(&struct{}{}, row, arena)
			k := key(*row)
			if mayKeep, err := job.Loan.Grow(rows.SizeOf(&k, row)); !mayKeep || err != nil {
				return err
			}
			return rows.Add(k, *row)
		}
		return task.Loader{Value: rows, Rows: task.ValueConsumerOf(add)}, nil
	}
	return Lookup[K, T](task.NewHandle(resource))
}

// Get returns the row with this key. Whatever the row refers to is shared with
// other tasks and must not be changed. An undeclared lookup fails the task.
func (l Lookup[K, T]) Get(c stage.Task, key K) (row T, found bool) {
	rows, err := task.Loaded[*lookup.Table[K, T]](operator.StepOf(c), task.ResourceOf(l))
	if err != nil { // It sticks to the task.
		return row, false
	}
	return rows.Get(key)
}
