// Package operator connects users' typed stages to the untyped engine.
package operator

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/mr2/mr2/internal/base/guard"
	"github.com/mr2/mr2/internal/base/memory"
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// Running is any stage's context. Only this package can implement it.
type Running interface{ currentStep() *task.Step }

type running struct{ step *task.Step }

func (r *running) currentStep() *task.Step { return r.step }

// StepOf returns the step behind a context.
func StepOf(r Running) *task.Step { return r.currentStep() }

// Context is the storage of stage.Context. The pair is copied into it so that
// taking its address allocates nothing.
type Context[K, V any] struct {
	running
	key   K
	value V
	held[K, V]
}

// NewContext returns the context of a step.
func NewContext[K, V any](step *task.Step) *Context[K, V] {
	return &Context[K, V]{running: running{step}}
}

// Emit sends a pair to the next step.
func (c *Context[K, V]) Emit(key K, value V) error {
	step, frame := c.step, memory.Frame[V]()
	if !guard.Reenter[V](&step.Guard, frame) && !step.EnterFrom(frame) {
		return step.Collide()
	}
	var err error
	switch n := c.count; {
	case n < c.limit:
		last, bytes := batch.Element[pair[K, V]](c.out.Keys, int32(n)), c.bytes
		last.key, last.value, c.places[uint(n)%maxHeld] = key, value, step.Task.Place
		for _, offset := range c.texts {
			bytes += len(*schema.AtOffset[string](schema.RefOf(last), offset))
		}
		c.count, c.bytes = n+1, bytes
		step.RecordsOut++
		if n+1 == c.limit || bytes >= batch.Bytes {
			err = c.sendHeld()
		} else if task.IsPoked[V](step.Task) {
			err = step.Task.Poll()
		}
	case task.IsPoked[V](step.Task):
		c.key, c.value = key, value
		err = step.Send(schema.RefOf(&c.key), schema.RefOf(&c.value))
	default: // This is Send without its call.
		c.key, c.value = key, value
		step.RecordsOut++
		if err = step.Next.Accept(schema.RefOf(&c.key), schema.RefOf(&c.value)); err != nil {
			err = step.Fail(err)
		}
	}
	step.Leave()
	return err
}

// Send is Emit for our own operators, which have one goroutine.
func (c *Context[K, V]) Send(key K, value V) error {
	c.key, c.value = key, value
	return c.step.Send(schema.RefOf(&c.key), schema.RefOf(&c.value))
}

// Blank returns T's zero value or, for a record, a row of NULLs. It panics for
// a record without a schema; what names the missing setting.
func Blank[T any](step *task.Step, columns *schema.Columns, what string) (blank T) {
	if columns != nil {
		*schema.At[schema.Row](schema.RefOf(&blank)) = step.Task.Arena.Row(columns)
	} else if schema.IsRow(reflect.TypeFor[T]()) {
		panic(fmt.Sprintf("cannot make a record without a schema: declare it with %s", what))
	}
	return blank
}

// WriteOutput adds a row to a labelled output.
func WriteOutput[T any](step *task.Step, label string, row T) error {
	if err := step.Task.Poll(); err != nil {
		return err
	}
	if step.IsCombiner {
		return step.Fail(errors.New("a combiner may not write an output, because it runs any number of times"))
	}
	outlet, err := step.Task.Outlet(task.Label{Name: label, Row: reflect.TypeFor[T]()})
	if err != nil {
		return step.Fail(err)
	}
	*schema.At[T](outlet.Slot) = row
	step.Routes |= 1 << outlet.Route
	return step.Fail(outlet.Write())
}
