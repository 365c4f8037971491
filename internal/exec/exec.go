// Package exec runs one attempt at one task. It does not know who schedules it, or where its result goes.
package exec

import (
	"cmp"
	"errors"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/join"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
)

// Spec is plain data that tells one task of a plan from the others.
type Spec struct {
	Phase int
	// Ordinal numbers the task within the job.
	Ordinal int
	// Indexes numbers it within the stage of each of the phase's vertices.
	Indexes []int
	// Slice is what it reads of a shuffle.
	Slice shuffle.Slice
}

// Links are what a task reads and writes.
type Links struct {
	// Split is read by a source, and Sorted by the stage after a shuffle.
	Split  task.Split
	Sorted shuffle.Sorted
	// Intakes, Destinations and Shared are by stage ID. Shared has a *join.Shared for a join, and its map for a lookup.
	Shared       map[int]any
	Intakes      map[int]*shuffle.Intake
	Destinations []task.Destination
	// Verdict, if set, is called last, and may still fail the attempt.
	Verdict func() error
	// Fingerprints asks for the result's. With IsTrial that is all: the task writes nothing.
	Fingerprints, IsTrial bool
}

// Result is all that a task has done. Nothing of it counts until someone keeps it.
type Result struct {
	Blocks []Blocks
	Parts  []Part
	Totals task.Totals
	// Rejected has been counted against the job's limits.
	Rejected map[task.Rejecter]task.Rejected
	// Fingerprint is set if it was asked for.
	Fingerprint Fingerprint
	// Keys is set by the sample of a join whose keys are integers.
	Keys *join.KeyRange
	// IsReused is set if an earlier run did the work.
	IsReused bool
}

// Blocks is what a task wrote to the shuffle before a stage.
type Blocks struct {
	plan.Inlet
	shuffle.Output
}

// Part is what a task wrote to a sink, under its number there.
type Part struct {
	Stage, Task int
	task.Part
}

// ErrNotUndone marks an attempt whose output may remain, which no retry can mend.
var ErrNotUndone = errors.New("a failed attempt could not be undone")

// Need returns what a task of a phase must have.
func Need(p *plan.Plan, phase *plan.Phase, links Links) pool.Need {
	need := phase.Need.Plus(links.Split.Need)
	for _, v := range phase.Vertices {
		if v.Role == plan.Probes {
			need = need.Plus(links.Shared[v.Stage.ID].(*join.Shared).ProbeNeed())
		}
	}
	for _, s := range p.Labelled {
		need = need.Max(s.Binding.Need)
	}
	need.Shares += min(1, len(p.Labelled))
	return need
}

// Run runs an attempt, given the step of its phase's head. After an error, what it wrote is gone.
func Run(p *plan.Plan, phase *plan.Phase, spec Spec, links Links, head *task.Step) (result *Result, err error) {
	c := &chain{
		Plan: p, phase: phase, Spec: spec, Links: links, task: head.Task,
		steps: map[*plan.Vertex]*task.Step{}, lasting: map[*plan.Vertex]task.Consumer{},
	}
	vertex := phase.Vertices[0]
	c.task.Input, c.task.KeepsTurns = links.Split.Input, len(p.Labelled) > 0
	c.task.Input.Label = cmp.Or(c.task.Input.Label, vertex.Stage.Node.Label)
	// What follows is deferred, so that it happens even if user code ends the goroutine.
	defer func() { result, err = c.end() }()
	defer c.closeStages()
	err = ErrGoexit
	defer func() { _ = head.Fail(err) }()
	return nil, Guard(head, func() error { return c.run(vertex, head) })
}
