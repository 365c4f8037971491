package task

import (
	"errors"
	"sync/atomic"

	"github.com/mr2/mr2/internal/base/guard"
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/schema"
)

// Stage is what a task knows of one node of the plan.
type Stage struct {
	ID   int
	Name string
	// The schemas of emitted records; nil for other types.
	KeySchema, ValueSchema *schema.Columns
	// FixedTasks is set if the user chose the number of its tasks. A sink then writes a file for each, even an empty one.
	FixedTasks bool
}

// Step is one stage within one task.
type Step struct {
	Task  *Task
	Next  Consumer
	Stage *Stage
	// Index is the task's number within the stage.
	Index int
	// Port numbers the path by which rows reach a feed, among those into its stage.
	Port int
	// Shared is what the job has made of a lookup's side.
	Shared any
	// IsPastJoin is set if a join stands between it and the task's input, which it then knows nothing of.
	IsPastJoin bool
	// IsCombiner is set for a reducer that runs as one, and may write no output.
	IsCombiner bool
	// Guard is entered while user code emits. Whom it refuses may touch nothing, and calls Collide.
	guard.Guard
	Figures

	isFirst bool
}

// NewStep adds a step whose figures the task reports.
func (t *Task) NewStep(stage *Stage, index int) *Step {
	s := &Step{Task: t, Stage: stage, Index: index}
	t.mu.Lock()
	defer t.mu.Unlock()
	s.isFirst = len(t.steps) == 0
	t.steps = append(t.steps, s)
	return s
}

// Send passes a pair on. An error sticks to the task, so ignoring it loses nothing.
func (s *Step) Send(key, value schema.Ref) error {
	if atomic.LoadUint32(&s.Task.attention) != 0 {
		if err := s.Task.attend(); err != nil {
			return err
		}
	}
	s.RecordsOut++
	if err := s.Next.Accept(key, value); err != nil {
		return s.Fail(err)
	}
	return nil
}

// SendBatch is Send for many pairs, or none.
func (s *Step) SendBatch(b *batch.Batch) error {
	if err := s.Task.Poll(); err != nil || len(b.Rows) == 0 {
		return err
	}
	s.RecordsOut += int64(len(b.Rows))
	if !s.isFirst {
		return s.Fail(s.Task.Deliver(s.Next, b))
	}
	s.Task.yielder.pass(len(b.Rows))
	s.Task.sending = b
	err := s.Task.Deliver(s.Next, b)
	s.Task.sending = nil
	return s.Fail(err)
}

// ErrSharedContext fails a task whose stage has emitted from two goroutines at once.
var ErrSharedContext = errors.New("a context is for one goroutine, and two have used it at once: " +
	"have the goroutines hand their results back, and emit those from the stage's own")

// Collide makes the task fail, and returns why. Any goroutine may call it.
func (s *Step) Collide() error {
	s.Task.collided.Store(s)
	s.Task.Poke()
	return ErrSharedContext
}

// Fail blames this step for err, unless the task has failed already, and
// returns the task's error. A nil err changes nothing.
func (s *Step) Fail(err error) error {
	t := s.Task
	if err != nil && t.err == nil {
		t.err = s.Blame(err)
		t.Poke()
	}
	return t.err
}

// Blame wraps err with the step's stage, task and place in the input.
func (s *Step) Blame(err error) *Error {
	failure := &Error{Stage: s.Stage.Name, Task: s.Index, Err: err}
	if s.Task.Locate != nil {
		failure.Input = s.Task.Locate()
	}
	return failure
}
