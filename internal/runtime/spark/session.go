package spark

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/engine"
	"github.com/mr2/mr2/internal/exec"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/task"
)

// maxProbingTasks bounds the tasks that share a source's probes.
const maxProbingTasks = 2000

type session struct {
	Runtime
	job         *engine.Job
	application atomic.Pointer[application]
	resources   [][][]byte
	// sides has the parts of every small side so far.
	sides []exec.Part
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
	if j := s.job; s.application.Load() == nil {
		a, err := s.submitApplication(j.Job, pack(brief{
			JobID: j.ID, Plan: fingerprint(j.Plan), Pipeline: s.Pipeline, Args: s.Args, Memory: j.Pool.Memory, Retries: j.Config.Retries, TaskTimeout: j.Config.TaskTimeout,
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
	r.Shared = pack(shared{})
	err := s.run(r, func(task int, done *report) error {
		if answers[task] = done.Answers; done.Err != nil {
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

func (s *session) Run(given engine.Round) (wait func(), err error) {
	phase, head, tasks := given.Phase, given.Phase.Head.Stage, slices.Collect(given.Tasks)
	r := round{Number: phase.Number, Name: head.Name, Kind: head.ID, After: lo.Map(phase.After, func(p *plan.Phase, _ int) int { return p.Number })}
	r.Feeds = slices.ContainsFunc(phase.Vertices, (*plan.Vertex).IsShuffle)
	r.Shared = pack(shared{s.resources, lo.Filter(s.sides, func(part exec.Part, _ int) bool {
		return slices.ContainsFunc(phase.Vertices, func(v *plan.Vertex) bool { return v.Stage.Side != nil && v.Stage.Side.ID == part.Stage })
	})})
	a := assignment{Spec: exec.Spec{Phase: phase.Number}, TakesFrames: head.Shuffle != nil, Shuffles: given.Shuffles, Entered: s.job.Entered()}
	if head.Shuffle != nil && head.Shuffle.Sampled && len(tasks) > 1 {
		if r.Repartition, err = s.chooseRanges(r, a); err != nil {
			return nil, err
		}
	}
	for _, t := range tasks {
		a.Spec, a.Split, a.Size = t.Spec, descriptorOf(t.Split, 0), t.Split.Size
		r.Tasks = append(r.Tasks, pack(a))
	}
	return func() {}, s.run(r, func(task int, done *report) error { return s.keep(head, tasks[task].Split.Size, done) })
}

// chooseRanges returns the assignment that divides a round's input into sampled ranges.
func (s *session) chooseRanges(r round, a assignment) (_ []byte, err error) {
	a.Duty = choosingRanges
	a.Boundaries, err = s.ask(round{Name: "ranges of " + r.Name, After: r.After, Kind: firstSamples + r.Kind, Tasks: [][]byte{pack(a)}})
	a.Duty = repartitioning
	return pack(a), err
}

func (s *session) keep(head *plan.Stage, size int64, done *report) error {
	attempts := lo.Map(done.Attempts, func(a remoteAttempt, _ int) engine.Attempt { return a.local() })
	if done.Err != nil {
		s.job.Record(head, size, attempts, nil)
		return done.Err
	}
	s.job.Record(head, size, attempts, &done.Totals)
	s.job.Keep(done.Parts)
	s.sides = append(s.sides, lo.Filter(done.Parts, func(part exec.Part, _ int) bool { return part.Rows != nil })...)
	return nil
}
