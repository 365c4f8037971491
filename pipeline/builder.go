// Package pipeline describes a job as a typed graph of sources, mappers,
// reducers and sinks. It makes a plan and does no I/O; package job runs it.
//
// A [Builder] is an immutable value that stands for the pairs that its last
// stage emits. [AddMapper] and [AddReducer] are also methods: from Go 1.27
// on for any stage, and before that for one that keeps the types. A mapper is fused to the
// stage before it, and a shuffle stands before each reducer. Shuffle settings,
// such as [Builder.SortBy], describe the shuffle after the stage just added.
//
// No step returns an error. Mistakes are collected, and [Pipeline.Explain] or
// running the job lists them all, each with its stage and line.
package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/stage"
)

// Builder is a chain of stages whose last emits pairs of K and V. Using one
// builder in several branches of a job runs it once.
type Builder[K, V any] opaque.Box[plan.Edge]

func newBuilder[K, V any](node *plan.Node) Builder[K, V] {
	return Builder[K, V](opaque.Wrap(plan.Declare[K, V](node)))
}

func (b Builder[K, V]) edge() plan.Edge { return plan.Typed[K, V](opaque.Open(b)) }

// From starts a chain. Each row's key is its position: the byte offset in a
// text file, and elsewhere the row's number from 0.
func From[T any](source Source[T]) Builder[int64, T] {
	node := &plan.Node{Kind: plan.Source, Source: task.Typed[T](opaque.Open(source))}
	if node.Source == nil {
		node.Faults = plan.FaultHere(errors.New("the source is a zero value"))
	} else {
		node.Name = node.Source.Name
	}
	return newBuilder[int64, T](node)
}

// AddMapper applies a mapper to each pair: (K, V) → (OutK, OutV). Each task calls
// newMapper once. For a plain function, use [stage.MapFunc].
func AddMapper[K, V, OutK, OutV any](b Builder[K, V], newMapper func() stage.Mapper[K, V, OutK, OutV]) Builder[OutK, OutV] {
	return newBuilder[OutK, OutV](stageNode[OutK, OutV](plan.Mapper, newMapper, mapperFactory(newMapper)).From(b.edge(), "a mapper"))
}

// AddReducer shuffles the pairs and applies a reducer to each group:
// (K, many V) → (OutK, OutV). Each task calls newReducer once. For a plain
// function, use [stage.ReduceFunc].
func AddReducer[K, V, OutK, OutV any](b Builder[K, V], newReducer func() stage.Reducer[K, V, OutK, OutV]) Builder[OutK, OutV] {
	return newBuilder[OutK, OutV](stageNode[OutK, OutV](plan.Reducer, newReducer, reducerFactory(newReducer)).FromShuffled(b.edge()))
}

// Union emits the pairs of all the builders. Where keys are equal in a later
// shuffle, an earlier builder's pairs come first.
func Union[K, V any](builders ...Builder[K, V]) Builder[K, V] {
	if len(builders) == 0 {
		return newBuilder[K, V](&plan.Node{Kind: plan.Source, Faults: plan.FaultHere(errors.New("the union has no inputs"))})
	}
	node := &plan.Node{Kind: plan.Union}
	for _, b := range builders {
		node.From(b.edge(), "a union: set it on the union instead")
	}
	return newBuilder[K, V](node)
}

// change returns b with a changed copy of its last stage.
func (b Builder[K, V]) change(edit func(node *plan.Node) error) Builder[K, V] {
	e := b.edge()
	node := *e.Node
	node.Original = cmp.Or(node.Original, e.Node)
	if err := edit(&node); err != nil {
		node.Faults = slices.Concat(node.Faults, plan.FaultHere(err))
	}
	e.Node = &node
	return Builder[K, V](opaque.Wrap(e))
}

// Named names the last stage in plans, errors and figures. The default is the
// name of its constructor or function.
func (b Builder[K, V]) Named(name string) Builder[K, V] {
	return b.change(func(node *plan.Node) error {
		node.Name = name
		return nil
	})
}

// Label labels a source, so that a mapper can tell united inputs apart by [stage.Input.Label].
func (b Builder[K, V]) Label(label string) Builder[K, V] {
	return b.change(func(node *plan.Node) error {
		node.Label = label
		if node.Kind != plan.Source {
			return errors.New("only a source takes a label: call Label right after From")
		}
		return nil
	})
}

// KeySchema declares the columns of the last stage's keys, which must be
// records, as in "word:string,count:bigint". A stage that declares none has its input's.
func (b Builder[K, V]) KeySchema(schema string) Builder[K, V] {
	return b.change(func(node *plan.Node) (err error) {
		node.KeySchema, err = parseSchema[K](schema, "key")
		return err
	})
}

// ValueSchema is [Builder.KeySchema] for the values. A stage that declares none
// and emits no key has the schema of its sink, if that has one, and else its input's.
func (b Builder[K, V]) ValueSchema(schema string) Builder[K, V] {
	return b.change(func(node *plan.Node) (err error) {
		if node.Source != nil && (node.Source.Schema != nil || node.Source.Describe != nil) {
			return errors.New("the source has a schema already")
		}
		node.ValueSchema, err = parseSchema[V](schema, "value")
		return err
	})
}

func parseSchema[T any](text, role string) (*schema.Columns, error) {
	if t := reflect.TypeFor[T](); !schema.IsRow(t) {
		return nil, fmt.Errorf("only records take a schema, and the %s's type is %s", role, t)
	}
	return schema.Parse(text)
}

// To ends the chain in a sink. Sinks of files and tables write the key's columns and then the value's.
// A source's position is not written, unless a stage of your own has emitted it.
func (b Builder[K, V]) To(sink Sink) Pipeline {
	node := &plan.Node{Kind: plan.Sink, Site: plan.Here(), Sink: opaque.Open(sink)}
	if node.Sink != nil {
		node.Name = node.Sink.Name
	}
	node.From(b.edge(), "a sink")
	return Pipeline(opaque.Wrap(&plan.Graph{Sinks: []*plan.Node{node}}))
}
