package aggregate

import (
	"iter"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
)

// Part has some of a result's fields: those with a state, or else the whole fields that Ready has a bit for.
type Part[A any] struct {
	Value A
	Ready uint16
}

// MergeParts returns what copies the whole fields of a later part into the first.
func MergeParts[A any](whole []Field) codec.Merge {
	return func(total, next schema.Ref) int {
		ready := schema.At[Part[A]](next).Ready
		schema.At[Part[A]](total).Ready |= ready
		for i := range whole {
			if ready>>i&1 != 0 {
				f := &whole[i]
				f.Type.Copy(total.Add(f.Offset), next.Add(f.Offset))
			}
		}
		return 0
	}
}

// Whole is the fields of a result A that need a view of all their inputs, which come from rows of V.
type Whole[V, A any] struct {
	Start  func(V) A
	Fields []Field
}

// SortedInputs returns what passes visit a row's input for each sorted field, as a key. It serves one task.
func (w Whole[V, A]) SortedInputs(visit func(field int, key []byte) error) func(row *V) error {
	return w.inputs(true, func(field int, key []byte, _ schema.Ref) error { return visit(field, key) })
}

// Observations is SortedInputs for the sketched fields.
func (w Whole[V, A]) Observations(visit func(field int, observation uint64)) func(row *V) error {
	return w.inputs(false, func(field int, key []byte, input schema.Ref) error {
		observation, err := w.Fields[field].Observe(key, input)
		visit(field, observation)
		return err
	})
}

func (w Whole[V, A]) inputs(sorted bool, visit func(field int, key []byte, input schema.Ref) error) func(row *V) error {
	started := new(A)
	inputs := lo.Map(w.Fields, func(f Field, _ int) func(schema.Ref) schema.Ref {
		if f.Input != nil {
			return f.Input.New()
		}
		return func(schema.Ref) schema.Ref { return schema.RefOf(started).Add(f.Offset) }
	})
	var key []byte
	return func(row *V) (err error) {
		*started = w.Start(*row)
		for i := 0; i < len(w.Fields) && err == nil; i++ {
			f := &w.Fields[i]
			if (f.Sorted != nil) != sorted {
				continue
			}
			if input := inputs[i](schema.RefOf(row)); !f.Key.Shape.Root.IsNull(input) {
				key = f.Key.Append(key[:0], input)
				err = visit(i, key, input)
			}
		}
		return err
	}
}

// SortedPart computes a field of its distinct inputs, as Rule.Sorted does.
func (w Whole[V, A]) SortedPart(field int, total int64, inputs iter.Seq2[string, int64], arena *schema.Arena) Part[A] {
	f, result := &w.Fields[field], &Part[A]{Ready: 1 << field}
	at := schema.RefOf(&result.Value).Add(f.Offset)
	if chosen := f.Sorted(total, inputs, at); chosen != "" {
		f.Key.Decode([]byte(chosen), at, arena)
	}
	return *result
}

// SketchedPart computes a field of its sketch.
func (w Whole[V, A]) SketchedPart(field int, sketch Sketch) (Part[A], error) {
	result := &Part[A]{Ready: 1 << field}
	err := sketch.Store(schema.RefOf(&result.Value).Add(w.Fields[field].Offset))
	return *result, err
}
