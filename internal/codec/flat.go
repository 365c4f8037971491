package codec

import (
	"unsafe"

	"github.com/mr2/mr2/internal/schema"
)

// Merge folds the value at next into the value at total.
type Merge func(total, next schema.Ref)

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

// Store copies the value at r to the words at dst.
func (f *Flat) Store(dst *uint64, r schema.Ref) {
	f.move(unsafe.Pointer(dst), f.shape.Base(r).Pointer())
}

// Base returns the value at r as Merge takes it.
func (f *Flat) Base(r schema.Ref) schema.Ref { return f.shape.Base(r) }

func (f *Flat) mergeRows(total, next schema.Ref) {
	f.move(unsafe.Pointer(unsafe.SliceData(f.total.Cells())), total.Pointer())
	f.move(unsafe.Pointer(unsafe.SliceData(f.next.Cells())), next.Pointer())
	f.result = f.total
	f.merge(schema.RefOf(&f.result), schema.RefOf(&f.next))
	f.move(total.Pointer(), unsafe.Pointer(unsafe.SliceData(f.result.Cells())))
}

// Load returns the stored value, valid until the next call.
func (f *Flat) Load(stored *uint64) schema.Ref {
	if f.shape.Schema == nil {
		return schema.RefOf(stored)
	}
	f.move(unsafe.Pointer(unsafe.SliceData(f.total.Cells())), unsafe.Pointer(stored))
	return schema.RefOf(&f.total)
}

// Checked wraps a merge of records so that a result of another schema panics
// before anything reads its cells.
func Checked(s *schema.Shape, merge Merge) Merge {
	if s.Schema == nil {
		return merge
	}
	return func(total, next schema.Ref) {
		merge(total, next)
		if s.Owns(total) {
			return
		}
		if err := s.CheckRow(total); err != nil {
			panic("result of the merge function: " + err.Error())
		}
	}
}
