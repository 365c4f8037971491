package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/exec"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/task"
)

const (
	// maxTick is also how often tasks are sampled.
	maxTick      = 10 * time.Millisecond
	maxStackDump = 64 << 20
)

// ErrTimeout marks a task that gave no sign of life.
var ErrTimeout = errors.New("task timed out")

var errAbandoned = errors.New("abandoned")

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
	ctx    context.Context
	config *Config
	// fail is given the error, or nil, of each activity that ends.
	fail func(error)
	// idle is closed when the last activity ends.
	idle chan struct{}

	mu         sync.Mutex
	activities map[*activity]bool
}

func newWatch(ctx context.Context, config *Config, fail func(error)) *watch {
	return &watch{ctx: ctx, config: config, fail: fail, idle: make(chan struct{}), activities: map[*activity]bool{}}
}

// spawn runs work on a new goroutine. Only run and activities may call it.
func (w *watch) spawn(a *activity, work func() error) {
	w.mu.Lock()
	w.activities[a] = true
	w.mu.Unlock()
	go func() {
		err := exec.ErrGoexit
		defer func() {
			w.fail(err)
			w.mu.Lock()
			defer w.mu.Unlock()
			delete(w.activities, a)
			if len(w.activities) == 0 {
				close(w.idle)
			}
		}()
		header := make([]byte, 40)
		header, _, _ = bytes.Cut(header[:runtime.Stack(header, false)], []byte("["))
		w.mu.Lock()
		a.goroutine = header
		w.mu.Unlock()
		err = exec.Protect(work)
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

// run spawns the first activity. It returns when every one has ended, or with the stacks of those that
// outlasted the grace period.
func (w *watch) run(a *activity, work func() error) error {
	w.spawn(a, work)
	config := w.config
	ticker := time.NewTicker(max(time.Millisecond, min(maxTick, config.TaskTimeout/4)))
	defer ticker.Stop()
	stopping := w.ctx.Done()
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
	config := w.config
	for a := range w.activities {
		current := a.attempt
		if current == nil {
			continue
		}
		if current.task.Attended() {
			current.lastSeen = now
		}
		current.task.Poke()
		current.task.Sample()
		silence := now.Sub(current.lastSeen)
		if silence <= config.TaskTimeout {
			continue
		}
		if !current.timedOut {
			current.timedOut = true
			current.cancel(a.blame(fmt.Errorf("%w: it has not read, emitted or called Progress for %s",
				ErrTimeout, config.TaskTimeout), allStacks()))
		}
		// With retries the task gets the grace period to return and start over.
		if config.Retries == 0 || silence > config.TaskTimeout+config.Grace {
			w.fail(context.Cause(current.task.Context))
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
			stuck = append(stuck, a.blame(fmt.Errorf("%w, because it ignored cancellation for %s", errAbandoned, w.config.Grace), stacks))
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
