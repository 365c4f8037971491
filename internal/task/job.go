// Package task holds what the parts of a running job share: the job's
// environment, one task's state, and the contracts of sources and sinks.
package task

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/commit"
	"github.com/mr2/mr2/internal/ledger"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle/spill"
	"github.com/mr2/mr2/internal/storage"
)

// Env is what a running task may use. It does not change once tasks run.
type Env struct {
	FS         storage.FS
	Logger     *slog.Logger
	Pool       *pool.Pool
	Disk       *spill.Disk
	Settings   map[string]string
	Resources  Resources
	Rejections Rejections
	// ForceSpills makes every sorter tiny and keeps nothing in memory.
	ForceSpills bool
}

// Job is what sources, sinks and resources are opened with. No task sees it.
type Job struct {
	*Env
	Context   context.Context
	ID        string
	SplitSize int64
	// FixedSplits is set if the user chose that size.
	FixedSplits bool
	// Pins is the memory that the job keeps for its lookups and shared tables. Loan is set while its resources are read.
	Pins *pool.Pins
	Loan *pool.Loan
	// Outputs stages the job's files.
	Outputs commit.Outputs
	// Entry is what the job adds to its outputs' ledgers.
	Entry *ledger.Entry
	// Unwritten is the user's choice for Replaced.
	Unwritten Unwritten
	// Opening names the stage whose source or sink is being opened.
	Opening string
	// Schema is that of its records, as the plan has it.
	Schema *schema.Columns
	// Note adds a line about that stage to the plan in the job's summary.
	Note func(text string)
	// Parallel runs n pieces of that stage's preparatory work on the pool's workers.
	Parallel func(n int, need pool.Need, work func(t *Task, i int) error) error
	// Delegate, if set, runs probes where the tasks run.
	Delegate func([]Probe) ([][]byte, error)

	mu       sync.Mutex
	shared   map[any]any
	deferred []func()
	checks   []func() error
}

// NewStore returns a store under the job's budget. The caller frees it.
func (e *Env) NewStore() *spill.Store {
	if e.ForceSpills {
		return spill.NewStore(nil, e.Disk)
	}
	return spill.NewStore(e.Pool, e.Disk)
}

// Defer runs release when the job ends, however it does.
func (j *Job) Defer(release func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.deferred = append(j.deferred, release)
}

// BeforeCommit has check run when every task has succeeded. Its error fails the job.
func (j *Job) BeforeCommit(check func() error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.checks = append(j.checks, check)
}

// Check runs what BeforeCommit was given.
func (j *Job) Check() error {
	for _, check := range j.checks {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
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
