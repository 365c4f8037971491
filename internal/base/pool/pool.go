// Package pool divides one budget of memory, workers and open files among jobs.
//
// # Memory
//
// The budget has three parts, so that nobody ever waits for memory while
// holding what another waiter needs:
//
//   - Workspaces. A task gets all of its working memory before it starts, and
//     waits if there is none.
//   - Held data: shuffle output and lookups. It is granted at once or refused,
//     and what is refused goes to disk. A lookup cannot, so it sends others' data there.
//   - The reserve for records too large for a workspace. One task has it at a
//     time, and that task waits for nothing else.
//
// # Fairness
//
// Waiters are served in order and each job queues one task at a time, so jobs
// take turns at the workers whatever their size.
package pool

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"
	"golang.org/x/sync/semaphore"
)

const (
	// MinMemory is the smallest budget.
	MinMemory = 1 << 20
	// MinFiles is the smallest cap on open files.
	MinFiles = 8

	maxDefaultMemory = 1 << 30
	maxDefaultFiles  = 1024
	minWorkspace     = 2 << 20
	// A larger workspace sorts no faster, and delays cancellation.
	maxWorkspace = 128 << 20
	// A large record exists as read, as the user's value and as encoded.
	copiesOfLargeRecord = 3
	maxBallast          = 32 << 20
)

// ErrBudget marks work that cannot fit the memory budget.
var ErrBudget = errors.New("memory budget too small")

// Limits are the sizes of a pool. A zero field takes its default.
type Limits struct {
	Memory  int64
	Workers int
	Files   int
}

// defaultMemory is found once, since reading a container's limit takes as long as a small job.
var defaultMemory = sync.OnceValue(func() int64 {
	budget := int64(maxDefaultMemory)
	for _, limit := range []memlimit.Provider{memlimit.FromSystem, memlimit.FromCgroup} {
		if allowed, err := limit(); err == nil && allowed > 0 {
			budget = min(budget, int64(allowed/4))
		}
	}
	return budget
})

func (l Limits) withDefaults() Limits {
	if l.Memory == 0 {
		l.Memory = defaultMemory()
	}
	if l.Workers == 0 {
		l.Workers = runtime.GOMAXPROCS(0)
	}
	if l.Files == 0 {
		l.Files = max(MinFiles, min(maxDefaultFiles, openFileLimit()/2))
	}
	return l
}

func (l Limits) validate() error {
	switch {
	case l.Memory < MinMemory:
		return fmt.Errorf("a memory budget of %d bytes is below the minimum of %s", l.Memory, Size(MinMemory))
	case l.Workers < 1:
		return fmt.Errorf("the number of workers is %d, and must be at least 1", l.Workers)
	case l.Files < MinFiles:
		return fmt.Errorf("a cap of %d open files is below the minimum of %d", l.Files, MinFiles)
	}
	return nil
}

// Size formats a number of bytes for a message.
func Size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

// Pool hands out its Limits. Workers is what the memory allows.
type Pool struct {
	Limits
	workspace, work, holdable int64
	taskFileCap, jobFileCap   int

	workers, working, reserve, lending *semaphore.Weighted
	taskFiles, jobFiles                *semaphore.Weighted
	holdings

	mu   sync.Mutex
	jobs int
	idle [][]byte
	// ballast is never touched. The collector counts it as live, and so lets
	// as much garbage gather before it runs. Without it a job's heap is so small
	// that the collector never stops. Its room is that of the reserve.
	ballast []byte
	// busy and busyBytes count the slots that are taken.
	busy, busyBytes atomic.Int64
}

// New returns a pool. It holds no memory while no job runs.
func New(limits Limits) (*Pool, error) {
	limits = limits.withDefaults()
	if err := limits.validate(); err != nil {
		return nil, err
	}
	p := &Pool{Limits: limits, holdings: holdings{holders: map[Holder]int64{}, waiting: map[*Pins]int64{}, unpinned: make(chan struct{})}}
	p.Workers = int(max(1, min(int64(p.Workers), p.Memory/2/minWorkspace)))
	p.workspace = min(maxWorkspace, p.Memory/2/int64(p.Workers))
	p.work = max(p.workspace*int64(p.Workers), p.Memory/4)
	p.holdable = p.Memory - p.work - p.Memory/4
	p.taskFileCap = p.Files / 4
	p.jobFileCap = p.Files - p.taskFileCap
	p.workers = semaphore.NewWeighted(int64(p.Workers))
	p.working = semaphore.NewWeighted(p.work)
	p.reserve = semaphore.NewWeighted(1)
	p.lending = semaphore.NewWeighted(1)
	p.taskFiles = semaphore.NewWeighted(int64(p.taskFileCap))
	p.jobFiles = semaphore.NewWeighted(int64(p.jobFileCap))
	return p, nil
}

// Workspace is the memory of a task with no special need.
func (p *Pool) Workspace() int64 { return p.workspace }

// Working is the memory of all running tasks together, and so the most that one can have.
func (p *Pool) Working() int64 { return p.work }

// Usage returns how many tasks run, and the memory that they and the held data take.
func (p *Pool) Usage() (tasks, bytes int64) {
	p.holdMu.Lock()
	defer p.holdMu.Unlock()
	return p.busy.Load(), p.busyBytes.Load() + p.held
}

// JobFiles is the most files that one job can be granted.
func (p *Pool) JobFiles() int { return p.jobFileCap }

// Admit waits until a job may open the files that it keeps beyond single
// tasks. The job calls leave when it ends.
func (p *Pool) Admit(ctx context.Context, files int) (leave func(), err error) {
	granted := int64(min(files, p.jobFileCap))
	if err := p.jobFiles.Acquire(ctx, granted); err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.jobs++
	return func() {
		p.jobFiles.Release(granted)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.jobs--
		if p.jobs == 0 {
			p.dropIdle()
			p.ballast = nil
		}
	}, nil
}

// CannotHold is the error for n bytes that a reader must have at once, and that are more than half the budget.
func (p *Pool) CannotHold(what string, n int64) error { return p.tooSmall(what, n, 4*n) }

// MaxRecord is the size of the largest record that fits.
func (p *Pool) MaxRecord() int64 { return p.Memory / 4 / copiesOfLargeRecord }

// CheckRecord returns an error if a record of this size cannot fit.
func (p *Pool) CheckRecord(size int64) error {
	if size > p.MaxRecord() {
		return p.tooSmall("a record", size, 4*copiesOfLargeRecord*(size+1))
	}
	return nil
}

func (p *Pool) tooSmall(what string, size, budget int64) error {
	const mebibyte = 1 << 20
	return fmt.Errorf("%w: %s of %s needs a budget of %d MiB, and the job has %s",
		ErrBudget, what, Size(size), (budget+mebibyte-1)/mebibyte, Size(p.Memory))
}
