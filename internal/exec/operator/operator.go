package operator

import (
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/mr2/mr2/internal/join"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
)

// Operator is one task's instance of a stage. Setup, Cleanup and Close may be nil.
type Operator struct {
	Setup, Cleanup, Close func() error
	// Fault says that the stage's methods are wrong. Close is still due.
	Fault error
	// Map is set for a mapper, Reduce for a reducer, and Match for a join.
	Map    task.Consumer
	Reduce func(groups *shuffle.Groups) error
	Match  join.Emit
}

// Factory makes a stage for a task. A mapper's input is borrowed if its sender may reuse it.
type Factory func(step *task.Step, borrowed bool) Operator

// Lifecycle finds the optional methods of a user's stage whose context is a C.
func Lifecycle[C any](instance any, c C) (op Operator) {
	if instance == nil {
		return Operator{Fault: errors.New("the constructor returned nil")}
	}
	if s, ok := instance.(interface{ Setup(C) error }); ok {
		op.Setup = func() error { return s.Setup(c) }
	}
	if s, ok := instance.(interface{ Cleanup(C) error }); ok {
		op.Cleanup = func() error { return s.Cleanup(c) }
	}
	if s, ok := instance.(io.Closer); ok {
		op.Close = s.Close
	}
	// A pointer has all the methods, so it shows one that a value would leave out.
	t := reflect.TypeOf(instance)
	withPointer := t
	if t.Kind() != reflect.Pointer {
		withPointer = reflect.PointerTo(t)
	}
	wrong := func(method reflect.Method, want string) {
		op.Fault = fmt.Errorf("%s has a %s method that would never be called: it must be %s%s on the type that the constructor returns",
			t, method.Name, method.Name, want)
	}
	signature := fmt.Sprintf("(%T) error", c)
	if method, ok := withPointer.MethodByName("Setup"); ok && op.Setup == nil {
		wrong(method, signature)
	}
	if method, ok := withPointer.MethodByName("Cleanup"); ok && op.Cleanup == nil {
		wrong(method, signature)
	}
	if method, ok := withPointer.MethodByName("Close"); ok && op.Close == nil {
		wrong(method, "() error")
	}
	return op
}
