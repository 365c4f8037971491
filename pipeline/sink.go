package pipeline

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/task"
)

// Sink is an immutable description of an output. Whether it can hold a builder's
// pairs is checked with the plan. Packages files and table have sinks, as do
// [Into], [Discard] and [NewSink].
type Sink opaque.Box[*task.Sink]

// Transaction is one run's use of a sink of your own.
//
// When every task has succeeded, the job prepares all such sinks, commits its
// files and tables, and then commits the sinks in order. So Prepare should do
// whatever can fail. A transaction that was not committed is aborted.
type Transaction[K, V any] interface {
	// NewWriter is called by each task, at the same time. Tasks have distinct
	// numbers, which follow the order of their rows.
	NewWriter(ctx context.Context, task int) (Writer[K, V], error)
	Prepare(ctx context.Context) error
	Commit(ctx context.Context) error
	Abort(ctx context.Context) error
}

// Writer takes one task's pairs, which it may keep.
type Writer[K, V any] interface {
	Write(key K, value V) error
	// Close is always called, also when the task has failed.
	Close() error
}

// NewSink returns a sink of your own, such as a database table. Each run calls
// begin once, before any task starts. The key of a labelled output is [stage.None].
func NewSink[K, V any](name string, begin func(ctx context.Context) (Transaction[K, V], error)) Sink {
	sink := &task.Sink{Name: name, OneShot: true}
	if begin == nil {
		sink.Fault = errors.New("the sink's function is nil")
	}
	sink.Bind = func(pairs task.Pairs) (task.Binding, error) {
		key, value := reflect.TypeFor[K](), reflect.TypeFor[V]()
		if pairs.Value != value || !pairs.HasKey(key) {
			return task.Binding{}, fmt.Errorf("the sink takes (%s, %s), but is given (%s, %s)", key, value, pairs.Key, pairs.Value)
		}
		return task.Binding{Open: func(job *task.Job) (task.Destination, error) {
			transaction, err := begin(job.Context)
			return &userDestination[K, V]{transaction, operator.NewCopier[K, V]()}, err
		}}, nil
	}
	return Sink(opaque.Wrap(sink))
}

// Replayable promises that when a [NewSink] is asked for a writer with a task
// number that it has seen, it drops the rows of the earlier writer. A job with
// retries needs that. Every other sink is replayable already.
func (s Sink) Replayable() Sink {
	if opaque.Open(s) == nil {
		return s
	}
	sink := *opaque.Open(s)
	sink.OneShot = false
	return Sink(opaque.Wrap(&sink))
}

type userDestination[K, V any] struct {
	Transaction[K, V]
	copier operator.Copier[K, V]
}

func (d *userDestination[K, V]) NewWriter(step *task.Step) (task.Writer, error) {
	writer, err := d.Transaction.NewWriter(step.Task.Context, step.Index)
	copier := d.copier
	write := func(key *K, value *V) error {
		key, value = copier.Copy(key, value, &step.Task.Arena)
		return writer.Write(*key, *value)
	}
	return &userWriter[K, V]{Consumer: task.ConsumerOf(write), writer: writer}, err
}

// Keep has nothing to do, since the transaction has the rows already.
func (d *userDestination[K, V]) Keep(int, task.Part) {}

type userWriter[K, V any] struct {
	task.Consumer
	writer Writer[K, V]
	closed bool
}

func (w *userWriter[K, V]) Close() (task.Part, error) {
	w.closed = true
	return task.Part{}, w.writer.Close()
}

func (w *userWriter[K, V]) Discard() error {
	if !w.closed {
		_ = w.writer.Close() // The task has failed with an error of its own.
	}
	return nil
}

// Discard drops the pairs, for a chain that writes only labelled outputs or counters.
func Discard() Sink { return Sink(opaque.Wrap(task.Ignoring("discard", nil))) }
