package exec

import (
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/mr2/mr2/internal/task"
)

// Guard runs code on behalf of a step. An error or panic fails the task, and
// the task's error is returned.
func Guard(step *task.Step, code func() error) error {
	t := step.Task
	outer := t.Current
	t.Current = step
	err := Protect(code)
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

// ErrGoexit stands for the error of code that never returned.
var ErrGoexit = errors.New("user code ended its goroutine with runtime.Goexit")

// panicError is a recovered panic.
type panicError struct {
	cause error
	stack string
}

func (p *panicError) Error() string { return p.cause.Error() + "\n" + p.stack }

func (p *panicError) Unwrap() error { return p.cause }

// Protect turns a panic in work into a *panicError.
func Protect(work func() error) (err error) {
	defer func() {
		switch value := recover().(type) {
		case nil:
		case task.Plain:
			err = value
		case error:
			err = &panicError{fmt.Errorf("panic: %w", value), string(debug.Stack())}
		default:
			err = &panicError{fmt.Errorf("panic: %v", value), string(debug.Stack())}
		}
	}()
	return work()
}
