package codec

import (
	"reflect"

	"github.com/mr2/mr2/internal/schema"
)

// unmeasured stands for what a value of a type that cannot be stored refers to.
const unmeasured = 64

// NewMeasure returns a function that estimates the memory that a value of type t
// refers to. It serves one goroutine.
func NewMeasure(t reflect.Type) func(r schema.Ref) int {
	if schema.IsRow(t) {
		return func(r schema.Ref) int {
			return schema.At[schema.Row](r).TextSize() + schema.At[schema.Row](r).Schema().Len()*int(schema.CellSize)
		}
	}
	shape, err := schema.NewShape(t, nil, "")
	if err != nil {
		return func(schema.Ref) int { return unmeasured }
	}
	var encoded []byte
	return func(r schema.Ref) int {
		encoded = AppendValue(shape, encoded[:0], r)
		return len(encoded)
	}
}
