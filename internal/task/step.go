package task

import (
	"fmt"

	"github.com/mr2/mr2/internal/schema"
)

// Consumer takes pairs. They are valid only during the call.
type Consumer interface {
	Accept(key, value schema.Ref) error
}

// ConsumerFunc is a function as a Consumer.
type ConsumerFunc func(key, value schema.Ref) error

// Accept implements Consumer.
func (f ConsumerFunc) Accept(key, value schema.Ref) error { return f(key, value) }

// Stage is what a task knows of one node of the plan.
type Stage struct {
	ID   int
	Name string
	// The schemas of emitted records; nil for other types.
	KeySchema, ValueSchema *schema.Columns
}

// Step is one stage within one task.
type Step struct {
	Task  *Task
	Next  Consumer
	Stage *Stage
	// Index is the task's number within the stage.
	Index int
	// Side has kept the parts of the small side that the stage reads, if it reads one.
	Side Destination
	// IsCombiner is set for a reducer that runs as one, and may write no output.
	IsCombiner bool
	Figures
}

// NewStep adds a step whose figures the task reports.
func (t *Task) NewStep(stage *Stage, index int) *Step {
	s := &Step{Task: t, Stage: stage, Index: index}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.steps = append(t.steps, s)
	return s
}

// Send passes a pair on. An error sticks to the task, so ignoring it loses nothing.
func (s *Step) Send(key, value schema.Ref) error {
	if s.Task.attention.Load() {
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

// Fail blames this step for err, unless the task has failed already, and
// returns the task's error. A nil err changes nothing.
func (s *Step) Fail(err error) error {
	t := s.Task
	if err != nil && t.err == nil {
		t.err = s.Blame(err)
		t.attention.Store(true)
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

// Error is the failure of one task.
type Error struct {
	Stage string
	Task  int
	// Input is the file and line being read, where known.
	Input string
	// Stack is set for a panic and for a task that is stuck.
	Stack string
	Err   error
}

func (e *Error) Error() string {
	text := fmt.Sprintf("stage %q, task %d: ", e.Stage, e.Task)
	if e.Input != "" {
		text += e.Input + ": "
	}
	text += e.Err.Error()
	if e.Stack != "" {
		text += "\n" + e.Stack
	}
	return text
}

func (e *Error) Unwrap() error { return e.Err }
