package exec

import (
	"errors"
	"fmt"
	"slices"

	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/join"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
)

// chain is one attempt's stages and writers, each listed after those that it emits to.
type chain struct {
	Plan  *plan.Plan
	phase *plan.Phase
	Spec
	Links
	task *task.Task
	// mappers are made anew for each of a task's inputs, and pastJoins only once.
	mappers, pastJoins []running
	sinks              []*writing
	shuffles           []shuffling
	// combiners outlast the writers that call them.
	combiners []running
	// These serve all of a task's inputs, of which passed have been read.
	steps        map[*plan.Vertex]*task.Step
	lasting      map[*plan.Vertex]task.Consumer
	passed       int
	fingerprints []*fingerprinter
	keys         *join.KeyRange
}

type running struct {
	operator.Operator
	step *task.Step
}

type shuffling struct {
	*shuffle.Writer
	step  *task.Step
	inlet plan.Inlet
}

func (c *chain) run(vertex *plan.Vertex, head *task.Step) (err error) {
	labelled := c.newLabelled(head)
	reclaim := c.task.Mark()
	if head.Next, err = c.consumers(vertex, head, !vertex.Stage.Node.GivesAway()); err != nil {
		return err
	}
	read := c.Split.Read
	if vertex.Stage.Shuffle != nil {
		op := c.instantiate(&c.mappers, vertex.Stage.New, head, false)
		read = func(*task.Step) error { return c.readShuffle(vertex.Stage, head, op) }
	}
	for _, s := range slices.Concat(c.combiners, c.pastJoins, c.mappers) {
		c.call(s.step, s.Setup)
	}
	c.task.NextInput = func(input task.Input) error { return c.nextInput(vertex, head, input) }
	c.task.MayStop = c.Plan.Limit(c.phase) != nil
	c.call(head, func() error { return read(head) })
	c.task.Resume()
	c.cleanUp(c.mappers)
	c.cleanUp(c.pastJoins)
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

func (c *chain) readShuffle(s *plan.Stage, head *task.Step, op operator.Operator) error {
	if s.Join != nil {
		return join.Partitions(s.Join, head, c.Sorted.(*shuffle.Runs), c.Slice, c.phase.Choices.Reading(s, c.Slice), op.Match)
	}
	sorted, err := c.Sorted.Partition(head, c.Slice)
	if err != nil {
		return err
	}
	spec := &s.Shuffle.Spec
	groups := shuffle.NewGroups(head, spec, spec.Group, sorted)
	groups.IsInput, c.task.Locate = true, groups.Locate
	return op.Reduce(groups)
}

func (c *chain) cleanUp(stages []running) {
	for _, s := range slices.Backward(stages) {
		c.task.Locate, c.task.Line = nil, nil
		c.call(s.step, s.Cleanup)
	}
	c.task.Locate, c.task.Line = nil, nil
}

// nextInput replaces the mappers, and keeps the writers that they emit to.
func (c *chain) nextInput(vertex *plan.Vertex, head *task.Step, input task.Input) (err error) {
	c.cleanUp(c.mappers)
	if err := c.task.Err(); err != nil {
		return err
	}
	ended := c.mappers
	c.mappers = nil
	closeAll(ended)
	input.Label = c.task.Input.Label
	c.task.Input, c.passed = input, c.passed+1
	if head.Next, err = c.consumers(vertex, head, false); err != nil {
		return err
	}
	for _, s := range c.mappers {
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

func (c *chain) closeStages() { closeAll(slices.Concat(c.combiners, c.pastJoins, c.mappers)) }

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
	result := &Result{Rejected: c.task.Rejected(), Totals: task.NewTotals(len(c.Plan.Stages)), Fingerprint: c.fingerprint()}
	if c.IsTrial {
		c.task.Env.Rejections.Add(c.task.Rejected(), -1)
		result.Keys = c.keys
		return result, nil
	}
	c.task.Report(&result.Totals)
	for _, w := range c.shuffles {
		result.Blocks = append(result.Blocks, Blocks{w.inlet, w.Output()})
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
