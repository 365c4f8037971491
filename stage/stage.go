// Package stage holds what users implement and what their code receives:
// mappers, reducers, the context of a task, labelled outputs, and stock stages.
//
// # Life cycle
//
// Each task gets its own stage from a constructor and calls it from one
// goroutine, so a stage needs no locks. Three methods are optional:
//
//	Setup(c *stage.Context[K, V]) error    // before the first record, even if there is none
//	Cleanup(c *stage.Context[K, V]) error  // after the last, only if all went well
//	Close() error                          // always, even if Setup failed or never ran
//
// Setup and Cleanup may emit. A method with one of these names and another
// signature is a fault of the plan, which makes one stage and closes it to see that.
// An error or a panic from any method fails the task.
//
// A retried task starts over with a new stage. Its rows and counters count
// once; whatever else it did, such as calling a service, happens again.
//
// # Ownership
//
// A stage may keep whatever it receives, and may reuse whatever it has emitted.
// A [Context] and [Values] are only for the calls that receive them.
package stage

// None is the key or value of a stage that needs none. It has no columns.
type None = struct{}

// Mapper turns each input pair into any number of output pairs.
type Mapper[InK, InV, OutK, OutV any] interface {
	Map(c *Context[OutK, OutV], key InK, value InV) error
}

// Reducer turns each group of input pairs into any number of output pairs.
// It is given the key of the group's first record.
type Reducer[InK, InV, OutK, OutV any] interface {
	Reduce(c *Context[OutK, OutV], key InK, values *Values[InK, InV]) error
}

// MapFunc makes a constructor of a function. Tasks call the function at the same time.
func MapFunc[InK, InV, OutK, OutV any](fn func(c *Context[OutK, OutV], key InK, value InV) error) func() Mapper[InK, InV, OutK, OutV] {
	return func() Mapper[InK, InV, OutK, OutV] { return mapFunc[InK, InV, OutK, OutV](fn) }
}

type mapFunc[InK, InV, OutK, OutV any] func(*Context[OutK, OutV], InK, InV) error

func (fn mapFunc[InK, InV, OutK, OutV]) Map(c *Context[OutK, OutV], key InK, value InV) error {
	return fn(c, key, value)
}

// Func lets the engine call it directly.
func (f mapFunc[InK, InV, OutK, OutV]) Func() func(*Context[OutK, OutV], InK, InV) error { return f }

// ReduceFunc makes a constructor of a function. Tasks call the function at the same time.
func ReduceFunc[InK, InV, OutK, OutV any](
	fn func(c *Context[OutK, OutV], key InK, values *Values[InK, InV]) error,
) func() Reducer[InK, InV, OutK, OutV] {
	return func() Reducer[InK, InV, OutK, OutV] { return reduceFunc[InK, InV, OutK, OutV](fn) }
}

type reduceFunc[InK, InV, OutK, OutV any] func(*Context[OutK, OutV], InK, *Values[InK, InV]) error

func (fn reduceFunc[InK, InV, OutK, OutV]) Reduce(c *Context[OutK, OutV], key InK, values *Values[InK, InV]) error {
	return fn(c, key, values)
}
