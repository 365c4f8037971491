// Package exec runs one attempt at one task. It does not know who schedules it, or where its result goes.
package exec

import (
	"cmp"
	"errors"

	"github.com/mr2/mr2/internal/base/pool"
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
}

// Links are what a task reads and writes.
type Links struct {
	// Split is read by a source, and Sorted by the stage after a shuffle.
	Split  task.Split
	Sorted shuffle.Sorted
	// Intakes and Destinations are by stage ID.
	Intakes      map[int]*shuffle.Intake
	Destinations []task.Destination
	// Verdict, if set, is called last, and may still fail the attempt.
	Verdict func() error
}

// Result is all that a task has done. Nothing of it counts until someone keeps it.
type Result struct {
	Blocks []Blocks
	Parts  []Part
	Totals task.Totals
	// Rejected has been counted against the job's limits.
	Rejected map[task.Rejecter]task.Rejected
	// IsReused is set if an earlier run did the work.
	IsReused bool
}

// Blocks is what a task wrote to the shuffle before a stage.
type Blocks struct {
	Stage int
	shuffle.Output
}

// Part is what a task wrote to a sink, under its number there.
type Part struct {
	Stage, Task int
	task.Part
}

// ErrNotUndone marks an attempt whose output may remain, which no retry can mend.
var ErrNotUndone = errors.New("a failed attempt could not be undone")

// Need returns what a task of a phase must have to read a split.
func Need(p *plan.Plan, phase int, split task.Split) pool.Need {
	need := p.Phases[phase].Need.Plus(split.Need)
	for _, s := range p.Labelled {
		need = need.Max(s.Binding.Need)
	}
	need.Shares += min(1, len(p.Labelled))
	return need
}

// Run runs an attempt, given the step of its phase's head. After an error, what it wrote is gone.
func Run(p *plan.Plan, spec Spec, links Links, head *task.Step) (result *Result, err error) {
	c := &chain{Plan: p, Spec: spec, Links: links, task: head.Task, steps: map[*plan.Vertex]*task.Step{}, writers: map[*plan.Vertex]task.Consumer{}}
	vertex := p.Phases[spec.Phase].Head
	c.task.Input = links.Split.Input
	c.task.Input.Label = cmp.Or(c.task.Input.Label, vertex.Stage.Node.Label)
	// What follows is deferred, so that it happens even if user code ends the goroutine.
	defer func() { result, err = c.end() }()
	defer c.closeStages()
	err = ErrGoexit
	defer func() { _ = head.Fail(err) }()
	return nil, Guard(head, func() error { return c.run(vertex, head) })
}
