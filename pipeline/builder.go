// Package pipeline describes a job as a typed graph of sources, mappers,
// reducers and sinks. It makes a plan and does no I/O; package job runs it.
//
// A [Builder] is an immutable value that stands for the pairs that its last
// stage emits. A step that changes their types is a function, such as
// [AddMapper]; one that keeps them is also a method. A mapper is fused to the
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
	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/stage"
)

// Builder is a chain of stages whose last emits pairs of K and V. Using one
// builder in several branches of a job runs it once.
type Builder[K, V any] struct {
	tail
	shuffle plan.Settings
	// faults are those of the shuffle settings, which the next stage takes over.
	faults []plan.Fault
}

type tail = plan.Tail

func newBuilder[K, V any](node *plan.Node) Builder[K, V] {
	node.Site, node.Key, node.Value = plan.Here(), reflect.TypeFor[K](), reflect.TypeFor[V]()
	return Builder[K, V]{tail: plan.TailOf(node)}
}

// From starts a chain. Each row's key is its position: the byte offset in a
// text file, and elsewhere the row's number from 0.
func From[T any](source Source[T]) Builder[int64, T] {
	node := &plan.Node{Kind: plan.Source, Source: task.Typed[T](opaque.Open(source))}
	if node.Source == nil {
		node.Faults = faultHere(errors.New("the source is a zero value"))
	} else {
		node.Name = node.Source.Name
	}
	return newBuilder[int64, T](node)
}

func faultHere(err error) []plan.Fault { return []plan.Fault{{Site: plan.Here(), Err: err}} }

// last returns the builder's last stage.
func (b Builder[K, V]) last() *plan.Node {
	node := plan.NodeOf(b)
	if node == nil {
		return plan.NodeOf(newBuilder[K, V](&plan.Node{Kind: plan.Source, Faults: faultHere(errors.New("the builder is a zero value: start with From"))}))
	}
	if key, value := reflect.TypeFor[K](), reflect.TypeFor[V](); node.Key != key || node.Value != value {
		fault := fmt.Errorf("a builder of (%s, %s) was converted to one of (%s, %s)", node.Key, node.Value, key, value)
		return plan.NodeOf(newBuilder[K, V](&plan.Node{Kind: plan.Source, Name: node.Name, Faults: faultHere(fault)}))
	}
	return node
}

// feed makes b an input of node, with no shuffle between them.
func (b Builder[K, V]) feed(node *plan.Node, what string) {
	node.Inputs = append(node.Inputs, b.last())
	node.Faults = slices.Concat(node.Faults, b.faults, b.shuffle.Misplaced(what))
}

// feedShuffled makes b's shuffle that of node.
func (b Builder[K, V]) feedShuffled(node *plan.Node) {
	node.Inputs, node.Shuffle, node.Faults = append(node.Inputs, b.last()), b.shuffle, slices.Concat(node.Faults, b.faults)
}

// AddMapper applies a mapper to each pair: (K, V) → (OutK, OutV). Each task calls
// newMapper once. For a plain function, use [stage.MapFunc].
func AddMapper[K, V, OutK, OutV any](b Builder[K, V], newMapper func() stage.Mapper[K, V, OutK, OutV]) Builder[OutK, OutV] {
	node := stageNode(plan.Mapper, newMapper, mapperFactory(newMapper))
	b.feed(node, "a mapper")
	return newBuilder[OutK, OutV](node)
}

// AddMapper is [AddMapper] for a mapper that keeps the types.
func (b Builder[K, V]) AddMapper(newMapper func() stage.Mapper[K, V, K, V]) Builder[K, V] {
	return AddMapper(b, newMapper)
}

// AddReducer shuffles the pairs and applies a reducer to each group:
// (K, many V) → (OutK, OutV). Each task calls newReducer once. For a plain
// function, use [stage.ReduceFunc].
func AddReducer[K, V, OutK, OutV any](b Builder[K, V], newReducer func() stage.Reducer[K, V, OutK, OutV]) Builder[OutK, OutV] {
	node := stageNode(plan.Reducer, newReducer, reducerFactory(newReducer))
	b.feedShuffled(node)
	return newBuilder[OutK, OutV](node)
}

