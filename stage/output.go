package stage

import (
	"reflect"

	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/task"
)

// Output is a labelled output with rows of type T. Any stage can write to it,
// also from Setup and Cleanup, once the pipeline has given the label a sink.
// It is an immutable value, fit for a package variable.
type Output[T any] task.Labelled

// Labelled is any [Output]. Other types cannot implement it.
type Labelled interface {
	task.HasLabel
	Label() string
}

// NewOutput returns the output with this label.
func NewOutput[T any](label string) Output[T] {
	return Output[T](task.NewLabelled(task.Label{Name: label, Row: reflect.TypeFor[T](), Handle: reflect.TypeFor[Output[T]]()}))
}

// Label returns the output's label.
func (o Output[T]) Label() string { return task.LabelOf(o).Name }

// Write adds a row. Its error is like that of [Context.Emit].
func (o Output[T]) Write(c Task, row T) error {
	step := operator.StepOf(c)
	if !step.Enter() {
		return step.Collide()
	}
	defer step.Leave()
	return operator.WriteOutput(step, o.Label(), row)
}

// NewRow returns a row to fill in: a record of NULLs in the schema of the
// output's sink, or any other type's zero value. It panics if the label has no sink.
func (o Output[T]) NewRow(c Task) T {
	step := operator.StepOf(c)
	outlet, err := step.Task.Outlet(task.Label{Name: o.Label(), Row: reflect.TypeFor[T]()})
	if err != nil {
		panic(err)
	}
	return operator.Blank[T](step, outlet.Schema, "the sink's schema")
}
