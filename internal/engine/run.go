package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/mr2/mr2/internal/commit"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/pool"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/spill"
	"github.com/mr2/mr2/internal/task"
)

const (
	maxScratchFiles = 8
	maxSyncers      = 32
	// filesPerOutput are its two locks and a journal.
	filesPerOutput = 3
)

// Run is one execution of a plan.
type Run struct {
	ID     string
	Plan   *plan.Plan
	Config Config

	job    *task.Job
	cancel context.CancelCauseFunc
	done   chan struct{}
	record *recorder
	watch  *watch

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

// Start checks the plan and the options, and begins to run. The pipeline is read no further.
func Start(ctx context.Context, graph *plan.Graph, config Config) (*Run, error) {
	config = config.withDefaults()
	compiled, planErr := plan.Compile(graph, plan.Options{Retries: config.Retries > 0, NoCombiners: config.NoCombiners})
	err := errors.Join(planErr, config.validate())
	if err == nil && config.Pool == nil {
		config.Pool, err = pool.New(config.Limits)
	}
	if err != nil {
		return nil, err
	}
	r := &Run{ID: commit.NewJobID(), Plan: compiled, Config: config, done: make(chan struct{}), record: newRecorder(compiled)}
	ctx, r.cancel = context.WithCancelCause(ctx)
	r.job = &task.Job{
		Context: ctx, ID: r.ID, FS: config.FS, Logger: config.Logger.With("job", r.ID), Pool: config.Pool,
		Settings: compiled.Settings, SplitSize: cmp.Or(graph.SplitSize, plan.DefaultSplitSize),
		ForceSpills: config.ForceSpills, Resources: map[*task.Resource]any{},
	}
	r.watch = newWatch(r)
	r.exchanges = make([]*shuffle.Exchange, len(compiled.Stages))
	r.destinations = make([]task.Destination, len(compiled.Stages))
	r.notify()
	go r.supervise()
	return r, nil
}

func (r *Run) notify() {
	for _, observe := range r.Config.Observers {
		observe(r)
	}
}

// ErrKilled is the error of a run that Kill stopped.
var ErrKilled = fmt.Errorf("the job was killed: %w", context.Canceled)

// Kill stops the run, unless it has committed.
func (r *Run) Kill() { r.cancel(ErrKilled) }

// Done is closed when the run has ended and holds nothing any more.
func (r *Run) Done() <-chan struct{} { return r.done }

func (r *Run) supervise() {
	defer close(r.done)
	defer r.notify()
	logger := r.job.Logger
	logger.Info("job submitted", "name", r.Config.Name, "stages", len(r.Plan.Stages))
	for _, warning := range r.Plan.Warnings {
		logger.Warn(warning)
	}
	err := r.execute()
	stopped := err != nil && r.job.Context.Err() != nil && errors.Is(err, r.job.Context.Err()) &&
		!errors.As(context.Cause(r.job.Context), new(*failure))
	r.cancel(context.Canceled)
	// A finished run may be kept for its figures, which must not keep its data.
	if r.watch.isIdle() {
		r.job.Resources, r.exchanges, r.destinations = nil, nil, nil
	}
	switch elapsed := r.record.finish(err, stopped); {
	case stopped:
		logger.Info("job stopped", "cause", err, "elapsed", elapsed)
	case err != nil:
		logger.Error("job failed", "error", err, "elapsed", elapsed)
	default:
		logger.Info("job succeeded", "elapsed", elapsed)
	}
}

func (r *Run) execute() error {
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

	r.watch.spawn(&activity{}, r.drive)
	stuck := r.watch.wait()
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
func (r *Run) failure() error {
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
func (r *Run) fail(err error) {
	if err != nil {
		r.cancel(&failure{err})
	}
}

// commit prepares users' sinks, commits the files, and then commits those sinks.
func (r *Run) commit() error {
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

func (r *Run) abortUsers() (err error) {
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
