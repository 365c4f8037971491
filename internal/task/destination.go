package task

import (
	"context"
	"errors"
)

// Destination is a sink during one job.
type Destination interface {
	// NewWriter is called by each task, whose number is step.Index.
	NewWriter(step *Step) (Writer, error)
	// Keep takes what a task that succeeded wrote, in this process or another. Tasks' parts come at the same time.
	Keep(task int, part Part)
}

// Writer takes one attempt's pairs.
type Writer interface {
	Consumer
	// Close is called after the last pair, unless the attempt has failed.
	Close() (Part, error)
	// Discard is called last if the attempt has failed. The pairs must vanish.
	Discard() error
}

// Restager is a Destination that can take the parts of an earlier run, with their files.
type Restager interface {
	// Restage stages what lies at from as a task's file, and gives that its name in this run.
	Restage(task int, file *StagedFile, from string) error
}

// Finisher is a Destination that has work left when every task has succeeded.
type Finisher interface{ Finish() error }

// Rewriter is a Destination that runs tasks of its own, by Job.Parallel, when all of the plan's have succeeded.
type Rewriter interface{ Rewrite() error }

// Versioned is a Destination whose files also depend on what it found when it opened.
type Versioned interface{ Version() string }

// Transactional is a Destination that commits outside the job's file commit, after it.
type Transactional interface {
	Prepare(ctx context.Context) error
	Commit(ctx context.Context) error
	Abort(ctx context.Context) error
}

// ErrRolledBack marks the error of a Commit that is known to have changed nothing.
var ErrRolledBack = errors.New("it was rolled back")

// Paced is a Destination that holds tasks back, so that they wait without a worker.
type Paced interface {
	// AwaitTurn returns when the task may start, or ctx ends.
	AwaitTurn(ctx context.Context, index int)
}
