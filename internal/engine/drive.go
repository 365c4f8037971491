package engine

import (
	"fmt"
	"iter"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
)

const maxDefaultReducers = 2000

// input is an opened source.
type input struct {
	splits iter.Seq[task.Split]
	// count is 0 if it is not known.
	count int
	size  int64
}

// driver starts tasks. It numbers them as it goes, so no number depends on timing.
type driver struct {
	*execution
	inputs map[*plan.Stage]input
	groups map[*plan.Phase]*sync.WaitGroup
	// started counts the tasks of each stage, by ID, and launched those of the job.
	started  []int
	launched int
}

func (r *execution) newDriver() *driver {
	return &driver{execution: r, inputs: map[*plan.Stage]input{}, groups: map[*plan.Phase]*sync.WaitGroup{}, started: make([]int, len(r.Plan.Stages))}
}

func (r *execution) drive() error {
	d := r.newDriver()
	if r.job.InSQL {
		if _, err := r.openDatabase(); err != nil {
			return err
		}
	}
	for _, home := range r.Plan.Homes() {
		if home.Announce != nil {
			home.Announce(r.job)
		}
	}
	// Sources come first, so that a missing input leaves no trace at an output.
	for _, open := range []func(*plan.Stage) error{d.openSource, d.openSink} {
		for _, s := range r.Plan.Stages {
			d.prepare(s)
			if err := protect(func() error { return open(s) }); err != nil {
				return fmt.Errorf("stage %q: %w", s.Name, err)
			}
		}
	}
	if r.Config.Cluster != nil {
		return d.driveCluster()
	}
	for _, resource := range r.Plan.Resources {
		if err := d.load(resource, d.open); err != nil {
			return err
		}
	}
	d.openExchanges()
	for _, phase := range r.Plan.Phases {
		if err := d.startPhase(phase); err != nil {
			return err
		}
	}
	return nil
}

// prepare blames s for the work that is done in parallel from now on.
func (d *driver) prepare(s *plan.Stage) {
	d.job.Opening = s.Name
	d.job.Parallel = func(n int, need pool.Need, body func(*task.Task, int) error) error {
		return d.parallel(s, n, need, body)
	}
}

func (d *driver) openSource(s *plan.Stage) (err error) {
	if s.Node.Kind == plan.Source {
		d.inputs[s], err = d.open(s)
	}
	return err
}

func (d *driver) open(s *plan.Stage) (input, error) {
	source := s.Node.Source
	if source.Stream != nil || source.OneShot {
		d.job.Spent.Store(true)
	}
	if source.Stream != nil {
		return d.feed(s), d.job.Context.Err()
	}
	splits, err := source.Open(d.job)
	if len(splits) == 0 { // Setup and Cleanup run even so.
		splits = []task.Split{emptySplit()}
	}
	opened := input{splits: slices.Values(splits), count: len(splits)}
	for _, split := range splits {
		opened.size += split.Size
	}
	return opened, err
}

func emptySplit() task.Split { return task.Split{Read: func(*task.Step) error { return nil }} }

func (d *driver) openSink(s *plan.Stage) error {
	if s.Node.Kind != plan.Sink {
		return nil
	}
	destination, err := s.Binding.Open(d.job)
	if transaction, ok := destination.(task.Transactional); ok && err == nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.users = append(d.users, namedTransaction{transaction, s.Name})
	}
	d.destinations[s.ID] = destination
	return err
}

// openExchanges sizes each shuffle by the sources before it.
func (d *driver) openExchanges() {
	sizes := make([]int64, len(d.Plan.Stages))
	for _, s := range d.Plan.Stages {
		size := d.inputs[s].size
		for _, in := range s.Inputs {
			size = min(size+sizes[in.ID], 1<<60)
		}
		if sizes[s.ID] = size; s.Shuffle == nil {
			continue
		}
		partitions := s.Shuffle.Partitions
		if partitions == 0 {
			partitions = int(max(1, min(maxDefaultReducers, (size+task.BytesPerReducer-1)/task.BytesPerReducer)))
		}
		d.openExchange(s, partitions, size, d.job.InSQL)
	}
	for _, phase := range d.Plan.Phases {
		d.record.expect(phase, d.inputs[phase.Head.Stage].count)
	}
}

// openExchange is told whether the records will be sorted by someone else.
func (d *driver) openExchange(s *plan.Stage, partitions int, size int64, handedOn bool) {
	exchange := shuffle.NewExchange(d.job, &s.Shuffle.Spec, partitions, size, s.Shuffle.Combiner != nil, handedOn)
	d.job.Defer(exchange.Free)
	d.exchanges[s.ID], d.inputs[s] = exchange, input{count: partitions, size: size}
}

func (d *driver) startPhase(phase *plan.Phase) error {
	d.groups[phase] = new(sync.WaitGroup)
	head := phase.Head.Stage
	in := d.inputs[head]
	if head.Shuffle == nil {
		for split := range in.splits {
			if in.count == 0 {
				d.record.expect(phase, 1)
			}
			if err := d.startTask(phase, split); err != nil {
				return err
			}
		}
		return d.job.Context.Err()
	}
	for _, before := range phase.After {
		d.groups[before].Wait()
	}
	if err := d.job.Context.Err(); err != nil {
		return err
	}
	exchange := d.exchanges[head.ID]
	if exchange.Seal(); d.job.InSQL {
		if err := d.sortInSQL(head, exchange); err != nil {
			return fmt.Errorf("stage %q: %w", head.Name, err)
		}
	}
	d.job.Logger.Debug("shuffle complete", "stage", head.Name, "partitions", in.count)
	var finished atomic.Int64
	release := func() {
		if finished.Add(1) == int64(in.count) {
			exchange.Free()
		}
	}
	for range in.count {
		if err := d.startTask(phase, task.Split{Size: in.size / int64(in.count), Release: release}); err != nil {
			return err
		}
	}
	return nil
}

func (d *driver) startTask(phase *plan.Phase, split task.Split) error {
	phase.Head.Walk(func(v *plan.Vertex) {
		if paced, ok := d.destinations[v.Stage.ID].(task.Paced); ok {
			paced.AwaitTurn(d.job.Context, d.started[v.Stage.ID])
		}
	})
	return d.launch(d.workOf(d.nextTask(phase, split)), d.groups[phase])
}

func (d *driver) nextTask(phase *plan.Phase, split task.Split) *taskSpec {
	spec := &taskSpec{phase: phase, split: split, indexes: map[*plan.Vertex]int{}, ordinal: d.launched}
	d.launched++
	phase.Head.Walk(func(v *plan.Vertex) {
		if v != phase.Head && v.Stage.Shuffle != nil { // A shuffle's records are ordered by the task that wrote them.
			spec.indexes[v] = spec.indexes[phase.Head]
			return
		}
		spec.indexes[v] = d.started[v.Stage.ID]
		d.started[v.Stage.ID]++
	})
	return spec
}

func (d *driver) workOf(spec *taskSpec) work {
	phase, split := spec.phase, spec.split
	return work{
		stage: phase.Head.Stage, index: spec.indexes[phase.Head], size: split.Size, release: split.Release,
		need: d.withLabelled(phase.Need.Plus(split.Need)),
		body: func(step *task.Step) error { return d.runTask(spec, step) },
	}
}
