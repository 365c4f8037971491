package task

import "fmt"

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

// Plain is an error that our own code panics with where it can return none. It fails the task with no stack.
type Plain struct{ Err error }

func (p Plain) Error() string { return p.Err.Error() }

func (p Plain) Unwrap() error { return p.Err }
