package engine

import (
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/task"
)

// Cluster runs a job's tasks in other processes, each of which calls Work.
type Cluster interface {
	Name() string
	// Check reports what would keep Start from working.
	Check() error
	// Start gives every worker the brief.
	Start(job *task.Job, brief []byte) (Application, error)
}

// Application is one job on a cluster.
type Application interface {
	// Run returns when the round has ended. Meanwhile it passes on each task's report at least once.
	Run(round Round, report func(task int, packed []byte) error) error
	// Close returns when no task runs any more.
	Close()
}

// Round is the tasks of one phase.
type Round struct {
	Phase int      `json:"phase"`
	Name  string   `json:"name"`
	Tasks [][]byte `json:"tasks"`
	// Task i takes the blocks for partition i of Shuffle that the phases After have sent.
	// If Cut is set, each of those tasks' blocks first pass through a worker with that assignment.
	After   []int  `json:"after"`
	Shuffle int    `json:"shuffle"`
	Cut     []byte `json:"cut"`
	// Feeds is set if a later round takes blocks from this one.
	Feeds bool `json:"feeds"`
}

func placeOf(split task.Split) []byte {
	if split.Place == nil {
		return nil
	}
	return pack(split.Place)
}

func (d *driver) driveCluster() error {
	b := brief{JobID: d.ID, Plan: fingerprint(d.Plan), Memory: d.job.Pool.Memory, Retries: d.Config.Retries, TaskTimeout: d.Config.TaskTimeout}
	for _, resource := range d.Plan.Resources {
		d.prepare(stageOf(resource))
		in, err := d.open(stageOf(resource))
		if err != nil {
			return fmt.Errorf("resource %q: %w", resource.Name, err)
		}
		b.Resources = append(b.Resources, lo.Map(slices.Collect(in.splits), func(split task.Split, _ int) []byte { return placeOf(split) }))
	}
	d.openExchanges()
	b.Partitions = lo.Map(d.Plan.Stages, func(s *plan.Stage, _ int) int { return d.inputs[s].count })
	application, err := d.Config.Cluster.Start(d.job, pack(b))
	if err != nil {
		return err
	}
	d.application.Store(&application)
	for i := 0; i < len(d.Plan.Phases) && err == nil; i++ {
		err = d.runRound(application, i)
	}
	return err
}

func (d *driver) newRound(number int) Round {
	phase := d.Plan.Phases[number]
	head := phase.Head.Stage
	round := Round{Phase: number, Name: head.Name, Shuffle: head.ID, After: lo.Map(phase.After, func(p *plan.Phase, _ int) int { return slices.Index(d.Plan.Phases, p) })}
	round.Feeds = slices.ContainsFunc(d.Plan.Phases, func(later *plan.Phase) bool { return slices.Contains(later.After, phase) })
	in := d.inputs[head]
	if head.Shuffle != nil {
		in.splits = slices.Values(slices.Repeat([]task.Split{{Size: in.size / int64(in.count)}}, in.count))
		d.exchanges[head.ID].Seal()
		if boundaries, cut := d.exchanges[head.ID].Ranges(); cut {
			round.Cut = pack(assignment{Phase: number, Cut: true, Boundaries: boundaries})
		}
	}
	for split := range in.splits {
		spec := d.nextTask(phase, split)
		a := assignment{Phase: number, Ordinal: spec.ordinal, Place: placeOf(split), Size: split.Size}
		phase.Head.Walk(func(v *plan.Vertex) { a.Indexes = append(a.Indexes, spec.indexes[v]) })
		round.Tasks = append(round.Tasks, pack(a))
	}
	return round
}

// runRound takes the first report of each task, so an attempt that the cluster repeats counts for nothing.
func (d *driver) runRound(application Application, number int) error {
	round, reported := d.newRound(number), map[int]bool{}
	err := application.Run(round, func(task int, packed []byte) error {
		var done report
		if err := unpack(packed, &done); err != nil || reported[task] {
			return err
		}
		reported[task] = true
		d.record.addRemote(d.Plan.Phases[number].Head.Stage, &done)
		if done.Err != nil {
			return done.Err
		}
		d.adopt(&done)
		return nil
	})
	if err == nil && len(reported) != len(round.Tasks) {
		return fmt.Errorf("stage %q: the cluster reported %d of %d tasks", round.Name, len(reported), len(round.Tasks))
	}
	return err
}

func (d *driver) adopt(done *report) {
	for id, samples := range done.Samples {
		d.exchanges[id].AddSamples(samples)
	}
	for _, kept := range done.Files {
		destination := d.destinations[kept.Stage].(fileDestination).Files()
		for _, file := range kept.Files {
			destination.Output.Adopt(done.Attempt, file.Name)
		}
		if destination.Keep != nil {
			destination.Keep(kept.Task, kept.Files)
		}
	}
}
