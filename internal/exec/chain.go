package exec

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

// chain is one attempt's stages and writers, each listed after those that it emits to.
type chain struct {
	Plan *plan.Plan
	Spec
	Links
	task     *task.Task
	stages   []running
	sinks    []*writing
	shuffles []shuffling
	// combiners outlast the writers that call them.
	combiners []running
	// The steps and writers of vertices serve all of a task's inputs, of which passed have been read.
	steps   map[*plan.Vertex]*task.Step
	writers map[*plan.Vertex]task.Consumer
	passed  int
}

type running struct {
	operator.Operator
	step *task.Step
}

type writing struct {
	task.Writer
	step *task.Step
	part task.Part
}

func (w *writing) close() (err error) {
	w.part, err = w.Close()
	return err
}

type shuffling struct {
	*shuffle.Writer
	step *task.Step
	// stage is the one after the shuffle.
	stage int
}

func (c *chain) run(vertex *plan.Vertex, head *task.Step) (err error) {
	labelled := c.newLabelled(head)
	reclaim := c.task.Mark()
	if head.Next, err = c.consumers(vertex, head, vertex.Stage.Shuffle != nil); err != nil {
		return err
	}
	read := c.Split.Read
	if vertex.Stage.Shuffle != nil {
		reducer := c.instantiate(&c.stages, vertex.Stage.New, head, false)
		read = func(*task.Step) error {
			sorted, err := c.Sorted.Partition(head)
			if err != nil {
				return err
			}
			spec := &vertex.Stage.Shuffle.Spec
			groups := shuffle.NewGroups(head, spec, spec.Group, sorted)
			c.task.Locate = groups.Locate
			return reducer.Reduce(groups)
		}
	}
	for _, s := range slices.Concat(c.combiners, c.stages) {
		c.call(s.step, s.Setup)
	}
	c.task.NextInput = func(input task.Input) error { return c.nextInput(vertex, head, input) }
	c.call(head, func() error { return read(head) })
	c.cleanUpStages()
	for _, w := range c.shuffles {
		c.call(w.step, w.Close)
	}
	for _, w := range c.sinks {
		c.call(w.step, w.close)
	}
	for _, s := range c.combiners {
		c.call(s.step, s.Cleanup)
	}
	reclaim()
	c.call(head, labelled.deliver)
	c.call(head, c.Verdict)
	return c.task.Err()
}

func (c *chain) cleanUpStages() {
	c.task.Locate, c.task.Line = nil, nil
	for _, s := range slices.Backward(c.stages) {
		c.call(s.step, s.Cleanup)
	}
}

// nextInput replaces the mappers, and keeps the writers that they emit to.
func (c *chain) nextInput(vertex *plan.Vertex, head *task.Step, input task.Input) (err error) {
	c.cleanUpStages()
	ended := c.stages
	c.stages = nil
	closeAll(ended)
	input.Label = c.task.Input.Label
	c.task.Input, c.passed = input, c.passed+1
	if head.Next, err = c.consumers(vertex, head, false); err != nil {
		return err
	}
	for _, s := range c.stages {
		c.call(s.step, s.Setup)
	}
	return c.task.Err()
}

// call runs code unless it is nil or the task has failed. An error sticks to the task.
func (c *chain) call(step *task.Step, code func() error) {
	if code != nil && c.task.Poll() == nil {
		_ = Guard(step, code)
	}
}

func (c *chain) closeStages() { closeAll(slices.Concat(c.combiners, c.stages)) }

func closeAll(stages []running) {
	for _, s := range stages {
		if s.Close != nil {
			defer func() {
				err := ErrGoexit
				defer func() { _ = s.step.Fail(err) }()
				err = Guard(s.step, s.Close)
			}()
		}
	}
}

// end returns what the writers wrote, or drops it.
func (c *chain) end() (*Result, error) {
	c.task.Poke()
	if err := c.task.Poll(); err != nil {
		for _, w := range c.sinks {
			if discardErr := Protect(w.Discard); discardErr != nil {
				err = errors.Join(err, w.step.Blame(fmt.Errorf("%w: %w", ErrNotUndone, discardErr)))
			}
		}
		c.task.Env.Rejections.Add(c.task.Rejected(), -1)
		return nil, err
	}
	result := &Result{Rejected: c.task.Rejected(), Totals: task.NewTotals(len(c.Plan.Stages))}
	c.task.Report(&result.Totals)
	for _, w := range c.shuffles {
		result.Blocks = append(result.Blocks, Blocks{w.stage, w.Output()})
	}
	for _, w := range c.sinks {
		result.Parts = append(result.Parts, Part{w.step.Stage.ID, w.step.Index, w.part})
	}
	return result, nil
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
	s, index := v.Stage, c.Indexes[v.Number]
	switch {
	case c.writers[v] != nil:
		return c.writers[v], nil
	case s.Shuffle != nil:
		var combiner shuffle.Combiner
		if s.Shuffle.Combiner != nil {
			combiner = c.newCombiner(s, from)
		}
		w := c.Intakes[s.ID].NewWriter(from, shuffle.Origin{Port: v.Port, Task: index, Side: v.Input}, combiner)
		c.shuffles = append(c.shuffles, shuffling{w, from, s.ID})
		c.writers[v] = checkRecords(w, s.Shuffle.Key.Shape, s.Shuffle.Values[v.Input])
		return c.writers[v], c.task.Err()
	case s.Node.Kind == plan.Union:
		return c.consumers(v, from, borrowed)
	case s.Node.Kind == plan.Sink:
		sink, err := c.newSinkWriter(s, index)
		c.writers[v] = checkRecords(sink, s.KeyShape, s.ValueShape)
		return c.writers[v], err
	}
	if c.steps[v] == nil {
		c.steps[v] = c.task.NewStep(&s.Stage, index)
	}
	step := c.steps[v]
	if step.Index = index + c.passed; s.Side != nil {
		step.Side = c.Destinations[s.Side.ID]
	}
	if step.Next, err = c.consumers(v, step, true); err != nil {
		return nil, err
	}
	if s.Skipped != nil {
		return checkRecords(c.instantiate(&c.stages, unshuffled(s), step, false).Map, s.Skipped.Key.Shape, s.Skipped.Values[0]), c.task.Err()
	}
	return checkRecords(c.instantiate(&c.stages, s.New, step, borrowed).Map, s.KeyShape, s.ValueShape), c.task.Err()
}

func (c *chain) newSinkWriter(s *plan.Stage, index int) (*writing, error) {
	w := &writing{step: c.task.NewStep(&s.Stage, index)}
	c.call(w.step, func() (err error) {
		if w.Writer, err = c.Destinations[s.ID].NewWriter(w.step); err == nil {
			c.sinks = append(c.sinks, w)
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
