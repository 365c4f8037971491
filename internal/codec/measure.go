package codec

import "reflect"

// unmeasured stands for what a value of a type that cannot be stored refers to.
const unmeasured = 64

// NewMeasure returns a function that estimates the memory that a value of type t
// refers to. It serves one goroutine.
func NewMeasure(t reflect.Type) func(r Ref) int {
	if IsRow(t) {
		return func(r Ref) int { return At[Row](r).textSize() + At[Row](r).schema.Len()*int(cellSize) }
	}
	shape, err := NewShape(t, nil, "")
	if err != nil {
		return func(Ref) int { return unmeasured }
	}
	var encoded []byte
	return func(r Ref) int {
		encoded = shape.AppendValue(encoded[:0], r)
		return len(encoded)
	}
}

// textSize returns the total length of the row's strings.
func (r Row) textSize() (size int) {
	for i, cell := range r.Cells() {
		if r.schema.Types[i] == StringColumn {
			size += len(cell.Text())
		}
	}
	return size
}
