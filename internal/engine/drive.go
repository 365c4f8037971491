package engine

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/exec"
	"github.com/mr2/mr2/internal/join"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
)

// input is an opened source.
type input struct {
	plan.Input
	splits iter.Seq[task.Split]
}

// driver hands out rounds. It starts all that can start, and then waits for the oldest. So independent
// branches run at once, and yet nothing that it numbers or decides depends on which of them ends first.
type driver struct {
	*Job
	session  Session
	inputs   map[int]input
	schedule *plan.Schedule
	running  []*launched
	// started counts the tasks of each stage, by ID, and tasks those of the job.
	started []int
	tasks   int
}

// launched is a round, with what its finished tasks have sent on.
type launched struct {
	phase *plan.Phase
	wait  func()

	mu   sync.Mutex
	sent map[plan.Inlet]*shuffle.Measure
	// rows counts those of a sample, and keys has the range of each of its tasks.
	rows int64
	keys []join.KeyRange
}

func newDriver(j *Job, session Session) *driver {
	return &driver{Job: j, session: session, inputs: map[int]input{}, started: make([]int, len(j.Plan.Stages))}
}

func (d *driver) drive() error {
	for _, catalog := range d.Plan.Catalogs() {
		catalog.Enlist(d.Job.Job)
	}
	// Sources come first, so that a missing input leaves no trace at an output.
	err := d.consultLedgers()
	if err == nil {
		err = d.openEach(plan.Source, d.openSource)
	}
	if err == nil && isIncremental(d.Plan) && len(d.Entry.Read) == 0 {
		return ErrNothingNew
	} else if err == nil {
		err = d.OpenSinks()
	}
	if err == nil {
		err = d.LoadResources(d.loadResource)
	}
	if err != nil {
		return err
	}
	d.schedule = plan.NewSchedule(d.Plan, lo.MapValues(d.inputs, func(in input, _ int) plan.Input { return in.Input }))
	if err := d.runPhases(); err != nil {
		return err
	}
	return d.openEach(plan.Sink, func(s *plan.Stage) error {
		if rewriter, ok := d.destinations[s.ID].(task.Rewriter); ok && d.Context.Err() == nil {
			return rewriter.Rewrite()
		}
		return d.Context.Err()
	})
}

func (d *driver) runPhases() error {
	for d.Context.Err() == nil {
		phase, err := d.schedule.Next(len(d.running) == 0)
		switch {
		case err != nil:
			return err
		case phase == nil && len(d.running) == 0:
			return nil
		case phase == nil:
			d.awaitOldest()
		case phase.Sample != nil:
			err = d.sample(phase)
		default:
			err = d.start(phase)
		}
		if err != nil {
			return err
		}
	}
	return d.Context.Err()
}

func (j *Job) openEach(kind plan.Kind, open func(*plan.Stage) error) error {
	for _, s := range j.Plan.Stages {
		j.PrepareFor(s)
		if s.Node.Kind != kind {
			continue
		}
		if err := exec.Protect(func() error { return open(s) }); err != nil {
			return fmt.Errorf("stage %q: %w", s.Name, err)
		}
	}
	return nil
}

func (d *driver) openSource(s *plan.Stage) error {
	splits, err := d.splitsOf(s.Node.Source)
	if s.Node.Source.Stream != nil {
		d.inputs[s.ID] = d.feed(s)
		return d.Context.Err()
	}
	if len(splits) == 0 { // Setup and Cleanup run even so.
		splits = []task.Split{task.EmptySplit()}
	}
	d.inputs[s.ID] = input{splits: slices.Values(splits), Input: plan.Input{
		Bytes: lo.SumBy(splits, func(split task.Split) int64 { return split.Size }), Tasks: len(splits),
		IsRepeatable: !s.Node.Source.OneShot &&
			lo.NoneBy(splits, func(split task.Split) bool { return split.OneShot || split.Release != nil }),
	}}
	return err
}

// splitsOf returns none for a source that streams.
func (d *driver) splitsOf(source *task.Source) (splits []task.Split, err error) {
	if source.Stream == nil {
		splits, err = source.Open(d.Job.Job)
	}
	if source.Stream != nil || source.OneShot || slices.ContainsFunc(splits, func(split task.Split) bool { return split.OneShot }) {
		d.unrepeatable.Store(true)
	}
	return splits, err
}

func (d *driver) loadResource(resource *task.Resource) error {
	d.PrepareFor(stageOf(resource))
	splits, err := d.splitsOf(resource.Source)
	if err != nil {
		return fmt.Errorf("resource %q: %w", resource.Name, err)
	}
	d.resumption.noteResource(resource, splits)
	return d.session.Load(resource, splits)
}

func (d *driver) awaitOldest() {
	oldest := d.running[0]
	d.running = d.running[1:]
	oldest.wait()
	if d.Context.Err() != nil { // Other tasks may still be using what would be released.
		return
	}
	for _, s := range d.schedule.End(oldest.phase, oldest.sent) {
		d.session.Release(s, d.schedule.Choices.HasTasks(s))
	}
	d.record.noteJoins(d.schedule)
}

