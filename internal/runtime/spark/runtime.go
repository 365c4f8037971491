// Package spark is the runtime that has Apache Spark start this program for each task, and carry the blocks.
package spark

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/engine"
	"github.com/mr2/mr2/internal/exec"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
)

// Runtime has the fields of the public Config.
type Runtime struct {
	Master, Pipeline string
	Args             []string
	Settings         map[string]string
	Submit, Binary   string
}

// Name implements engine.Runtime.
func (Runtime) Name() string { return "spark" }

var errDriverOnly = errors.New("the source exists only in this process, which a cluster cannot reach: put its rows in files or a table")

// Check implements engine.Runtime.
func (r Runtime) Check(p *plan.Plan) error {
	var faults []error
	for _, s := range p.Stages {
		source, sink := s.Node.Source, s.Node.Sink
		switch {
		case source != nil && source.Restore == nil:
			faults = append(faults, s.Fault(s.Node.Site, errDriverOnly))
		case source != nil && source.OneShot:
			faults = append(faults, s.Fault(s.Node.Site, plan.ErrOneShot))
		case sink != nil && !sink.Shared:
			faults = append(faults, s.Fault(s.Node.Site, errors.New("the sink exists only in this process, which a cluster cannot reach: write files or a table")))
		}
	}
	for _, resource := range p.Resources {
		if resource.Source.Restore == nil {
			faults = append(faults, fmt.Errorf("resource %q: %w", resource.Name, errDriverOnly))
		}
	}
	_, err := r.submit()
	if os.Getenv(workerVariable) != "" {
		err = errors.New("this process is a worker, and would start Spark again: call spark.Serve first in main")
	} else if r.Pipeline == "" {
		err = errors.New("the spark.Config names no pipeline")
	}
	return errors.Join(plan.Invalid(faults), err)
}

// Start implements engine.Runtime. Spark itself starts with the first round, when all has opened.
func (r Runtime) Start(job *engine.Job) (engine.Session, error) {
	return &session{Runtime: r, job: job, samplers: map[int]*shuffle.Sampler{}, brief: brief{
		JobID: job.ID, Plan: fingerprint(job.Plan), Pipeline: r.Pipeline, Args: r.Args,
		Memory: job.Pool.Memory, Retries: job.Config.Retries, TaskTimeout: job.Config.TaskTimeout,
	}}, nil
}

type session struct {
	Runtime
	job         *engine.Job
	brief       brief
	application atomic.Pointer[application]
	// samplers is by stage ID.
	samplers map[int]*shuffle.Sampler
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
	s.brief.Resources = append(s.brief.Resources, lo.Map(splits, descriptorOf))
	return nil
}

func (s *session) Close() {
	if a := s.application.Load(); a != nil {
		a.close()
	}
}

// Run takes the first report of each task, so an attempt that Spark repeats counts for nothing.
func (s *session) Run(given engine.Round) (wait func(), err error) {
	if s.application.Load() == nil {
		a, err := s.submitApplication(s.job.Job, pack(s.brief))
		if err != nil {
			return nil, err
		}
		s.application.Store(a)
	}
	tasks := slices.Collect(given.Tasks)
	r, reported := s.spell(given, tasks), map[int]bool{}
	err = s.application.Load().run(r, func(task int, packed []byte) error {
		var done report
		if err := unpack(packed, &done); err != nil || reported[task] {
			return err
		}
		reported[task] = true
		return s.keep(given.Phase.Head.Stage, tasks[task].Split.Size, &done)
	})
	if err == nil && len(reported) != len(r.Tasks) {
		err = fmt.Errorf("stage %q: the cluster reported %d of %d tasks", r.Name, len(reported), len(r.Tasks))
	}
	return func() {}, err
}

func (s *session) spell(given engine.Round, tasks []engine.Task) round {
	phase, head := given.Phase, given.Phase.Head.Stage
	r := round{Phase: phase.Number, Name: head.Name, Shuffle: head.ID, After: lo.Map(phase.After, func(p *plan.Phase, _ int) int { return p.Number })}
	r.Sides = pack(lo.Filter(s.sides, func(part exec.Part, _ int) bool {
		return slices.ContainsFunc(phase.Vertices, func(v *plan.Vertex) bool { return v.Stage.Side != nil && v.Stage.Side.ID == part.Stage })
	}))
	r.Feeds = slices.ContainsFunc(phase.Vertices, (*plan.Vertex).IsShuffle)
	for id, size := range given.Shuffles {
		s.samplers[id] = cmp.Or(s.samplers[id], shuffle.NewSampler(&s.job.Plan.Stages[id].Shuffle.Spec, size.Partitions))
	}
	if sampler := s.samplers[head.ID]; sampler != nil {
		r.Repartition = pack(assignment{Spec: exec.Spec{Phase: phase.Number}, Shuffles: given.Shuffles, Repartition: true, Boundaries: sampler.Boundaries()})
	}
	for _, t := range tasks {
		r.Tasks = append(r.Tasks, pack(assignment{Spec: t.Spec, Split: descriptorOf(t.Split, 0), Size: t.Split.Size, Shuffles: given.Shuffles}))
	}
	return r
}

func (s *session) keep(head *plan.Stage, size int64, done *report) error {
	attempts := lo.Map(done.Attempts, func(a remoteAttempt, _ int) engine.Attempt { return a.local() })
	if done.Err != nil {
		s.job.Record(head, size, attempts, nil)
		return done.Err
	}
	s.job.Record(head, size, attempts, &done.Totals)
	for id, samples := range done.Samples {
		s.samplers[id].Add(samples)
	}
	s.job.Keep(done.Parts)
	s.sides = append(s.sides, lo.Filter(done.Parts, func(part exec.Part, _ int) bool { return part.Rows != nil })...)
	return nil
}
