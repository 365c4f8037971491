// Package local runs tasks on this process's goroutines. Their blocks stay where they were written.
package local

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/mr2/mr2/internal/engine"
	"github.com/mr2/mr2/internal/exec"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/shuffle"
)

// Runtime is mr2's own.
type Runtime struct {
	// Sort, if set, sorts each complete shuffle in place of its readers. The runs are freed afterwards.
	Sort func(s *plan.Stage, runs *shuffle.Runs) (shuffle.Sorted, error)
}

// Name is the original's word for its own engine.
func (Runtime) Name() string { return "lot" }

// Check implements engine.Runtime.
func (Runtime) Check(*plan.Plan) error { return nil }

// Start implements engine.Runtime.
func (r Runtime) Start(job *engine.Job) (engine.Session, error) {
	return &session{Runtime: r, Job: job, shuffles: map[int]*shuffle.Runs{}}, nil
}

type session struct {
	Runtime
	*engine.Job
	// shuffles is by the ID of the stage after each.
	shuffles map[int]*shuffle.Runs
}

func (s *session) Close() {}

func (s *session) Run(round engine.Round) (wait func(), err error) {
	head, intakes, written := round.Phase.Head.Stage, map[int]*shuffle.Intake{}, map[int]*shuffle.Runs{}
	for id, size := range round.Shuffles {
		written[id] = s.open(s.Plan.Stages[id], size)
		intakes[id] = written[id].Intake
	}
	var sorted shuffle.Sorted
	var release func()
	if head.Shuffle != nil {
		if sorted, err = s.seal(head); err != nil {
			return nil, fmt.Errorf("stage %q: %w", head.Name, err)
		}
		var finished atomic.Int64
		release = func() {
			if finished.Add(1) == int64(round.Shuffles[head.ID].Partitions) {
				sorted.Free()
			}
		}
	}
	keep := func(result *exec.Result) {
		for _, blocks := range result.Blocks {
			written[blocks.Stage].Add(blocks.Output)
		}
		s.Keep(result.Parts)
	}
	running := new(sync.WaitGroup)
	for t := range round.Tasks {
		if release != nil {
			t.Split.Release = release
		}
		if err := s.Launch(running, t, sorted, intakes, keep); err != nil {
			return nil, err
		}
	}
	return running.Wait, nil
}

func (s *session) open(stage *plan.Stage, size engine.Size) *shuffle.Runs {
	if s.shuffles[stage.ID] == nil {
		spec := &stage.Shuffle.Spec
		presort := s.Sort == nil && spec.NeedsPresorting(size.Partitions, size.Bytes, s.Pool.Workspace())
		s.shuffles[stage.ID] = &shuffle.Runs{Intake: s.NewIntake(spec, size.Partitions, presort)}
		s.Defer(s.shuffles[stage.ID].Free)
	}
	return s.shuffles[stage.ID]
}

func (s *session) seal(stage *plan.Stage) (shuffle.Sorted, error) {
	runs := s.shuffles[stage.ID]
	if runs.Seal(); s.Sort == nil {
		return runs, nil
	}
	defer runs.Free()
	return s.Sort(stage, runs)
}