func (d *driver) start(phase *plan.Phase) error {
	if slices.ContainsFunc(phase.Shares(), func(s *plan.Stage) bool { return s.Side != nil }) {
		for len(d.running) > 0 { // A lookup may have to wait for memory, which this job's own tables must not hold.
			d.awaitOldest()
		}
	}
	head, in := phase.HeadStage(), d.inputs[phase.Head]
	if head.Shuffle != nil {
		size := phase.Shuffles[head.ID].Bytes
		d.Logger.Debug("shuffle complete", "stage", head.Name, "partitions", len(phase.Slices))
		in.Input = plan.Input{Bytes: size, Tasks: len(phase.Slices)}
		in.splits = slices.Values(slices.Repeat([]task.Split{{Size: size / int64(in.Tasks)}}, in.Tasks))
	}
	d.record.forecast(d.schedule.Forecast())
	d.record.noteJoins(d.schedule)
	d.record.expect(phase, in.Tasks, in.Bytes)
	l := &launched{phase: phase, sent: map[plan.Inlet]*shuffle.Measure{}}
	d.running = append(d.running, l)
	return d.run(l, d.tasksOf(l, in))
}

func (d *driver) run(l *launched, tasks iter.Seq[Task]) (err error) {
	if err := d.Context.Err(); err != nil {
		return err
	}
	d.PrepareFor(l.phase.HeadStage())
	l.wait, err = d.session.Run(Round{Phase: l.phase, Tasks: tasks, Keep: func(result *exec.Result) {
		d.Keep(result.Parts)
		l.add(result)
	}})
	return cmp.Or(err, d.Context.Err())
}

func (l *launched) add(result *exec.Result) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rows += result.Fingerprint.Rows
	if result.Keys != nil {
		l.keys = append(l.keys, *result.Keys)
	}
	for _, b := range result.Blocks {
		if l.sent[b.Inlet] == nil {
			l.sent[b.Inlet] = new(shuffle.Measure)
		}
		l.sent[b.Inlet].Add(b.Measure)
	}
}

// hasSent reports whether the finished tasks have sent a limit all the rows that it takes.
func (l *launched) hasSent(limit *plan.Stage) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	sent := l.sent[plan.Inlet{Stage: limit.ID}]
	return sent != nil && sent.Records >= int64(limit.Node.Limit)
}

// sample tries two of a source's splits, to see how many of its rows would reach a join.
func (d *driver) sample(phase *plan.Phase) error {
	in, l := d.inputs[phase.Head], &launched{phase: phase}
	splits := slices.Collect(in.splits)
	var tasks []Task
	var size int64
	for _, i := range []int{len(splits) / 4, 3 * len(splits) / 4} {
		spec := exec.Spec{Phase: phase.Number, Indexes: slices.Repeat([]int{i}, len(phase.Vertices))}
		tasks, size = append(tasks, Task{Spec: spec, Split: splits[i]}), size+splits[i].Size
	}
	if err := d.run(l, slices.Values(tasks)); err != nil {
		return err
	}
	l.wait()
	d.schedule.EndSample(phase, int64(float64(l.rows)*float64(in.Bytes)/float64(max(1, size))), l.keys)
	return nil
}

func (d *driver) tasksOf(l *launched, in input) iter.Seq[Task] {
	phase, limit := l.phase, d.Plan.Limit(l.phase)
	ofRound := d.inputOf(phase)
	return func(yield func(Task) bool) {
		count, size := 0, int64(0)
		for split := range in.splits {
			spec := d.nextSpec(phase, split.MoreInputs)
			spec.Slice = lo.NthOrEmpty(phase.Slices, count)
			count, size = count+1, size+split.Size
			if in.Tasks == 0 {
				d.record.expect(phase, count, size)
			}
			if !yield(Task{spec, split, d.taskInput(phase.HeadStage(), ofRound, spec, split)}) {
				return
			}
			if limit != nil && l.hasSent(limit) { // The tasks so far come first, so later ones could add nothing.
				d.record.expect(phase, count, size)
				return
			}
		}
	}
}

// nextSpec numbers a task, once each sink that holds tasks back lets it start.
func (d *driver) nextSpec(phase *plan.Phase, moreInputs int) exec.Spec {
	spec := exec.Spec{Phase: phase.Number, Ordinal: d.tasks, Indexes: make([]int, len(phase.Vertices))}
	d.tasks++
	for i, v := range phase.Vertices {
		id := v.Stage.ID
		if paced, ok := d.destinations[id].(task.Paced); ok {
			paced.AwaitTurn(d.Context, d.started[id])
			d.unrepeatable.Store(true)
		}
		if v.Role == plan.Stores {
			continue
		}
		spec.Indexes[i] = d.started[id]
		d.started[id]++
		if v.Stage.Node.Kind == plan.Mapper { // It has a number for each input.
			d.started[id] += moreInputs
		}
	}
	return spec
}
