package task

import (
	"fmt"
	"reflect"

	"github.com/samber/lo"
)

// Resource is a side input that is loaded once for a job.
type Resource struct {
	Name  string
	Fault error
	// Handle is the public type that the resource was made as.
	Handle reflect.Type
	// Source is read whole into the Loader.
	Source *Source
	Open   func(job *Job) (Loader, error)
	// IsPinned is set if its value takes memory, which it asks of Job.Loan.
	IsPinned bool
	// Original, if set, is the resource that tasks ask for, which this one stands in for.
	Original *Resource
}

// Loader builds the value of a Resource.
type Loader struct {
	Value any
	// Rows takes them, as values.
	Rows Consumer
	// Done, if set, is called after the last row.
	Done func() error
}

// Declarable is a public resource type: one that is defined as Handle.
type Declarable interface{ declared() *Resource }

// Handle is the storage of a public resource type. A type defined as Handle
// keeps the method of the embedded field.
type Handle struct{ declaration }

type declaration struct{ resource *Resource }

func (d declaration) declared() *Resource { return d.resource }

// NewHandle returns the handle of a resource.
func NewHandle(resource *Resource) Handle { return Handle{declaration{resource}} }

// ResourceOf returns the resource behind a handle.
func ResourceOf(d Declarable) *Resource { return d.declared() }

type loaded struct {
	resource *Resource
	value    any
}

// Resources holds the value of each declared side input.
type Resources map[*Resource]*loaded

// Set gives a resource its value.
func (r Resources) Set(resource *Resource, value any) { r[resource] = &loaded{resource, value} }

// Loaded returns the value of a resource, or fails the task if the job did not declare it.
func Loaded[T any](step *Step, resource *Resource) (T, error) {
	t := step.Task
	last := t.lastLoaded.Load()
	if last == nil || last.resource != resource { // It is asked for each row.
		last = t.Env.Resources[resource]
		t.lastLoaded.Store(last)
	}
	value, ok := lo.FromPtr(last).value.(T)
	if !ok {
		return value, step.Fail(fmt.Errorf("the resource %q was not declared, or not with this type: pass it to Using", resource.Name))
	}
	return value, nil
}

// CheckHandle returns an error if a public value was made as one generic type and converted to another.
func CheckHandle(value any, made reflect.Type) error {
	if t := reflect.Indirect(reflect.ValueOf(value)).Type(); made != nil && t != made && t.PkgPath() == made.PkgPath() &&
		t.ConvertibleTo(made) {
		return fmt.Errorf("a %s was converted to a %s", made, t)
	}
	return nil
}
