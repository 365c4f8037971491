package op

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/aggregate"
	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/pipeline"
)

// Aggregate sums up each key's rows in one struct: (K, many V) → (K, A). start makes that struct of one row,
// and accumulators say how each of its fields combines over all of them. Every field needs one.
// If A is no struct, its one field is "value". An input with no rows gives none.
func Aggregate[K, V, A any](b pipeline.Builder[K, V], start func(row V) A, accumulators ...Accumulator) pipeline.Builder[K, A] {
	a, err := bindAccumulators(start, accumulators)
	totals := keepingKey(eachRow(b, "start", start, func(_ *K, out *total[A]) func(*K, *V) (schema.Ref, schema.Ref, bool) {
		return func(key *K, row *V) (schema.Ref, schema.Ref, bool) {
			out.Value = start(*row)
			out.Rows = 1
			return schema.RefOf(key), schema.RefOf(out), true
		}
	}))
	dependingOn(totals, lo.Map(accumulators, func(a Accumulator, _ int) string { return opaque.Open(a).String() }))
	branches := []pipeline.Builder[K, total[A]]{totals}
	if slices.ContainsFunc(a.whole, func(f boundField) bool { return f.Sorted != nil }) {
		branches = append(branches, bySorting(b, a))
	}
	if slices.ContainsFunc(a.whole, func(f boundField) bool { return f.NewSketch != nil }) {
		branches = append(branches, bySketching(b, a))
	}
	if len(branches) > 1 {
		totals = pipeline.Union(branches...)
	}
	return fault(named(fold(totals, a.merge, false, a.finish), "aggregate"), err)
}

// total is the result for some Rows or, if those are none, has only the fields that Ready has a bit for.
type total[A any] struct {
	Value A
	Rows  int64
	Ready uint16
}

type aggregation[V, A any] struct {
	start    func(V) A
	merged   []mergedField
	finished []boundField
	// whole are the fields that need a view of all their inputs.
	whole []boundField
}

// mergedField is the little of a boundField that each row needs.
type mergedField struct {
	offset uintptr
	merge  func(total, next schema.Ref)
}

type boundField struct {
	schema.Field
	aggregate.Rule
	input *aggregate.Input
	// key encodes the inputs of a whole field.
	key *codec.Key
}

func bindAccumulators[V, A any](start func(V) A, accumulators []Accumulator) (*aggregation[V, A], error) {
	a := &aggregation[V, A]{start: start}
	shape, err := schema.NewShape(reflect.TypeFor[A](), nil, "value")
	if err != nil {
		return a, err
	}
	var faults []error
	uses := make([]int, len(shape.Leaves))
	for _, given := range lo.Compact(lo.Map(accumulators, func(a Accumulator, _ int) *aggregate.Accumulator { return opaque.Open(a) })) {
		for _, name := range given.Fields {
			leaves, err := shape.Find(name)
			for i := 0; i < len(leaves) && err == nil; i++ {
				uses[leaves[i]]++
				err = a.bind(given, shape.Leaves[leaves[i]])
			}
			if err != nil {
				faults = append(faults, fmt.Errorf("%s(%q): %w", given.Name, name, err))
			}
		}
	}
	for i, n := range uses {
		if n != 1 {
			faults = append(faults, fmt.Errorf("the field %s has %d accumulators, and needs one", shape.Leaves[i].Name, n))
		}
	}
	return a, errors.Join(faults...)
}

func (a *aggregation[V, A]) bind(given *aggregate.Accumulator, leaf schema.Field) (err error) {
	const maxWhole = 16 // the bits of Ready
	f := boundField{Field: leaf, input: given.Input}
	if f.Rule, err = given.Bind(leaf.Type); err != nil {
		return err
	}
	if f.Merge != nil {
		a.merged = append(a.merged, mergedField{f.Offset, f.Merge})
	}
	if f.Finish != nil {
		a.finished = append(a.finished, f)
	}
	if f.Sorted == nil && f.NewSketch == nil {
		return nil
	} else if len(a.whole) == maxWhole {
		return fmt.Errorf("at most %d fields can be sorted or sketched", maxWhole)
	}
	input := leaf.Type.Go
	if f.input != nil {
		if input = f.input.Value; f.input.Row != reflect.TypeFor[V]() {
			return fmt.Errorf("its function takes %s, and the rows are %s", f.input.Row, reflect.TypeFor[V]())
		}
	}
	shape, err := schema.NewShape(input, nil, leaf.Name)
	if err == nil {
		f.key, err = codec.NewKey(shape, nil)
	}
	a.whole = append(a.whole, f)
	return err
}

// merge relies on the union's order, in which the totals of rows come first.
func (a *aggregation[V, A]) merge(first, second schema.Ref) {
	sum, next := schema.At[total[A]](first), schema.At[total[A]](second)
	if next.Rows > 0 {
		sum.Rows += next.Rows
		for _, f := range a.merged {
			f.merge(first.Add(f.offset), second.Add(f.offset))
		}
		return
	}
	sum.Ready |= next.Ready
	for i, f := range a.whole {
		if next.Ready>>i&1 != 0 {
			f.Type.Copy(first.Add(f.Offset), second.Add(f.Offset))
		}
	}
}

func (a *aggregation[V, A]) finish(t *total[A]) A {
	for _, f := range a.finished {
		f.Finish(schema.RefOf(t).Add(f.Offset), t.Rows)
	}
	return t.Value
}

// newObserver returns one task's function that passes a row's inputs to visit, for the whole fields that are sorted or for the others.
func (a *aggregation[V, A]) newObserver(sorted bool) func(row V, visit func(field int, key []byte, input schema.Ref) error) error {
	held, started := new(V), new(A)
	inputs := lo.Map(a.whole, func(f boundField, _ int) func(schema.Ref) schema.Ref {
		if f.input != nil {
			return f.input.New()
		}
		return func(schema.Ref) schema.Ref { return schema.RefOf(started).Add(f.Offset) }
	})
	var key []byte
	return func(row V, visit func(int, []byte, schema.Ref) error) (err error) {
		*held, *started = row, a.start(row)
		for i := 0; i < len(a.whole) && err == nil; i++ {
			if f := &a.whole[i]; (f.Sorted != nil) != sorted {
				continue
			} else if input := inputs[i](schema.RefOf(held)); !f.key.Shape.Root.IsNull(input) {
				key = f.key.Append(key[:0], input)
				err = visit(i, key, input)
			}
		}
		return err
	}
}
