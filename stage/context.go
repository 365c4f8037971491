package stage

import (
	"context"
	"sync/atomic"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/task"
)

// Context is a stage's link to its task. K and V are the types that it emits.
// It is for one goroutine at a time: if two emit at once, the task fails.
type Context[K, V any] operator.Context[K, V]

// Task is any [Context], for code that does not emit. Other types cannot implement it.
type Task interface {
	operator.Running
	Context() context.Context
	Counter(group, name string) Counter
	Setting(name string) string
	TaskIndex() int
	Input() Input
	Progress() error
}

// Emit passes a pair to what follows the stage. An error means that the task has
// failed or was cancelled, and the stage should return. Ignoring it hides nothing.
func (c *Context[K, V]) Emit(key K, value V) error {
	return (*operator.Context[K, V])(c).Emit(key, value)
}

// NewKey returns a key to fill in: a record of NULLs in the stage's key schema,
// or any other type's zero value.
func (c *Context[K, V]) NewKey() K {
	step := operator.StepOf(c)
	return operator.Blank[K](step, step.Stage.KeySchema, "KeySchema")
}

// NewValue is [Context.NewKey] for the value.
func (c *Context[K, V]) NewValue() V {
	step := operator.StepOf(c)
	return operator.Blank[V](step, step.Stage.ValueSchema, "ValueSchema")
}

// Context returns the task's context, which ends when the task should stop.
func (c *Context[K, V]) Context() context.Context { return operator.StepOf(c).Task.Context }

// Setting returns a setting of the job, or "" if it is not set.
func (c *Context[K, V]) Setting(name string) string {
	return operator.StepOf(c).Task.Env.Settings[name]
}

// TaskIndex returns the task's number within its stage, from 0. A reducer's is its partition.
func (c *Context[K, V]) TaskIndex() int { return operator.StepOf(c).Index }

// Progress says that the task is alive although it neither reads nor emits. It
// returns an error as [Context.Emit] does.
func (c *Context[K, V]) Progress() error { return operator.StepOf(c).Task.Poll() }

// Counter returns one of the job's counters. A task may use up to 10,000.
func (c *Context[K, V]) Counter(group, name string) Counter {
	return Counter(opaque.Wrap(operator.StepOf(c).Counter(task.CounterName{Group: group, Name: name})))
}

// Counter is a sum over the job's successful tasks. Keeping it saves a lookup.
type Counter opaque.Box[*atomic.Int64]

// Add adds n, which may be negative.
func (c Counter) Add(n int64) { opaque.Open(c).Add(n) }

// Input describes what the task is reading. It is zero after a shuffle or a join.
func (c *Context[K, V]) Input() Input {
	step := operator.StepOf(c)
	if step.IsPastJoin {
		return Input(opaque.Wrap(new(task.Input)))
	}
	return Input(opaque.Wrap(&step.Task.Input))
}

// Input is the part of a source that one task reads.
type Input opaque.Box[*task.Input]

// Label returns the label given to the source, or "".
func (in Input) Label() string { return opaque.Open(in).Label }

// Name returns the path of the file, or the name of the table or split.
func (in Input) Name() string { return opaque.Open(in).Name }

// Partition returns the columns and values of the table's partition, or of the
// k=v folders above the file. A NULL value is absent.
func (in Input) Partition() map[string]string {
	values := map[string]string{}
	for _, level := range opaque.Open(in).Partition {
		if !level.IsNull {
			values[level.Column] = level.Value
		}
	}
	return values
}
