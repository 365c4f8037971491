// Package task holds what the parts of a running job share: the job's
// environment, one task's state, and the contracts of sources and sinks.
package task

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/commit"
	"github.com/mr2/mr2/internal/shuffle/spill"
	"github.com/mr2/mr2/internal/storage"
)

// Job is the environment of one run of a plan.
type Job struct {
	Context   context.Context
	ID        string
	FS        storage.FS
	Logger    *slog.Logger
	Pool      *pool.Pool
	Disk      *spill.Disk
	Settings  map[string]string
	SplitSize int64
	// Commit stages the job's files.
	Commit *commit.Transaction
	// ForceSpills makes every sorter tiny and keeps nothing in memory.
	ForceSpills bool
	// Opening names the stage whose source or sink is being opened.
	Opening string
	// Parallel runs n pieces of preparatory work on the pool's workers.
	Parallel func(n int, need pool.Need, work func(t *Task, i int) error) error
	// Database returns the job's SQL engine, to the goroutine that opens sources. InSQL says that it is to do what it can.
	Database func() (Database, error)
	InSQL    bool
	// NoteQuery adds a statement to the job's summary.
	NoteQuery func(Query)
	// Spent is set once the job has read or delivered something that a second run could not.
	Spent atomic.Bool
	// Resources holds the value of each declared side input, loaded before any task runs.
	Resources map[*Resource]any

	mu       sync.Mutex
	shared   map[any]any
	deferred []func()
}

// NewStore returns a store under the job's budget. The caller frees it.
func (j *Job) NewStore() *spill.Store {
	if j.ForceSpills {
		return spill.NewStore(nil, j.Disk)
	}
	return spill.NewStore(j.Pool, j.Disk)
}

// Defer runs release when the job ends, however it does.
func (j *Job) Defer(release func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.deferred = append(j.deferred, release)
}

// End runs what was deferred, last first.
func (j *Job) End() {
	j.mu.Lock()
	deferred := j.deferred
	j.deferred = nil
	j.mu.Unlock()
	for _, release := range slices.Backward(deferred) {
		release()
	}
}

// Shared returns the job's one value for key, which open makes on first use.
// Only the goroutine that opens sources and sinks may call it.
func Shared[T any](j *Job, key any, open func() T) T {
	value, ok := j.shared[key].(T)
	if !ok {
		value = open()
		j.shared = lo.Assign(j.shared, map[any]any{key: value})
	}
	return value
}
