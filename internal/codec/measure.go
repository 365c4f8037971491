package codec

import (
	"reflect"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/schema"
)

// unmeasured stands for what a value of a type that cannot be stored refers to.
const unmeasured = 64

// NewMeasure returns a function that estimates the memory that a value of type t
// refers to.
func NewMeasure(t reflect.Type) func(r schema.Ref) int {
	if schema.IsRow(t) {
		return func(r schema.Ref) (size int) {
			row := schema.At[schema.Row](r)
			for i := range row.Cells() {
				size += int(schema.CellSize) + measure(row.Schema().Cells[i], schema.RefOf(row.Cell(i)))
			}
			return size
		}
	}
	shape, err := schema.NewShape(t, nil, "")
	if err != nil {
		return func(schema.Ref) int { return unmeasured }
	}
	referring := lo.Reject(shape.Leaves, func(leaf schema.Field, _ int) bool {
		return leaf.Type.PointerFree || leaf.Type.Kind == schema.Time
	})
	return func(r schema.Ref) (size int) {
		for i := range referring {
			t, at := referring[i].Type, r.Add(referring[i].Offset)
			switch {
			case t.Kind == schema.String:
				size += len(at.Text())
			case t.IsPointer() && t.Elem.PointerFree:
				_, isPresent := t.Inner(at)
				size += int(t.Elem.Size) * batch.Count(isPresent)
			default:
				size += measure(t, at)
			}
		}
		return size
	}
}

func measure(t *schema.Type, r schema.Ref) (size int) {
	if t.PointerFree || t.IsNull(r) {
		return 0
	}
	switch t.Kind {
	case schema.String, schema.Bytes:
		return len(r.Text())
	case schema.BigDecimal:
		return unmeasured + r.BigDecimal().NumDigits()/2
	case schema.Marshaled:
		text, _ := t.AppendOwn(nil, r) // One that cannot be marshaled is not measured.
		return unmeasured + len(text)
	case schema.Nullable:
		value, _ := t.Inner(r)
		if t.IsPointer() {
			size = int(t.Elem.Size)
		}
		return size + measure(t.Elem, value)
	case schema.Struct:
		for i := range t.Fields {
			size += measure(t.Fields[i].Type, r.Add(t.Fields[i].Offset))
		}
	case schema.Array, schema.Slice:
		for i := 0; i < t.Len(r) && !t.Elem.PointerFree; i++ {
			size += measure(t.Elem, t.Index(r, i))
		}
		return size + t.Len(r)*int(t.Elem.Size)
	case schema.Map:
		for _, e := range t.Entries(r) {
			size += int(t.Key.Size+t.Elem.Size) + measure(t.Key, e.Key) + measure(t.Elem, e.Value)
		}
	}
	return size
}
