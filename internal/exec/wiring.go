package exec

import (
	"cmp"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/join"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
)

// consumers builds what follows a vertex. Its pairs are borrowed if their sender may reuse them.
func (c *chain) consumers(v *plan.Vertex, from *task.Step, borrowed bool) (task.Consumer, error) {
	all := &fanOut{task: c.task}
	for _, child := range v.Children {
		consumer, err := c.consumer(child, from, borrowed || len(v.Children) > 1)
		if err != nil {
			return nil, err
		}
		all.branches = append(all.branches, consumer)
	}
	switch {
	case len(all.branches) == 1:
		return all.branches[0], nil
	case c.task.KeepsTurns: // Where batches end depends on the budget, and must not decide which branch writes to a label first.
		return task.ConsumerFunc(all.Accept), nil
	}
	return all, nil
}

func (c *chain) consumer(v *plan.Vertex, from *task.Step, borrowed bool) (_ task.Consumer, err error) {
	s := v.Stage
	switch {
	case c.lasting[v] != nil:
	case v.Role == plan.Stores:
		c.lasting[v] = c.feed(v, c.newStore(v, from), borrowed)
	case v.Role == plan.Probes:
		var probe task.Consumer
		probe, err = c.newProbe(v, from)
		c.lasting[v] = c.feed(v, probe, borrowed)
	case s.Node.Kind == plan.Sink:
		c.lasting[v] = checkRecords(c.newSinkWriter(s, c.Indexes[v.Number]), s.KeyShape, s.ValueShape)
	case s.Node.Kind == plan.Union:
		return c.consumers(v, from, borrowed)
	default:
		return c.newMapper(v, from, borrowed)
	}
	return c.lasting[v], cmp.Or(err, c.task.Err())
}

func (c *chain) newMapper(v *plan.Vertex, from *task.Step, borrowed bool) (_ task.Consumer, err error) {
	s := v.Stage
	if c.steps[v] == nil {
		c.steps[v] = c.task.NewStep(&s.Stage, 0)
	}
	step, list := c.steps[v], lo.Ternary(from.IsPastJoin, &c.pastJoins, &c.mappers)
	step.Index, step.Shared, step.IsPastJoin = c.Indexes[v.Number]+c.passed, c.Shared[s.ID], from.IsPastJoin
	lends := lo.Ternary(s.Node.Op == plan.DropKey, borrowed, !s.Node.GivesAway())
	if step.Next, err = c.consumers(v, step, lends); err != nil {
		return nil, err
	}
	if s.Skipped != nil {
		reducer := c.instantiate(list, unshuffled(s), step, false).Map
		return c.feed(v, checkRecords(reducer, s.Skipped.Key.Shape, s.Skipped.Values[0]), borrowed), c.task.Err()
	}
	return checkRecords(c.instantiate(list, s.New, step, borrowed).Map, s.KeyShape, s.ValueShape), c.task.Err()
}

// ownStep returns a step that is blamed as a vertex's stage, but whose figures do not count.
func (c *chain) ownStep(v *plan.Vertex) *task.Step {
	return &task.Step{Task: c.task, Stage: &v.Stage.Stage, Index: c.Indexes[v.Origin], Port: v.Port}
}

// feed puts the stage's Feed, if it has one, before what takes an input.
func (c *chain) feed(v *plan.Vertex, next task.Consumer, borrowed bool) task.Consumer {
	feed := lo.NthOrEmpty(v.Stage.Node.Feeds, v.Input)
	if feed.New == nil {
		return next
	}
	step := c.ownStep(v)
	step.Next = next
	return feed.New(step, borrowed).Map
}

func (c *chain) newWriter(v *plan.Vertex, from *task.Step, side int) *shuffle.Writer {
	var combiner shuffle.Combiner
	if v.Stage.Stored().Combiner != nil {
		combiner = c.newCombiner(v.Stage, from)
	}
	w := c.Intakes[v.Stage.ID].NewWriter(from, shuffle.Origin{Port: v.Port, Task: c.Indexes[v.Origin], Side: side}, combiner)
	if blocks := c.phase.Choices[v.Stage.ID].Blocks; blocks > 0 {
		w.PartitionBy(blocks.Partition)
	} else if c.phase.Choices.Deals(v.Stage) {
		w.Deal()
	}
	c.shuffles = append(c.shuffles, shuffling{w, from, plan.Inlet{Stage: v.Stage.ID, Input: v.Input}})
	return w
}

