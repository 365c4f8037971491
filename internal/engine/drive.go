package engine

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/exec"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/task"
)

// input is an opened source.
type input struct {
	splits iter.Seq[task.Split]
	// count is 0 if it is not known.
	count int
	size  int64
}

// driver hands out rounds. It numbers and sizes them as it goes, so nothing of that depends on timing.
type driver struct {
	*Job
	session Session
	inputs  map[*plan.Stage]input
	// waits has what awaits the end of each round.
	waits []func()
	// shuffles has the size of each that a round has been given, and records how many the complete ones got.
	shuffles map[int]Size
	records  map[int]int64
	// started counts the tasks of each stage, by ID, and launched those of the job.
	started  []int
	launched int
}

func newDriver(j *Job, session Session) *driver {
	return &driver{Job: j, session: session, inputs: map[*plan.Stage]input{}, shuffles: map[int]Size{}, records: map[int]int64{}, started: make([]int, len(j.Plan.Stages))}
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
	for i := 0; i < len(d.Plan.Resources) && err == nil; i++ {
		err = d.loadResource(d.Plan.Resources[i])
	}
	for i := 0; i < len(d.Plan.Phases) && err == nil; i++ {
		err = d.runPhase(d.Plan.Phases[i])
	}
	return err
}

func (j *Job) openEach(kind plan.Kind, open func(*plan.Stage) error) error {
	for _, s := range j.Plan.Stages {
		if j.PrepareFor(s); s.Node.Kind != kind {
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
		d.inputs[s] = d.feed(s)
		return d.Context.Err()
	}
	if len(splits) == 0 { // Setup and Cleanup run even so.
		splits = []task.Split{task.EmptySplit()}
	}
	d.inputs[s] = input{slices.Values(splits), len(splits), lo.SumBy(splits, func(split task.Split) int64 { return split.Size })}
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

func (d *driver) runPhase(phase *plan.Phase) error {
	head := phase.Head.Stage
	for _, before := range slices.Concat(phase.After, phase.Sides) {
		d.waits[before.Number]()
	}
	if err := d.Context.Err(); err != nil {
		return err
	}
	if size, shuffled := d.shuffles[head.ID]; shuffled {
		d.Logger.Debug("shuffle complete", "stage", head.Name, "partitions", size.Partitions)
		d.records[head.ID] = d.record.recordsInto(head)
		d.inputs[head] = input{splits: slices.Values(slices.Repeat([]task.Split{{Size: size.Bytes / int64(size.Partitions)}}, size.Partitions)), count: size.Partitions}
	}
	round, sizes := Round{Phase: phase, Shuffles: map[int]Size{}}, d.estimate()
	for _, v := range phase.Vertices {
		if id := v.Stage.ID; v.Stage.Shuffle != nil {
			round.Shuffles[id], d.shuffles[id] = sizes[id], sizes[id]
		}
	}
	round.Tasks = d.tasksOf(phase, d.inputOf(round))
	for _, later := range d.Plan.Phases[phase.Number:] {
		size, in := sizes[later.Head.Stage.ID], d.inputs[later.Head.Stage]
		d.record.expect(later, cmp.Or(size.Partitions, in.count), cmp.Or(size.Bytes, in.size))
	}
	d.PrepareFor(head)
	wait, err := d.session.Run(round)
	d.waits = append(d.waits, wait)
	return cmp.Or(err, d.Context.Err())
}

// estimate sizes each shuffle that is still open by the stages before it. United branches add up, which in a
// loop would double a size in each round. So what passes a complete shuffle counts for no more than the
// job's sources, unless its records show that it has grown.
func (d *driver) estimate() map[int]Size {
	sizes, bytes := map[int]Size{}, make([]int64, len(d.Plan.Stages))
	sources := lo.SumBy(lo.Values(d.inputs), func(in input) int64 { return in.size })
	for _, s := range d.Plan.Stages {
		size := d.inputs[s].size
		for _, in := range s.Inputs {
			size = min(size+bytes[in.ID], 1<<60)
		}
		if s.Shuffle != nil {
			partitions := defaultReducers(size)
			sizes[s.ID] = cmp.Or(d.shuffles[s.ID], Size{cmp.Or(s.Shuffle.Partitions, partitions), size})
		}
		if records, complete := d.records[s.ID]; complete {
			size = min(size, max(sources, task.SizeOfRows(int(records))))
		}
		bytes[s.ID] = size
	}
	return sizes
}

func (d *driver) tasksOf(phase *plan.Phase, input string) iter.Seq[Task] {
	in := d.inputs[phase.Head.Stage]
	return func(yield func(Task) bool) {
		count, size := 0, int64(0)
		for split := range in.splits {
			if count, size = count+1, size+split.Size; in.count == 0 {
				d.record.expect(phase, count, size)
			}
			if !yield(Task{d.nextSpec(phase, split.MoreInputs), split, d.taskInput(phase.Head.Stage, input, split)}) {
				return
			}
		}
	}
}

// nextSpec numbers a task, once each sink that holds tasks back lets it start.
func (d *driver) nextSpec(phase *plan.Phase, moreInputs int) exec.Spec {
	spec := exec.Spec{Phase: phase.Number, Ordinal: d.launched}
	d.launched++
	for _, v := range phase.Vertices {
		id := v.Stage.ID
		if paced, ok := d.destinations[id].(task.Paced); ok {
			paced.AwaitTurn(d.Context, d.started[id])
			d.unrepeatable.Store(true)
		}
		if v.IsShuffle() { // A shuffle's records are ordered by the task that wrote them.
			spec.Indexes = append(spec.Indexes, spec.Indexes[0])
			continue
		}
		spec.Indexes = append(spec.Indexes, d.started[id])
		if d.started[id]++; v.Stage.Node.Kind == plan.Mapper { // It has a number for each input.
			d.started[id] += moreInputs
		}
	}
	return spec
}

func defaultReducers(size int64) int {
	each := task.Portion(size, task.BytesPerReducer)
	return int(max(1, min(plan.MaxReducers, (size+each-1)/each)))
}
