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
	return &session{Runtime: r, Job: job, shuffles: map[int]*shuffle.Runs{}, shares: job.NewShares()}, nil
}

type session struct {
	Runtime
	*engine.Job
	// shuffles is by the ID of the stage after each.
	shuffles map[int]*shuffle.Runs
	shares   *engine.Shares
}

func (s *session) Close() {}

func (s *session) Release(stage *plan.Stage, isRead bool) {
	s.shares.Release(stage.ID)
	if !isRead {
		s.shuffles[stage.ID].Free()
	}
}

func (s *session) Run(round engine.Round) (wait func(), err error) {
	head, links, written := round.HeadStage(), exec.Links{Intakes: map[int]*shuffle.Intake{}}, map[int]*shuffle.Runs{}
	for id, size := range round.Shuffles {
		written[id] = s.open(s.Plan.Stages[id], size)
		links.Intakes[id] = written[id].Intake
	}
	err = s.shares.Load(round.Phase, func(stage *plan.Stage, side int) shuffle.Side { return s.shuffles[stage.ID].Side(side) })
	if err != nil {
		return nil, err
	}
	links.Shared = s.shares.Values()
	var release func()
	if head.Shuffle != nil {
		if links.Sorted, err = s.seal(head, round.Slices); err != nil {
			return nil, fmt.Errorf("stage %q: %w", head.Name, err)
		}
		var finished atomic.Int64
		release = func() {
			if finished.Add(1) == int64(len(round.Slices)) {
				links.Sorted.Free()
			}
		}
	}
	keep := func(result *exec.Result) {
		for _, blocks := range result.Blocks {
			written[blocks.Stage].Add(blocks.Output)
		}
		round.Keep(result)
	}
	running := new(sync.WaitGroup)
	for t := range round.Tasks {
		if release != nil {
			t.Split.Release = release
		}
		if err := s.Launch(running, round.Phase, t, links, keep); err != nil {
			return nil, err
		}
	}
	return running.Wait, nil
}

func (s *session) open(stage *plan.Stage, size plan.Size) *shuffle.Runs {
	if s.shuffles[stage.ID] == nil {
		stored := stage.Stored()
		presort := (s.Sort == nil || stored.IsJoined) && stored.NeedsPresorting(stored.Partitions, size.Bytes, s.Pool.Workspace())
		s.shuffles[stage.ID] = &shuffle.Runs{Intake: s.NewIntake(&stored.Spec, size.Partitions, presort)}
		s.Defer(s.shuffles[stage.ID].Free)
	}
	return s.shuffles[stage.ID]
}

func (s *session) seal(stage *plan.Stage, slices []shuffle.Slice) (shuffle.Sorted, error) {
	runs := s.shuffles[stage.ID]
	runs.Seal(slices)
	if s.Sort == nil || !stage.IsSorted() {
		return runs, nil
	}
	defer runs.Free()
	return s.Sort(stage, runs)
}
