package operator

import (
	"reflect"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// Process is the work of an operator on one batch.
type Process func(b *batch.Batch) error

// batches is the consumer of a Process. A single pair is a batch of one, where it lies.
type batches struct {
	step    *task.Step
	process Process
	one     batch.Batch
	place   [1]int64
}

// Batches returns the consumer that counts a stage's pairs, and blames it for what process does with them.
func Batches(step *task.Step, process Process) task.BatchConsumer {
	c := &batches{step: step, process: process}
	c.one.Rows, c.one.Places = batch.Range(0, 1), c.place[:]
	return c
}

func (c *batches) Accept(key, value schema.Ref) error {
	c.one.Keys.First, c.one.Values.First, c.place[0] = key, value, c.step.Task.Place
	return c.AcceptBatch(&c.one)
}

func (c *batches) AcceptBatch(b *batch.Batch) error {
	t := c.step.Task
	sender := t.Current
	t.Current = c.step
	c.step.RecordsIn += int64(len(b.Rows))
	err := c.process(b)
	t.Current = sender
	if err != nil {
		return c.step.Fail(err)
	}
	return nil
}

// OnRows returns the factory of a stage whose user code may keep or change what it is given.
// Pairs are copied for it only if they refer to memory that their sender may use again.
func OnRows[K, V any](newProcess func(step *task.Step) Process) Factory {
	detach := detacherOf[K, V]()
	return func(step *task.Step, borrowed bool) Operator {
		process := newProcess(step)
		if borrowed && detach.isNeeded() {
			process = detach.before(process, &step.Task.Arena)
		}
		return Operator{Map: Batches(step, process)}
	}
}

// detacher gives a pair its own copy of what it refers to.
type detacher[K, V any] struct{ key, value schema.Detach }

func detacherOf[K, V any]() detacher[K, V] {
	return detacher[K, V]{schema.NewDetach(reflect.TypeFor[K]()), schema.NewDetach(reflect.TypeFor[V]())}
}

func (d detacher[K, V]) isNeeded() bool { return d.key != nil || d.value != nil }

func (d detacher[K, V]) apply(key *K, value *V, arena *schema.Arena) {
	if d.key != nil {
		d.key(schema.RefOf(key), arena)
	}
	if d.value != nil {
		d.value(schema.RefOf(value), arena)
	}
}

func (d detacher[K, V]) before(process Process, arena *schema.Arena) Process {
	out := NewOutput[K, V]()
	return out.Paced(func(b *batch.Batch) error {
		keys, values := out.NewKeys(b), out.NewValues(b)
		for _, row := range b.Rows {
			keys[row], values[row] = *batch.At[K](b.Keys, row), *batch.At[V](b.Values, row)
			d.apply(&keys[row], &values[row], arena)
		}
		return process(out.Like(b))
	})
}

// Then puts an operator on rows after another, within one stage.
func Then(first, second Factory) Factory {
	return func(step *task.Step, borrowed bool) Operator {
		inner := &task.Step{Task: step.Task, Stage: step.Stage, Index: step.Index, Next: step.Next}
		step.Next = second(inner, false).Map
		return first(step, borrowed)
	}
}
