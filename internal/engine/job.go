package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/commit"
	"github.com/mr2/mr2/internal/exec"
	"github.com/mr2/mr2/internal/ledger"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/shuffle/spill"
	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/internal/storage/local"
	"github.com/mr2/mr2/internal/task"
)

const (
	maxScratchFiles = 8
	maxSyncers      = 32
	// filesPerOutput are its two locks and a journal.
	filesPerOutput = 3
)

// Job is one try at a run, as its runtime sees it.
type Job struct {
	*task.Job
	Plan   *plan.Plan
	Config *Config

	record *recorder
	caller context.Context
	cancel context.CancelCauseFunc
	watch  *watch
	// destinations is by stage ID, and set before any task starts.
	destinations []task.Destination
	// isWorker is set if another process has opened the sinks already, and commits them.
	isWorker bool
	// transaction is nil in a worker.
	transaction *commit.Transaction
	// resumption is nil without a checkpoint.
	resumption *resumption
	// outputs are the sinks with ledgers, if the job needs those. committed are the ones that have its key already, and drop their rows.
	outputs   []output
	committed map[*plan.Stage]bool
	// unrepeatable is set once the job has read or delivered something that a second try could not.
	unrepeatable atomic.Bool

	mu    sync.Mutex
	users []userTransaction // that are neither committed nor aborted
}

func (r *Run) newJob(caller context.Context) *Job {
	config := &r.Config
	ctx, cancel := context.WithCancelCause(caller)
	env := &task.Env{
		FS: storage.Mount(ctx, config.FS, config.Storage, config.ScratchDir()), Logger: config.Logger, Pool: config.Pool,
		Settings: r.Plan.Settings, ForceSpills: config.ForceSpills, Resources: task.Resources{},
	}
	entry := &ledger.Entry{Job: r.ID, Name: config.Name, Key: config.Key, Read: map[string]ledger.Input{}}
	splitSize := cmp.Or(r.Plan.SplitSize, plan.DefaultSplitSize)
	j := &Job{
		Job:  &task.Job{Env: env, Context: ctx, ID: r.ID, Entry: entry, Unwritten: config.Unwritten, SplitSize: splitSize},
		Plan: r.Plan, Config: config, record: r.record, caller: caller, cancel: cancel,
		destinations: make([]task.Destination, len(r.Plan.Stages)),
	}
	j.Pins = config.Pool.NewPins()
	j.watch = newWatch(ctx, config, j.fail)
	return j
}

func (j *Job) fileOutputs() int {
	return lo.CountBy(j.Plan.Stages, func(s *plan.Stage) bool { return s.Binding.Need.Files > 0 })
}

// supervise gives the job its share of the pool, runs work, and commits unless the job has failed.
// It returns when the job holds nothing any more.
func (j *Job) supervise(begin func(syncers int) commit.Outputs, work func() (stuck error)) (err error) {
	p, outputs := j.Pool, j.fileOutputs()
	scratchFiles, syncers := max(1, min(p.Workers, maxScratchFiles, p.JobFiles()/4)), max(1, min(maxSyncers, p.JobFiles()/4))
	leave, err := p.Admit(j.Context, scratchFiles+j.checkpointFiles()+min(1, outputs)*syncers+filesPerOutput*outputs)
	if err != nil {
		return j.failure()
	}
	defer leave()
	j.record.start()
	j.Disk, j.Outputs = spill.NewDisk(j.FS, j.Config.ScratchDir(), scratchFiles, j.noteSpill), begin(syncers)
	stuck := work()
	defer func() {
		j.Outputs.Close()
		j.Disk.Close()
		more := errors.Join(stuck, j.abortUsers())
		if err = j.excuse(err); more != nil && !isSkipped(err) {
			err = errors.Join(err, more)
		} else if more != nil {
			j.Logger.Warn("a job that had nothing to do did not end cleanly", "error", more)
		}
		j.closeCheckpoint(err == nil || isSkipped(err) || errors.Is(err, errStale))
		j.Pins.Close()
		if stuck == nil {
			j.End()
			return
		}
		go func() { // Its memory must stay mapped for as long as the abandoned code runs.
			<-j.watch.idle
			j.End()
		}()
	}()
	if err := j.failure(); err != nil {
		return err
	}
	if err := exec.Protect(j.finish); err != nil {
		return cmp.Or(j.failure(), err)
	}
	return exec.Protect(j.commit)
}

// finish does what is left before the commit.
func (j *Job) finish() error {
	for id, destination := range j.destinations {
		if finisher, ok := destination.(task.Finisher); ok && !j.isWorker {
			if err := finisher.Finish(); err != nil {
				return fmt.Errorf("stage %q: %w", j.Plan.Stages[id].Name, err)
			}
		}
	}
	return j.Check()
}

// runIn runs the whole plan.
func (j *Job) runIn(runtime Runtime) error {
	begin := func(syncers int) commit.Outputs {
		j.transaction = commit.Begin(j.FS, j.ID, syncers, j.Logger)
		return j.transaction
	}
	return j.supervise(begin, func() error {
		if err := j.openCheckpoint(); err != nil {
			j.fail(err)
			return nil
		}
		for _, offer := range j.Config.Services {
			offer(j)
		}
		session, err := runtime.Start(j)
		j.fail(err)
		if err != nil {
			return nil
		}
		defer session.Close() // No task may still be writing when the staging folders go.
		return j.watch.run(&activity{}, newDriver(j, session).drive)
	})
}

func (j *Job) noteSpill() {
	dir, warning := j.Config.ScratchDir(), ""
	j.Logger.Info("spilling", "folder", dir)
	if local.IsInMemory(dir) {
		warning = fmt.Sprintf("the scratch folder %s is in RAM, so spills take memory beyond the budget: "+
			"name one on a disk with job.Scratch", dir)
		j.Logger.Warn(warning)
	}
	j.record.noteSpill(dir, warning)
}

// wasStopped reports whether err came from outside the job.
func (j *Job) wasStopped(err error) bool {
	ctx := j.Context
	return err != nil && ctx.Err() != nil && !errors.Is(err, commit.ErrCommitted) && errors.Is(err, ctx.Err()) &&
		!errors.As(context.Cause(ctx), new(*failure))
}

// failure returns why the job was stopped, or nil.
func (j *Job) failure() error {
	ctx := j.Context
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
func (j *Job) fail(err error) {
	if err != nil {
		j.cancel(&failure{err})
	}
}
