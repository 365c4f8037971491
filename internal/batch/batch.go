// Package batch is how rows travel between fused operators: as vectors of the user's own structs, with a selection.
//
// A batch has one owner. Whoever is sent one may change its rows, and must be done with the vectors when the call returns.
package batch

import (
	"reflect"

	"github.com/mr2/mr2/internal/schema"
)

const (
	// Max is the most rows in a batch. With rows of a few words, a chain's vectors then stay in the first two caches.
	Max = 512
	// Bytes is about the most memory that a batch's vector takes, and that its rows refer to.
	Bytes = 128 << 10
)

// Capacity returns how many values of a size make a batch.
func Capacity(size uintptr) int { return max(1, min(Max, Bytes/int(size+1))) }

// Vector is values of one type that lie one after another.
type Vector struct {
	First  schema.Ref
	Stride uintptr
}

// VectorOf returns the vector of a slice, which is not empty.
func VectorOf[T any](values []T) Vector {
	return Vector{schema.RefOf(&values[0]), reflect.TypeFor[T]().Size()}
}

// NewVector allocates n zero values.
func NewVector(t reflect.Type, n int) Vector { return Vector{schema.NewVector(t, n), t.Size()} }

// At returns the address of a row.
func (v Vector) At(row int32) schema.Ref { return v.First.Add(uintptr(row) * v.Stride) }

// Field returns the vector of one field of each row.
func (v Vector) Field(offset uintptr) Vector { return Vector{v.First.Add(offset), v.Stride} }

// At returns a row of a vector of T.
//
// It calls only generic functions, as an operator's loop should. That is compiled in the user's package, which has their bodies
// to inline, and not those of our other functions.
func At[T any](v Vector, row int32) *T { return schema.AtOffset[T](v.First, uintptr(row)*v.Stride) }

// Element is At for a vector whose stride is the size of T.
func Element[T any](v Vector, row int32) *T { return schema.AtIndex[T](v.First, int(row)) }

// Batch is some pairs.
type Batch struct {
	Keys, Values Vector
	// Rows selects them from the vectors. It ascends, and is not changed.
	Rows []int32
	// Places has, for each row of the vectors, where in the task's input it came from.
	Places []int64
}

var everyRow = func() (rows [Max]int32) {
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
}()

// Range returns the selection of the rows from one and before another.
func Range(from, to int) []int32 { return everyRow[from:to:to] }

// Len returns how many rows the vectors have, as far as the selection reaches. That is not empty.
func (b *Batch) Len() int { return int(b.Rows[len(b.Rows)-1]) + 1 }

// Window is a part of a batch, with its rows numbered from 0.
type Window struct {
	Batch
	rows []int32
}

// Cut makes w the selected rows among the first n of b from rows[0] on, and returns the rows after those.
func (w *Window) Cut(b *Batch, rows []int32, n int) (rest []int32) {
	first := rows[0]
	for w.rows = w.rows[:0]; len(rows) > 0 && int(rows[0]-first) < n; rows = rows[1:] {
		w.rows = append(w.rows, rows[0]-first)
	}
	w.Batch = Batch{Vector{b.Keys.At(first), b.Keys.Stride}, Vector{b.Values.At(first), b.Values.Stride}, w.rows, b.Places[first:]}
	return rows
}

// Buffer is room for the values that an operator makes. It grows as needed, so that a small job allocates little.
type Buffer[T any] struct {
	Values []T
	Vector
}

// Fit makes room for n values, and may drop those that are there.
func (b *Buffer[T]) Fit(n int) []T {
	if n > len(b.Values) {
		b.Values = make([]T, max(n, min(Capacity(reflect.TypeFor[T]().Size()), 4*len(b.Values))))
		b.Vector = VectorOf(b.Values)
	}
	return b.Values
}

// Without appends to dst those of rows that are not among some, which are a part of them.
func Without(dst, rows, some []int32) []int32 {
	for _, row := range rows {
		if len(some) > 0 && some[0] == row {
			some = some[1:]
		} else {
			dst = append(dst, row)
		}
	}
	return dst
}

// Select returns the rows whose verdicts are true, in dst, which has room for all.
func Select(dst, rows []int32, verdicts []bool) []int32 {
	kept, verdict, n := VectorOf(dst[:len(rows)]), VectorOf(verdicts[:rows[len(rows)-1]+1]), 0
	for _, row := range rows {
		*schema.AtIndex[int32](kept.First, n) = row
		n += Count(*Element[bool](verdict, row))
	}
	return dst[:n]
}

// Count returns 1 for true, without a branch, for a loop that keeps some rows.
func Count[B ~bool](keep B) int {
	if keep {
		return 1
	}
	return 0
}
