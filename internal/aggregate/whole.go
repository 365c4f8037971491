package aggregate

import (
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
)

// Part has some of a result's fields: those with a state, or else the whole fields that Ready has a bit for.
type Part[A any] struct {
	Value A
	Ready uint16
}

// MergeParts returns what copies the whole fields of a later part into the first. Distinct counts may come in several, and add up.
func MergeParts[A any](whole []Field) codec.Merge {
	return func(total, next schema.Ref) int {
		ready := schema.At[Part[A]](next).Ready
		schema.At[Part[A]](total).Ready |= ready
		for i := range whole {
			switch f := &whole[i]; {
			case ready>>i&1 == 0:
			case f.CountsDistinct:
				*schema.At[int64](total.Add(f.Offset)) += *schema.At[int64](next.Add(f.Offset))
			default:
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

// InputOf returns what finds a row's input for a field, for one task. That is valid until the next call.
func (w Whole[V, A]) InputOf(field int) func(row *V) schema.Ref {
	f := &w.Fields[field]
	if f.Input != nil {
		input := f.Input.New()
		return func(row *V) schema.Ref { return input(schema.RefOf(row)) }
	}
	started := new(A)
	return func(row *V) schema.Ref {
		*started = w.Start(*row)
		return schema.RefOf(started).Add(f.Offset)
	}
}

// Observations returns what passes visit a row's observation for each sketched field. It serves one task.
func (w Whole[V, A]) Observations(visit func(field int, observation uint64)) func(row *V) error {
	inputs := lo.Times(len(w.Fields), w.InputOf)
	var key []byte
	return func(row *V) error {
		for i := range w.Fields {
			f := &w.Fields[i]
			if f.IsSorted() {
				continue
			}
			input := inputs[i](row)
			if f.Key.Shape.Root.IsNull(input) {
				continue
			}
			key = f.Key.Append(key[:0], input)
			observation, err := f.Observe(key, input)
			if err != nil {
				return err
			}
			visit(i, observation)
		}
		return nil
	}
}

// SketchedPart computes a field of its sketch.
func (w Whole[V, A]) SketchedPart(field int, sketch Sketch) (Part[A], error) {
	result := &Part[A]{Ready: 1 << field}
	err := sketch.Store(schema.RefOf(&result.Value).Add(w.Fields[field].Offset))
	return *result, err
}
