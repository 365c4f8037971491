package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/mr2/mr2/internal/commit"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/shuffle/spill"
	"github.com/mr2/mr2/internal/task"
)

const (
	maxScratchFiles = 8
	maxSyncers      = 32
	// filesPerOutput are its two locks and a journal.
	filesPerOutput = 3
)

// execution is one try at a whole run, on one engine.
type execution struct {
	*Run
	job    *task.Job
	cancel context.CancelCauseFunc
	watch  *watch
	// direct runs on the driver's goroutine, and starts all the work.
	direct func() error
	// database is nil until it is needed.
	database Database
	// application is set on a cluster's driver, and attemptID on its workers.
	application atomic.Pointer[Application]
	attemptID   string

	// By stage ID. The driver sets them before any task starts.
	exchanges    []*shuffle.Exchange
	destinations []task.Destination

	mu    sync.Mutex
	users []namedTransaction // that are neither committed nor aborted
}

type namedTransaction struct {
	task.Transactional
	name string
}

func (r *Run) newExecution(ctx context.Context) *execution {
	config, stages := r.Config, len(r.Plan.Stages)
	e := &execution{Run: r, exchanges: make([]*shuffle.Exchange, stages), destinations: make([]task.Destination, stages)}
	ctx, e.cancel = context.WithCancelCause(ctx)
	e.job = &task.Job{
		Context: ctx, ID: r.ID, FS: config.FS, Logger: config.Logger, Pool: config.Pool,
		Settings: r.Plan.Settings, SplitSize: cmp.Or(r.Plan.SplitSize, plan.DefaultSplitSize),
		ForceSpills: config.ForceSpills, Resources: map[*task.Resource]any{},
		Database: func() (task.Database, error) { return e.openDatabase() }, NoteQuery: r.record.noteQuery,
	}
	e.watch, e.direct = newWatch(e), e.drive
	return e
}

// wasStopped reports whether err came from outside the job.
func (r *execution) wasStopped(err error) bool {
	ctx := r.job.Context
	return err != nil && ctx.Err() != nil && errors.Is(err, ctx.Err()) && !errors.As(context.Cause(ctx), new(*failure))
}

func (r *execution) execute() error {
	job, p := r.job, r.Config.Pool
	scratchFiles := max(1, min(p.Workers, maxScratchFiles, p.JobFiles()/4))
	syncers, outputs := max(1, min(maxSyncers, p.JobFiles()/4)), 0
	for _, s := range r.Plan.Stages {
		if s.Binding.Need.Files > 0 {
			outputs++
		}
	}
	leave, err := p.Admit(job.Context, scratchFiles+min(1, outputs)*syncers+filesPerOutput*outputs)
	if err != nil {
		return r.failure()
	}
	defer leave()
	r.record.start()
	job.Disk = spill.NewDisk(job.FS, r.Config.scratchDir(), scratchFiles)
	job.Commit = commit.Begin(job.FS, r.ID, syncers, job.Logger)
	if r.attemptID != "" {
		job.Commit.StageOnly(r.attemptID)
	}

	r.watch.spawn(&activity{}, r.direct)
	stuck := r.watch.wait()
	if application := r.application.Load(); application != nil {
		(*application).Close() // No task may still be writing when the staging folders go.
	}
	if err = r.failure(); err == nil {
		err = r.commit()
	}
	job.Commit.Close()
	job.Disk.Close()
	if more := errors.Join(stuck, r.abortUsers()); more != nil {
		err = errors.Join(err, more)
	}
	if stuck == nil {
		job.End()
	} else { // Its memory must stay mapped for as long as the abandoned code runs.
		go func() {
			<-r.watch.idle
			job.End()
		}()
	}
	return err
}

// failure returns why the job was stopped, or nil.
func (r *execution) failure() error {
	ctx := r.job.Context
	cause := context.Cause(ctx)
	var own *failure
	if errors.As(cause, &own) {
		return own.err
	}
	if cause != nil && !errors.Is(cause, ctx.Err()) {
		return fmt.Errorf("%w: %w", ctx.Err(), cause)
	}
	return cause
}

// failure tells the job's own error from a cause that the caller cancelled it with.
type failure struct{ err error }

func (f *failure) Error() string { return "the job has failed: " + f.err.Error() }

// fail stops the job with err, unless it is stopping already.
func (r *execution) fail(err error) {
	if err != nil {
		r.cancel(&failure{err})
	}
}

// commit prepares users' sinks, commits the files, and then commits those sinks.
func (r *execution) commit() error {
	ctx := r.job.Context
	for _, sink := range r.users {
		if err := protect(func() error { return sink.Prepare(ctx) }); err != nil {
			return cmp.Or(r.failure(), fmt.Errorf("stage %q: preparing: %w", sink.name, err))
		}
	}
	if err := r.failure(); err != nil {
		return err
	}
	if err := r.job.Commit.Commit(ctx); err != nil {
		return cmp.Or(r.failure(), fmt.Errorf("committing: %w", err))
	}
	// Past the commit point, cancelling could only tear the outputs apart.
	for ctx = context.WithoutCancel(ctx); len(r.users) > 0; r.users = r.users[1:] {
		if err := protect(func() error { return r.users[0].Commit(ctx) }); err != nil {
			return fmt.Errorf("stage %q: committing, after any files, tables and earlier sinks were committed: %w", r.users[0].name, err)
		}
	}
	return nil
}

func (r *execution) abortUsers() (err error) {
	r.mu.Lock()
	users := r.users
	r.users = nil
	r.mu.Unlock()
	for _, sink := range users {
		if abortErr := protect(func() error { return sink.Abort(context.WithoutCancel(r.job.Context)) }); abortErr != nil {
			err = errors.Join(err, fmt.Errorf("stage %q: aborting: %w", sink.name, abortErr))
		}
	}
	return err
}
