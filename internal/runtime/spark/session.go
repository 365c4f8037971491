package spark

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/engine"
	"github.com/mr2/mr2/internal/exec"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
)

// maxProbingTasks bounds the tasks that share a source's probes.
const maxProbingTasks = 2000

type session struct {
	Runtime
	job         *engine.Job
	application atomic.Pointer[application]
	resources   [][][]byte
	// sides has those that rounds may still need, by stage ID.
	sides map[int]side
}

func descriptorOf(split task.Split, _ int) []byte {
	if split.Descriptor == nil {
		return nil
	}
	return pack(split.Descriptor)
}

func (s *session) Load(_ *task.Resource, splits []task.Split) error {
	s.resources = append(s.resources, lo.Map(splits, descriptorOf))
	return nil
}

func (s *session) Close() {
	if a := s.application.Load(); a != nil {
		a.close()
	}
}

// run passes on the report of each task. Spark gives one, however many attempts it has made.
func (s *session) run(r round, take func(task int, done *report) error) error {
	j := s.job
	if s.application.Load() == nil {
		a, err := s.submitApplication(j.Job, pack(brief{
			JobID: j.ID, Plan: fingerprint(j.Plan), Pipeline: s.Pipeline, Args: s.Args,
			Memory: j.Pool.Memory, Retries: j.Config.Retries, TaskTimeout: j.Config.TaskTimeout, Shrink: j.Config.Shrink,
		}))
		if err != nil {
			return err
		}
		s.application.Store(a)
	}
	reported := 0
	err := s.application.Load().run(r, func(task int, packed []byte) error {
		var done report
		if err := unpack(packed, &done); err != nil {
			return err
		}
		reported++
		return take(task, &done)
	})
	if err == nil && reported != len(r.Tasks) {
		return fmt.Errorf("stage %q: the cluster reported %d of %d tasks", r.Name, reported, len(r.Tasks))
	}
	return err
}

// ask runs a round that is no phase, and returns its tasks' answers in their order.
func (s *session) ask(r round) ([][]byte, error) {
	answers := make([][][]byte, len(r.Tasks))
	if r.Shared == nil {
		r.Shared = pack(shared{})
	}
	err := s.run(r, func(task int, done *report) error {
		answers[task] = done.Answers
		if done.Err != nil {
			return done.Err
		}
		return nil
	})
	return slices.Concat(answers...), err
}

func (s *session) probe(probes []task.Probe) ([][]byte, error) {
	r := round{Name: "opening " + s.job.Opening}
	for some := range slices.Chunk(probes, len(probes)/maxProbingTasks+1) {
		r.Tasks = append(r.Tasks, pack(assignment{Duty: probing, Probes: some, Opening: s.job.Opening}))
	}
	return s.ask(r)
}

func (s *session) Release(stage *plan.Stage, _ bool) { delete(s.sides, stage.ID) }

// routed returns r with each of so many partitions sent to the tasks whose slices have it.
func (r round) routed(partitions int, slices []shuffle.Slice) round {
	r.Routes, r.Fanout = make([]int, partitions), make([]int, partitions)
	for _, slice := range slices {
		for p := slice.From; p < slice.To; p++ {
			r.Routes[p] = slice.Task - slice.Part
			r.Fanout[p]++
		}
	}
	return r
}

func (s *session) Run(given engine.Round) (wait func(), err error) {
	phase, head, tasks := given.Phase, given.HeadStage(), slices.Collect(given.Tasks)
	r := round{Number: phase.Number, Name: head.Name, Kind: head.ID, After: phase.After}.routed(phase.Shuffles[head.ID].Partitions,
		phase.Slices)
	r.Feeds = slices.ContainsFunc(phase.Vertices, phase.Writes)
	common := shared{Resources: s.resources, Cut: phase.Cut, Shuffles: phase.Shuffles, Sides: map[int]side{}}
	for _, stage := range phase.Shares() {
		if common.Sides[stage.ID], err = s.sideOf(stage, phase); err != nil {
			return nil, err
		}
	}
	r.Shared = pack(common)
	a := assignment{TakesFrames: head.Shuffle != nil, Ranges: len(tasks), CommittedSinks: s.job.CommittedSinks()}
	if head.Shuffle != nil && head.Shuffle.Sampled && len(tasks) > 1 {
		if r.Repartition, err = s.chooseRanges(r, a); err != nil {
			return nil, err
		}
	}
	for _, t := range tasks {
		a.Spec, a.Split, a.Size = t.Spec, descriptorOf(t.Split, 0), t.Split.Size
		r.Tasks = append(r.Tasks, pack(a))
	}
	return func() {}, s.run(r, func(task int, done *report) error { return s.keep(given, tasks[task].Split.Size, done) })
}

// sideOf has one task read all of a stage's first side, once.
func (s *session) sideOf(stage *plan.Stage, phase *plan.Phase) (side, error) {
	if known, ok := s.sides[stage.ID]; ok {
		return known, nil
	}
	partitions := phase.Shuffles[stage.ID].Partitions
	r := round{Name: "first side of " + stage.Name, Kind: stage.ID, After: phase.Sides[stage.ID]}.routed(partitions,
		shuffle.Even(partitions, 1))
	r.Shared = pack(shared{Cut: plan.Cut{Head: stage.ID, Choices: phase.Choices}, Shuffles: phase.Shuffles})
	r.Tasks = [][]byte{pack(assignment{Duty: summarizing, TakesFrames: true})}
	err := s.run(r, func(_ int, done *report) error {
		if done.Err != nil {
			return done.Err
		}
		s.sides[stage.ID] = done.Side
		return nil
	})
	return s.sides[stage.ID], err
}

// chooseRanges returns the assignment that divides a round's input into sampled ranges.
func (s *session) chooseRanges(r round, a assignment) (_ []byte, err error) {
	a.Duty = choosingRanges
	samples := round{Name: "ranges of " + r.Name, After: r.After, Kind: firstSamples + r.Kind, Shared: r.Shared, Tasks: [][]byte{pack(a)}}
	a.Boundaries, err = s.ask(samples.routed(1, shuffle.Even(1, 1)))
	a.Duty = repartitioning
	return pack(a), err
}

func (s *session) keep(round engine.Round, size int64, done *report) error {
	if round.Sample == nil {
		attempts := lo.Map(done.Attempts, func(a remoteAttempt, _ int) engine.Attempt { return a.local() })
		s.job.Record(round.HeadStage(), size, attempts, lo.Ternary(done.Err == nil, &done.Totals, nil))
	}
	if done.Err != nil {
		return done.Err
	}
	round.Keep(&exec.Result{Parts: done.Parts, Fingerprint: done.Fingerprint, Blocks: lo.Map(done.Sent, func(s sent, _ int) exec.Blocks {
		return exec.Blocks{Inlet: s.Inlet, Output: shuffle.Output{Measure: s.Measure}}
	})})
	return nil
}
