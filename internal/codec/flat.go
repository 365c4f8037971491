package codec

import (
	"fmt"
	"reflect"
	"unsafe"

	"github.com/samber/lo"
	"golang.org/x/exp/constraints"

	"github.com/mr2/mr2/internal/schema"
)

// Merge folds the value at next into the value at total. Only a sum of integers has a carry: 1 or -1 if total has wrapped around.
type Merge func(total, next schema.Ref) (carry int)

// Flat keeps values that hold no heap pointer in words outside the heap, and
// merges them there. It serves one goroutine.
type Flat struct {
	// Words is the size of one value.
	Words int
	// Merge folds one stored value into another.
	Merge Merge
	size  uintptr
	shape *schema.Shape
	merge Merge
	// Records are merged in heap cells: user code must not see the words.
	total, next, result schema.Row
}

// NewFlat returns nil if values of this shape can point into the heap.
func NewFlat(shape *schema.Shape, merge Merge) *Flat {
	f := &Flat{size: shape.Go.Size(), shape: shape, merge: merge, Merge: merge}
	if shape.Schema != nil {
		for _, leaf := range shape.Leaves {
			if !leaf.Type.InBits() {
				return nil
			}
		}
		f.size = uintptr(len(shape.Leaves)) * schema.CellSize
		f.total, f.next, f.Merge = schema.NewRow(shape.Schema), schema.NewRow(shape.Schema), f.mergeRows
	} else if !schema.IsPointerFree(shape.Go) {
		return nil
	}
	f.Words = max(1, int(f.size+7)/8)
	return f
}

// move copies a value. A number cell's pointer is to a constant, so it needs no write barrier.
func (f *Flat) move(dst, src unsafe.Pointer) {
	switch f.size {
	case 8:
		*(*[8]byte)(dst) = *(*[8]byte)(src)
	case 16:
		*(*[16]byte)(dst) = *(*[16]byte)(src)
	case 24:
		*(*struct{ a, b, c uint64 })(dst) = *(*struct{ a, b, c uint64 })(src)
	case 32:
		*(*struct{ a, b, c, d uint64 })(dst) = *(*struct{ a, b, c, d uint64 })(src)
	default:
		copy(unsafe.Slice((*byte)(dst), f.size), unsafe.Slice((*byte)(src), f.size))
	}
}

// IsWord reports whether a value is one word of plain memory.
func (f *Flat) IsWord() bool { return f.size == 8 && f.shape.Schema == nil && f.shape.Go.Align() == 8 }

// Store copies a value, as Base gives it, to the words at dst.
func (f *Flat) Store(dst, base schema.Ref) { f.move(dst.Pointer(), base.Pointer()) }

// Base returns the value at r as Merge takes it.
func (f *Flat) Base(r schema.Ref) schema.Ref { return f.shape.Base(r) }

func (f *Flat) mergeRows(total, next schema.Ref) int {
	f.move(unsafe.Pointer(unsafe.SliceData(f.total.Cells())), total.Pointer())
	f.move(unsafe.Pointer(unsafe.SliceData(f.next.Cells())), next.Pointer())
	f.result = f.total
	f.merge(schema.RefOf(&f.result), schema.RefOf(&f.next))
	f.move(total.Pointer(), unsafe.Pointer(unsafe.SliceData(f.result.Cells())))
	return 0
}

// Load returns the stored value, valid until the next call.
func (f *Flat) Load(stored schema.Ref) schema.Ref {
	if f.shape.Schema == nil {
		return stored
	}
	f.move(unsafe.Pointer(unsafe.SliceData(f.total.Cells())), stored.Pointer())
	return schema.RefOf(&f.total)
}

// Checked wraps a merge of records so that a result of another schema panics
// before anything reads its cells.
func Checked(s *schema.Shape, merge Merge) Merge {
	if s.Schema == nil {
		return merge
	}
	return func(total, next schema.Ref) int {
		merge(total, next)
		if s.Owns(total) {
			return 0
		}
		if err := s.CheckRow(total); err != nil {
			panic("result of the merge function: " + err.Error())
		}
		return 0
	}
}

// IntegerSum returns the Merge that adds integers of a type, or nil for any other.
func IntegerSum(t reflect.Type) Merge {
	signed := map[uintptr]Merge{1: addTo[int8], 2: addTo[int16], 4: addTo[int32], 8: addInt64}
	unsigned := map[uintptr]Merge{1: addTo[uint8], 2: addTo[uint16], 4: addTo[uint32], 8: addTo[uint64]}
	zero := reflect.Zero(t)
	switch {
	case zero.CanInt():
		return signed[t.Size()]
	case zero.CanUint():
		return unsigned[t.Size()]
	}
	return nil
}

// addInt64 is addTo for the commonest sum, with one branch that is never taken.
func addInt64(total, next schema.Ref) int {
	before, n := *schema.At[int64](total), *schema.At[int64](next)
	after := before + n
	*schema.At[int64](total) = after
	if (before^after)&(n^after) >= 0 {
		return 0
	}
	return int(n>>63 | 1)
}

func addTo[T constraints.Integer](total, next schema.Ref) int {
	return AddInteger(schema.At[T](total), *schema.At[T](next))
}

// AddInteger adds n to a total, and returns the carry.
func AddInteger[T constraints.Integer](total *T, n T) int {
	before := *total
	*total += n
	switch {
	case (*total < before) == (n < 0):
		return 0
	case n < 0:
		return -1
	}
	return 1
}

// SumOverflow is the error of a total that its field cannot hold.
func SumOverflow(field string, t reflect.Type) error {
	wider := lo.Ternary(t.Kind() == reflect.Struct, "shopspring's decimal.Decimal", "scalar.Decimal")
	return fmt.Errorf("the sum of the field %q overflows %s: add a wider type, such as %s", field, t, wider)
}
