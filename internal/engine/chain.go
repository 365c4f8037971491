package engine

import (
	"errors"
	"fmt"
	"slices"

	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
)

// taskSpec is all that tells one task from another.
type taskSpec struct {
	phase *plan.Phase
	split task.Split
	// indexes numbers the task within each of its stages, and ordinal within the job.
	indexes map[*plan.Vertex]int
	ordinal int
}

// chain is one attempt's stages and writers, each listed after those that it emits to.
type chain struct {
	*execution
	spec    *taskSpec
	task    *task.Task
	stages  []running
	writers []writing
	// combiners outlast the writers that call them.
	combiners []running
}

type running struct {
	operator.Operator
	step *task.Step
}

type writing struct {
	task.Writer
	step *task.Step
}

// runTask runs one attempt, whose output is kept only if all of it succeeds.
func (r *execution) runTask(spec *taskSpec, head *task.Step) (err error) {
	c := &chain{execution: r, spec: spec, task: head.Task}
	if c.task.Input = spec.split.Input; c.task.Input.Label == "" {
		c.task.Input.Label = spec.phase.Head.Stage.Node.Label
	}
	err = errGoexit
	defer func() { err = c.end(head, err) }()
	return guard(head, func() error { return c.run(head) })
}

func (c *chain) run(head *task.Step) (err error) {
	labelled := c.newLabelled(head)
	reclaim := c.task.Mark()
	vertex := c.spec.phase.Head
	if head.Next, err = c.consumers(vertex, head, vertex.Stage.Shuffle != nil); err != nil {
		return err
	}
	read := c.spec.split.Read
	if vertex.Stage.Shuffle != nil {
		reducer := c.instantiate(&c.stages, vertex.Stage.Node.New, head, false)
		read = func(*task.Step) error {
			groups, err := c.exchanges[vertex.Stage.ID].Read(head)
			if err != nil {
				return err
			}
			return reducer.Reduce(groups)
		}
	}
	for _, s := range slices.Concat(c.combiners, c.stages) {
		c.call(s.step, s.Setup)
	}
	c.call(head, func() error { return read(head) })
	c.task.Locate = nil
	for _, s := range slices.Backward(c.stages) {
		c.call(s.step, s.Cleanup)
	}
	for _, w := range c.writers {
		c.call(w.step, w.Close)
	}
	for _, s := range c.combiners {
		c.call(s.step, s.Cleanup)
	}
	reclaim()
	c.call(head, labelled.deliver)
	return c.task.Err()
}

// call runs code unless it is nil or the task has failed. An error sticks to the task.
func (c *chain) call(step *task.Step, code func() error) {
	if code != nil && c.task.Poll() == nil {
		_ = guard(step, code)
	}
}

// end closes the stages, then keeps or drops what the writers wrote.
func (c *chain) end(head *task.Step, err error) error {
	_ = head.Fail(err)
	for _, s := range slices.Backward(slices.Concat(c.combiners, c.stages)) {
		if s.Close != nil {
			_ = guard(s.step, s.Close)
		}
	}
	c.task.Poke()
	err = c.task.Poll()
	keep := err == nil
	for _, w := range c.writers {
		if settleErr := protect(func() error { return w.Settle(keep) }); settleErr != nil {
			err = errors.Join(err, w.step.Blame(fmt.Errorf("%w: %w", errNotUndone, settleErr)))
		}
	}
	return err
}

func (c *chain) instantiate(list *[]running, factory operator.Factory, step *task.Step, borrowed bool) (op operator.Operator) {
	c.call(step, func() error {
		op = factory(step, borrowed)
		*list = append(*list, running{op, step})
		return op.Fault
	})
	return op
}

// consumers builds what follows a vertex. Its pairs are borrowed if their sender may reuse them.
func (c *chain) consumers(v *plan.Vertex, from *task.Step, borrowed bool) (task.Consumer, error) {
	var all fanOut
	for _, child := range v.Children {
		consumer, err := c.consumer(child, from, borrowed || len(v.Children) > 1)
		if err != nil {
			return nil, err
		}
		all = append(all, consumer)
	}
	if len(all) == 1 {
		return all[0], nil
	}
	return all, nil
}

func (c *chain) consumer(v *plan.Vertex, from *task.Step, borrowed bool) (consumer task.Consumer, err error) {
	s, index := v.Stage, c.spec.indexes[v]
	switch {
	case s.Shuffle != nil:
		var combiner shuffle.Combiner
		if s.Shuffle.Combiner != nil {
			combiner = c.newCombiner(s, from)
		}
		w := c.exchanges[s.ID].NewWriter(from, shuffle.Origin{Port: v.Port, Task: index, Side: v.Input}, combiner)
		c.writers = append(c.writers, writing{w, from})
		return checkRecords(w, s.Shuffle.Key.Shape, s.Shuffle.Values[v.Input]), c.task.Err()
	case s.Node.Kind == plan.Union:
		return c.consumers(v, from, borrowed)
	case s.Node.Kind == plan.Sink:
		sink, err := c.newSinkWriter(s, index)
		return checkRecords(sink, s.KeyShape, s.ValueShape), err
	}
	step := c.task.NewStep(&s.Stage, index)
	if step.Next, err = c.consumers(v, step, true); err != nil {
		return nil, err
	}
	return checkRecords(c.instantiate(&c.stages, s.Node.New, step, borrowed).Map, s.KeyShape, s.ValueShape), c.task.Err()
}

func (c *chain) newSinkWriter(s *plan.Stage, index int) (*writing, error) {
	w := &writing{step: c.task.NewStep(&s.Stage, index)}
	if _, streamed := c.destinations[s.ID].(task.Paced); streamed {
		c.job.Spent.Store(true)
	}
	c.call(w.step, func() (err error) {
		if w.Writer, err = c.destinations[s.ID].NewWriter(w.step); err == nil {
			c.writers = append(c.writers, *w)
		}
		return err
	})
	return w, c.task.Err()
}

// Accept counts a sink's pairs and blames it for its own errors.
func (w *writing) Accept(key, value schema.Ref) error {
	t := w.step.Task
	sender := t.Current
	t.Current = w.step
	w.step.RecordsIn++
	err := w.Writer.Accept(key, value)
	t.Current = sender
	if err != nil {
		return w.step.Fail(err)
	}
	return nil
}

// fanOut sends each pair down several branches.
type fanOut []task.Consumer

func (f fanOut) Accept(key, value schema.Ref) error {
	for _, branch := range f {
		if err := branch.Accept(key, value); err != nil {
			return err
		}
	}
	return nil
}

// recordCheck keeps records of another schema from code that reads cells by offset.
type recordCheck struct {
	next       task.Consumer
	key, value *schema.Shape // nil unless records
}

func checkRecords(next task.Consumer, key, value *schema.Shape) task.Consumer {
	check := &recordCheck{next: next}
	if key != nil && key.Schema != nil {
		check.key = key
	}
	if value != nil && value.Schema != nil {
		check.value = value
	}
	if check.key == nil && check.value == nil {
		return next
	}
	return check
}

func (r *recordCheck) Accept(key, value schema.Ref) error {
	if r.key != nil && !r.key.Owns(key) {
		if err := r.key.CheckRow(key); err != nil {
			return fmt.Errorf("emitted key: %w", err)
		}
	}
	if r.value != nil && !r.value.Owns(value) {
		if err := r.value.CheckRow(value); err != nil {
			return fmt.Errorf("emitted value: %w", err)
		}
	}
	return r.next.Accept(key, value)
}
