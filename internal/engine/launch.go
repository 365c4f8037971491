package engine

import (
	"cmp"
	"context"
	"errors"
	"runtime/pprof"
	"sync"
	"time"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/exec"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/internal/task"
)

// longInput is the input size from which a task is worth a ballast.
const longInput = 1 << 20

// work is a task that waits to be run.
type work struct {
	stage *plan.Stage
	index int
	need  pool.Need
	size  int64
	// preparatory work is no task of its stage: it is neither counted nor retried.
	preparatory bool
	// isTrial is set for a task that is retried, but not counted.
	isTrial bool
	// body is given the step of stage, and guards whatever it runs.
	body func(step *task.Step) (*exec.Result, error)
	// keep is given the result of a task that succeeded.
	keep func(*exec.Result)
	// release, if set, is called once the work is over, even if it never ran.
	release func()
}

// Launch waits for room in the pool, and runs a task in this process as a member of group, again if it fails
// and may be retried. It passes the result to keep. In any case it then releases the task's split.
// The caller sets the links that lead to shuffles.
func (j *Job) Launch(group *sync.WaitGroup, phase *plan.Phase, t Task, links exec.Links, keep func(*exec.Result)) error {
	links.Split, links.Destinations, links.IsTrial = t.Split, j.destinations, phase.Sample != nil
	if !links.IsTrial {
		links.Verdict = func() error { return j.verdict(phase, t.Spec) }
	}
	w := work{
		stage: phase.HeadStage(), index: t.Indexes[0], need: exec.Need(j.Plan, phase, links), size: t.Split.Size,
		isTrial: links.IsTrial, keep: keep, release: t.Split.Release,
		body: func(head *task.Step) (*exec.Result, error) { return exec.Run(j.Plan, phase, t.Spec, links, head) },
	}
	if j.resumption != nil && !links.IsTrial { // Each file may have a twin there.
		w.need = w.need.Plus(pool.Need{Buffers: 1, Files: max(1, phase.Need.Files)})
		w.body = func(head *task.Step) (*exec.Result, error) { return j.resume(phase, t, links, head) }
	}
	return j.launch(group, w)
}

func (j *Job) verdict(phase *plan.Phase, spec exec.Spec) (err error) {
	for _, verdict := range j.Config.Verdicts {
		for _, v := range phase.Vertices {
			if v.Role != plan.Stores {
				err = errors.Join(err, verdict(v.Stage.Name, spec.Indexes[v.Number]))
			}
		}
	}
	return err
}

func preparatory(stage *plan.Stage, index int, need pool.Need, body func(*task.Step) error) work {
	return work{stage: stage, index: index, need: need, preparatory: true, body: func(step *task.Step) (*exec.Result, error) {
		return nil, exec.Guard(step, func() error { return body(step) })
	}}
}

// launch waits for room in the pool, and starts w as a member of group.
func (j *Job) launch(group *sync.WaitGroup, w work) error {
	if w.release == nil {
		w.release = func() {}
	}
	w.need.Buffers += task.OwnBuffers
	slot, err := j.Pool.Acquire(j.Context, w.need, w.size >= longInput)
	if err != nil {
		w.release()
		return &task.Error{Stage: w.stage.Name, Task: w.index, Err: err}
	}
	group.Add(1)
	a := &activity{stage: w.stage, index: w.index, slot: slot}
	j.watch.spawn(a, func() error {
		err := exec.ErrGoexit
		defer group.Done()
		defer w.release()
		defer slot.Release()
		// Whoever waits for the group must find the job failed.
		defer func() { j.fail(err) }()
		pprof.Do(j.Context, pprof.Labels("mr2.job", j.ID, "mr2.stage", w.stage.Name), func(ctx context.Context) {
			for number := 0; ; number++ {
				if err = j.attempt(ctx, a, w, number); !j.retries(w, err, number) {
					return
				}
				j.Logger.Warn("task failed and is retried", "stage", w.stage.Name, "task", w.index, "attempt", number, "error", err)
			}
		})
		return err
	})
	return nil
}

func (j *Job) retries(w work, err error, attempt int) bool {
	hopeless := errors.Is(err, pool.ErrBudget) || errors.Is(err, storage.ErrCorrupt) || errors.Is(err, exec.ErrNotUndone) ||
		errors.Is(err, errStale)
	return err != nil && attempt < j.Config.Retries && !w.preparatory && !hopeless && j.Context.Err() == nil
}

func (j *Job) attempt(ctx context.Context, a *activity, w work, number int) (err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	t := task.New(ctx, j.Env, a.slot, w.need)
	step := t.NewStep(&w.stage.Stage, w.index)
	t.Current = step
	j.watch.setAttempt(a, &attempt{task: t, cancel: cancel, lastSeen: time.Now()})
	defer j.watch.setAttempt(a, nil)
	var result *exec.Result
	if !w.preparatory && !w.isTrial {
		err = exec.ErrGoexit
		ended := j.record.beginTask(t, w, number)
		defer func() {
			elapsed := ended(result, err, j.wasCancelled(w, err))
			j.Logger.Debug("task ended", "stage", w.stage.Name, "task", w.index, "attempt", number, "elapsed", elapsed, "error", err)
		}()
	}
	defer t.End()
	t.Poke()
	if err := t.Poll(); err != nil {
		return err
	}
	if result, err = w.body(step); result != nil {
		w.keep(result)
	}
	if cause := context.Cause(ctx); err != nil && errors.Is(cause, ErrTimeout) {
		return cause
	}
	return err
}

// wasCancelled reports whether an attempt ended only because the job has.
func (j *Job) wasCancelled(w work, err error) bool {
	cause := context.Cause(j.Context)
	if blamed, ok := errors.AsType[*task.Error](cause); ok && errors.Is(cause, ErrTimeout) {
		if blamed.Stage == w.stage.Name && blamed.Task == w.index {
			return false
		}
	}
	return cause != nil && (errors.Is(err, cause) || errors.Is(err, j.Context.Err()))
}

// PrepareFor makes s the stage that is being opened, which any preparatory work from now on is for.
func (j *Job) PrepareFor(s *plan.Stage) {
	j.Opening, j.Schema = s.Name, s.ValueSchema
	j.SplitSize, j.FixedSplits = cmp.Or(j.Plan.SplitSize, plan.DefaultSplitSize), j.Plan.SplitSize != 0
	j.Note = func(text string) { j.record.note(Note{s.Name, text}) }
	j.Parallel = func(n int, need pool.Need, body func(*task.Task, int) error) error {
		var group sync.WaitGroup
		for i := 0; i < n && j.Context.Err() == nil; i++ {
			j.fail(j.launch(&group, preparatory(s, i, need, func(step *task.Step) error { return body(step.Task, i) })))
		}
		group.Wait()
		return j.Context.Err()
	}
}
