package engine

import (
	"context"
	"errors"
	"runtime/pprof"
	"sync"
	"time"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/internal/task"
)

// denseInput is the input size from which a task is worth huge pages.
const denseInput = 1 << 20

// work is a task that waits to be run.
type work struct {
	stage *plan.Stage
	index int
	need  pool.Need
	size  int64
	// preparatory work is no task of its stage: it is neither counted nor retried.
	preparatory bool
	// body is given the step of stage, and guards whatever it runs.
	body func(step *task.Step) error
	// release, if set, is called once the work is over, even if it never ran.
	release func()
}

// launch waits for room in the pool, and starts w as a member of group.
func (r *execution) launch(w work, group *sync.WaitGroup) error {
	if w.release == nil {
		w.release = func() {}
	}
	w.need.Buffers += task.OwnBuffers
	slot, err := r.job.Pool.Acquire(r.job.Context, w.need, w.size >= denseInput)
	if err != nil {
		w.release()
		return &task.Error{Stage: w.stage.Name, Task: w.index, Err: err}
	}
	group.Add(1)
	a := &activity{stage: w.stage, index: w.index, slot: slot}
	r.watch.spawn(a, func() error {
		err := errGoexit
		defer group.Done()
		defer w.release()
		defer slot.Release()
		// Whoever waits for the group must find the job failed.
		defer func() { r.fail(err) }()
		pprof.Do(r.job.Context, pprof.Labels("mr2.job", r.ID, "mr2.stage", w.stage.Name), func(ctx context.Context) {
			for number := 0; ; number++ {
				if err = r.attempt(ctx, a, w, number); !r.retries(w, err, number) {
					return
				}
				r.job.Logger.Warn("task failed and is retried", "stage", w.stage.Name, "task", w.index, "attempt", number, "error", err)
			}
		})
		return err
	})
	return nil
}

// errNotUndone marks an attempt whose output may remain, which no retry can mend.
var errNotUndone = errors.New("a failed attempt could not be undone")

func (r *execution) retries(w work, err error, attempt int) bool {
	hopeless := errors.Is(err, pool.ErrBudget) || errors.Is(err, storage.ErrCorrupt) || errors.Is(err, errNotUndone)
	return err != nil && attempt < r.Config.Retries && !w.preparatory && !hopeless && r.job.Context.Err() == nil
}

func (r *execution) attempt(ctx context.Context, a *activity, w work, number int) (err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	t := task.New(ctx, r.job, a.slot, w.need)
	step := t.NewStep(&w.stage.Stage, w.index)
	t.Current = step
	r.watch.setAttempt(a, &attempt{task: t, cancel: cancel, lastSeen: time.Now()})
	defer r.watch.setAttempt(a, nil)
	if !w.preparatory {
		err = errGoexit
		ended := r.record.beginTask(t, w.stage, w.index, number)
		defer func() {
			r.job.Logger.Debug("task ended", "stage", w.stage.Name, "task", w.index, "attempt", number, "elapsed", ended(err), "error", err)
		}()
	}
	defer t.End()
	t.Poke()
	if err := t.Poll(); err != nil {
		return err
	}
	err = w.body(step)
	if cause := context.Cause(ctx); err != nil && errors.Is(cause, ErrTimeout) {
		return cause
	}
	return err
}

// guard runs code on behalf of a step. An error or panic fails the task, and
// the task's error is returned.
func guard(step *task.Step, code func() error) error {
	t := step.Task
	outer := t.Current
	t.Current = step
	err := protect(code)
	// A wrapped panicError came from a job that user code ran, and is not ours.
	if crash, ok := err.(*panicError); ok && t.Err() == nil { //nolint:errorlint
		var failure *task.Error
		if errors.As(t.Current.Fail(crash.cause), &failure) {
			failure.Stack = crash.stack
		}
	}
	t.Current = outer
	return step.Fail(err)
}

// parallel implements task.Job.Parallel for the stage that is being opened.
func (r *execution) parallel(stage *plan.Stage, n int, need pool.Need, body func(*task.Task, int) error) error {
	var group sync.WaitGroup
	for i := 0; i < n && r.job.Context.Err() == nil; i++ {
		w := work{stage: stage, index: i, need: need, preparatory: true}
		w.body = func(step *task.Step) error { return guard(step, func() error { return body(step.Task, i) }) }
		r.fail(r.launch(w, &group))
	}
	group.Wait()
	return r.job.Context.Err()
}
