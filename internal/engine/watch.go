package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/task"
)

const (
	maxTick      = 100 * time.Millisecond
	maxStackDump = 64 << 20
)

// ErrTimeout marks a task that gave no sign of life.
var ErrTimeout = errors.New("task timed out")

// activity is a goroutine of the job that may run user code.
type activity struct {
	stage *plan.Stage // nil for the driver
	index int
	slot  *pool.Slot

	// Guarded by watch.mu.
	goroutine []byte
	attempt   *attempt
}

// attempt is the task that an activity is running.
type attempt struct {
	task     *task.Task
	cancel   context.CancelCauseFunc
	lastSeen time.Time
	timedOut bool
}

// watch keeps track of a job's goroutines, times out silent tasks, and gives up
// on code that ignores cancellation.
type watch struct {
	run *execution
	// idle is closed when the last activity ends.
	idle chan struct{}

	mu         sync.Mutex
	activities map[*activity]bool
}

func newWatch(r *execution) *watch {
	return &watch{run: r, idle: make(chan struct{}), activities: map[*activity]bool{}}
}

// spawn runs work on a new goroutine. Its error fails the job. Only the first
// call may come from outside an activity.
func (w *watch) spawn(a *activity, work func() error) {
	w.mu.Lock()
	w.activities[a] = true
	w.mu.Unlock()
	go func() {
		err := errGoexit
		defer func() {
			w.run.fail(err)
			w.mu.Lock()
			defer w.mu.Unlock()
			if delete(w.activities, a); len(w.activities) == 0 {
				close(w.idle)
			}
		}()
		header := make([]byte, 40)
		header, _, _ = bytes.Cut(header[:runtime.Stack(header, false)], []byte("["))
		w.mu.Lock()
		a.goroutine = header
		w.mu.Unlock()
		err = protect(work)
	}()
}

func (w *watch) isIdle() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.activities) == 0
}

func (w *watch) setAttempt(a *activity, current *attempt) {
	w.mu.Lock()
	defer w.mu.Unlock()
	a.attempt = current
}

// wait returns when every activity has ended, or with the stacks of those that
// outlasted the grace period.
func (w *watch) wait() error {
	config := w.run.Config
	ticker := time.NewTicker(max(time.Millisecond, min(maxTick, config.TaskTimeout/4)))
	defer ticker.Stop()
	stopping := w.run.job.Context.Done()
	var graceOver <-chan time.Time
	for {
		select {
		case <-w.idle:
			return nil
		case now := <-ticker.C:
			w.poke(now)
		case <-stopping:
			w.poke(time.Now())
			stopping, graceOver = nil, time.After(config.Grace)
		case <-graceOver:
			return w.abandon()
		}
	}
}

// poke asks every task to look up, and times out those that have not since they were last asked.
func (w *watch) poke(now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	config := w.run.Config
	for a := range w.activities {
		current := a.attempt
		if current == nil {
			continue
		}
		if current.task.Attended() {
			current.lastSeen = now
		}
		current.task.Poke()
		silence := now.Sub(current.lastSeen)
		if silence <= config.TaskTimeout {
			continue
		}
		if !current.timedOut {
			current.timedOut = true
			current.cancel(a.blame(fmt.Errorf("%w: it has not read, emitted or called Progress for %s", ErrTimeout, config.TaskTimeout), allStacks()))
		}
		// With retries the task gets the grace period to return and start over.
		if config.Retries == 0 || silence > config.TaskTimeout+config.Grace {
			w.run.fail(context.Cause(current.task.Context))
		}
	}
}

func (w *watch) abandon() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	stacks := allStacks()
	var stuck []error
	for a := range w.activities {
		if a.slot != nil {
			a.slot.Vacate()
		}
		if a.stage != nil || len(w.activities) == 1 { // Otherwise the driver only waits for them.
			stuck = append(stuck, a.blame(fmt.Errorf("abandoned, because it ignored cancellation for %s", w.run.Config.Grace), stacks))
		}
	}
	return errors.Join(stuck...)
}

func (a *activity) blame(err error, stacks []byte) *task.Error {
	failure := &task.Error{Stage: "opening sources and sinks", Task: a.index, Err: err}
	if a.stage != nil {
		failure.Stage = a.stage.Name
	}
	for stack := range bytes.SplitSeq(stacks, []byte("\n\n")) {
		if len(a.goroutine) > 0 && bytes.HasPrefix(stack, a.goroutine) {
			failure.Stack = string(stack)
		}
	}
	return failure
}

func allStacks() []byte {
	for size := 256 << 10; ; size *= 4 {
		buffer := make([]byte, size)
		if n := runtime.Stack(buffer, true); n < size || size >= maxStackDump {
			return buffer[:n]
		}
	}
}

var errGoexit = errors.New("user code ended its goroutine with runtime.Goexit")

// panicError is a recovered panic.
type panicError struct {
	cause error
	stack string
}

func (p *panicError) Error() string { return p.cause.Error() + "\n" + p.stack }
func (p *panicError) Unwrap() error { return p.cause }

// protect turns a panic in work into a *panicError.
func protect(work func() error) (err error) {
	defer func() {
		switch value := recover().(type) {
		case nil:
		case error:
			err = &panicError{fmt.Errorf("panic: %w", value), string(debug.Stack())}
		default:
			err = &panicError{fmt.Errorf("panic: %v", value), string(debug.Stack())}
		}
	}()
	return work()
}