func (c *chain) newStore(v *plan.Vertex, from *task.Step) task.Consumer {
	s, stored := v.Stage, v.Stage.Stored()
	side := lo.Ternary(s.Side != nil, 0, v.Input)
	var store task.Consumer
	switch {
	case c.IsTrial:
		store = c.newKeySurvey(s, from)
	case s.Join != nil:
		var filter *join.Filter
		if choice := c.phase.Choices[s.ID]; choice.IsFiltered && side != choice.First {
			filter = c.Shared[s.ID].(*join.Shared).Filter
		}
		step, w := c.task.NewStep(&s.Stage, 0), c.newWriter(v, from, side)
		w.Keys = task.NewKeyTally(step)
		rows := join.NewStore(s.Join, step, side, w, filter)
		store = operator.Batches(&task.Step{Task: c.task, Stage: from.Stage, Index: from.Index}, rows.Write)
	default:
		w := c.newWriter(v, from, side)
		if s.Side == nil && !stored.Combines() {
			w.Keys = task.NewKeyTally(c.task.NewStep(&s.Stage, 0))
		}
		store = w.Consumer()
	}
	value := cmp.Or(stored.Input, stored.Values[side])
	return checkRecords(c.fingerprinted(store, stored.Key.Shape, value, c.shuffleEffects(s, from)), stored.Key.Shape, value)
}

// newKeySurvey returns what finds the range of a sampled side's keys, or nil unless those are integers.
func (c *chain) newKeySurvey(s *plan.Stage, from *task.Step) task.Consumer {
	if c.phase.Sample == nil || !s.Join.Key.IsInteger() {
		return nil
	}
	keys := new(join.NoKeys())
	c.keys = keys
	return operator.Batches(&task.Step{Task: c.task, Stage: from.Stage, Index: from.Index}, func(b *batch.Batch) error {
		keys.Widen(s.Join.Key, b)
		return nil
	})
}

func (c *chain) newProbe(v *plan.Vertex, from *task.Step) (_ task.Consumer, err error) {
	s, step := v.Stage, c.task.NewStep(&v.Stage.Stage, c.Indexes[v.Number])
	step.IsPastJoin = true
	if step.Next, err = c.consumers(v, step, !s.Node.GivesAway()); err != nil {
		return nil, err
	}
	var writer *shuffle.Writer
	if c.phase.Writes(v) && !c.IsTrial {
		writer = c.newWriter(v, from, v.Input)
	}
	probe := join.NewProbe(s.Join, step, 1-v.Input, c.Shared[s.ID].(*join.Shared), writer, s.New(step, false).Match)
	c.pastJoins = append(c.pastJoins, running{operator.Operator{Cleanup: probe.Close}, step})
	return checkRecords(operator.Batches(step, probe.Write), s.Join.Key.Shape, s.Join.Values[v.Input]), nil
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

func (c *chain) newSinkWriter(s *plan.Stage, index int) task.Consumer {
	w := &writing{step: c.task.NewStep(&s.Stage, index)}
	c.call(w.step, func() (err error) {
		if w.Writer, err = lo.Ternary(c.IsTrial, task.Dropping(), c.Destinations[s.ID]).NewWriter(w.step); err == nil {
			c.sinks = append(c.sinks, w)
		}
		return err
	})
	sink := operator.Batches(w.step, func(b *batch.Batch) error { return c.task.Deliver(w.Writer, b) })
	return c.fingerprinted(&sinkWriter{w, sink}, s.KeyShape, s.ValueShape, s.Binding.AppendPlace)
}

// sinkWriter counts a sink's pairs and blames it for its own errors.
type sinkWriter struct {
	*writing
	batches task.BatchConsumer
}

func (w *sinkWriter) AcceptBatch(b *batch.Batch) error { return w.batches.AcceptBatch(b) }

func (w *sinkWriter) Accept(key, value schema.Ref) error {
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
type fanOut struct {
	task     *task.Task
	branches []task.Consumer
}

func (f *fanOut) Accept(key, value schema.Ref) error {
	place := f.task.Place
	for _, branch := range f.branches {
		f.task.Place = place
		if err := branch.Accept(key, value); err != nil {
			return err
		}
	}
	return nil
}

func (f *fanOut) AcceptBatch(b *batch.Batch) error {
	for _, branch := range f.branches {
		if err := f.task.Deliver(branch, b); err != nil {
			return err
		}
	}
	return nil
}
