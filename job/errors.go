package job

import (
	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/commit"
	"github.com/mr2/mr2/internal/engine"
	"github.com/mr2/mr2/internal/ledger"
	"github.com/mr2/mr2/internal/storage"
)

// A job's error wraps whatever a stage, source or sink returned, and the error
// of its context. These are the engine's own, for [errors.Is].
var (
	// ErrKilled follows [Running.Kill]. It is also a context.Canceled.
	ErrKilled = engine.ErrKilled
	// ErrTimeout marks a task that was silent for longer than [TaskTimeout].
	ErrTimeout = engine.ErrTimeout
	// ErrBudget marks something that cannot fit in [Memory]. The message names the budget that it needs.
	ErrBudget = pool.ErrBudget
	// ErrCommitted marks an error after the commit point. The files and tables are
	// committed, so running the job again would append their rows twice.
	ErrCommitted = commit.ErrCommitted
	// ErrInDoubt marks an error that hides whether the job committed, as when a store stops
	// answering at the commit point. The outputs are all old or all new: look before you retry.
	ErrInDoubt = commit.ErrInDoubt
	// ErrConflict marks a job that would have lost or repeated the work of another, which committed first. Run it again.
	ErrConflict = ledger.ErrConflict
	// ErrCorrupt marks stored data that failed its checksum.
	ErrCorrupt = storage.ErrCorrupt
)