// AddReducer is [AddReducer] for a reducer that keeps the types.
func (b Builder[K, V]) AddReducer(newReducer func() stage.Reducer[K, V, K, V]) Builder[K, V] {
	return AddReducer(b, newReducer)
}

// Union emits the pairs of all the builders. Where keys are equal in a later
// shuffle, an earlier builder's pairs come first.
func Union[K, V any](builders ...Builder[K, V]) Builder[K, V] {
	if len(builders) == 0 {
		return newBuilder[K, V](&plan.Node{Kind: plan.Source, Faults: faultHere(errors.New("the union has no inputs"))})
	}
	node := &plan.Node{Kind: plan.Union}
	for _, b := range builders {
		b.feed(node, "a union: set it on the union instead")
	}
	return newBuilder[K, V](node)
}

// Join shuffles two builders by their key and calls match for each left and
// right value whose keys are equal: (K, L) × (K, R) → (OutK, OutV).
//
// One key's right values are held, on disk if need be, while its left values
// stream past, so put the side with fewer values for a key on the right. NULL
// keys match each other, as they do in any shuffle. Shuffle settings go on left.
// Tasks call match at the same time.
func Join[K, L, R, OutK, OutV any](
	left Builder[K, L], right Builder[K, R], match func(c *stage.Context[OutK, OutV], key K, left L, right R) error,
) Builder[OutK, OutV] {
	return join(left, right, match == nil, false, func(c *stage.Context[OutK, OutV]) func(K, L, *R) error {
		return func(key K, l L, r *R) error { return match(c, key, l, *r) }
	})
}

// LeftJoin is [Join] that also calls match, with a nil right, for each left value that has no partner.
func LeftJoin[K, L, R, OutK, OutV any](
	left Builder[K, L], right Builder[K, R], match func(c *stage.Context[OutK, OutV], key K, left L, right *R) error,
) Builder[OutK, OutV] {
	return join(left, right, match == nil, true, func(c *stage.Context[OutK, OutV]) func(K, L, *R) error {
		return func(key K, l L, r *R) error {
			if r != nil {
				r = new(*r) // match may keep it
			}
			return match(c, key, l, r)
		}
	})
}

func join[K, L, R, OutK, OutV any](
	left Builder[K, L], right Builder[K, R], isNil, outer bool, bind func(*stage.Context[OutK, OutV]) func(K, L, *R) error,
) Builder[OutK, OutV] {
	node := &plan.Node{Kind: plan.Join, New: joinFactory(outer, bind), Need: pool.Need{Shares: 1}}
	if isNil {
		node.Faults = faultHere(errors.New("the join's function is nil"))
	}
	left.feedShuffled(node)
	right.feed(node, "the right side of a join: set it on the left")
	for _, setting := range []string{"GroupBy", combinerSetting} {
		if site, set := left.shuffle.Sites[setting]; set {
			node.Faults = append(node.Faults, plan.Fault{Site: site, Err: fmt.Errorf("%s does not apply to a join", setting)})
		}
	}
	return newBuilder[OutK, OutV](node)
}

// change returns b with a changed copy of its last stage.
func (b Builder[K, V]) change(edit func(node *plan.Node) error) Builder[K, V] {
	node := *b.last()
	node.Original = cmp.Or(node.Original, plan.NodeOf(b))
	if err := edit(&node); err != nil {
		node.Faults = slices.Concat(node.Faults, faultHere(err))
	}
	b.tail = plan.TailOf(&node)
	return b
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
		if node.Label = label; node.Kind != plan.Source {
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
func (b Builder[K, V]) To(sink Sink) Pipeline {
	node := &plan.Node{Kind: plan.Sink, Site: plan.Here(), Sink: opaque.Open(sink)}
	if node.Sink != nil {
		node.Name = node.Sink.Name
	}
	b.feed(node, "a sink")
	return Pipeline(opaque.Wrap(&plan.Graph{Sinks: []*plan.Node{node}}))
}
