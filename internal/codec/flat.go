package codec

import (
	"reflect"
	"unsafe"
)

// Merge folds the value at next into the value at total.
type Merge func(total, next Ref)

// Flat keeps values that hold no heap pointer in words outside the heap, and
// merges them there. It serves one goroutine.
type Flat struct {
	// Words is the size of one value.
	Words int
	// Merge folds one stored value into another.
	Merge Merge
	size  uintptr
	shape *Shape
	merge Merge
	// Records are merged in heap cells: user code must not see the words.
	total, next, result Row
}

// NewFlat returns nil if values of this shape can point into the heap.
func NewFlat(shape *Shape, merge Merge) *Flat {
	f := &Flat{size: shape.Go.Size(), shape: shape, merge: merge, Merge: merge}
	if shape.Schema != nil {
		for _, leaf := range shape.Leaves {
			if leaf.Type.cellOffset == 0 {
				return nil
			}
		}
		f.size = uintptr(len(shape.Leaves)) * cellSize
		f.total, f.next, f.Merge = NewRow(shape.Schema), NewRow(shape.Schema), f.mergeRows
	} else if hasPointers(shape.Go) {
		return nil
	}
	f.Words = max(1, int(f.size+7)/8)
	return f
}

func hasPointers(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Struct:
		for f := range t.Fields() {
			if hasPointers(f.Type) {
				return true
			}
		}
		return false
	case reflect.Array:
		return hasPointers(t.Elem())
	}
	return t.Kind() > reflect.Complex128
}

// move copies a value. A number cell's pointer is to a constant, so it needs no write barrier.
func (f *Flat) move(dst, src unsafe.Pointer) {
	switch f.size {
	case 8:
		*(*[8]byte)(dst) = *(*[8]byte)(src)
	case 16:
		*(*[16]byte)(dst) = *(*[16]byte)(src)
	default:
		copy(unsafe.Slice((*byte)(dst), f.size), unsafe.Slice((*byte)(src), f.size))
	}
}

// Store copies the value at r to the words at dst.
func (f *Flat) Store(dst *uint64, r Ref) { f.move(unsafe.Pointer(dst), f.shape.Base(r).p) }

func (f *Flat) mergeRows(total, next Ref) {
	f.move(unsafe.Pointer(f.total.cells), total.p)
	f.move(unsafe.Pointer(f.next.cells), next.p)
	f.result = f.total
	f.merge(RefOf(&f.result), RefOf(&f.next))
	f.move(total.p, unsafe.Pointer(f.result.cells))
}

// Load returns the stored value, valid until the next call.
func (f *Flat) Load(stored *uint64) Ref {
	if f.shape.Schema == nil {
		return RefOf(stored)
	}
	f.move(unsafe.Pointer(f.total.cells), unsafe.Pointer(stored))
	return RefOf(&f.total)
}

// Checked wraps a merge of records so that a result of another schema panics
// before anything reads its cells.
func (s *Shape) Checked(merge Merge) Merge {
	if s.Schema == nil {
		return merge
	}
	return func(total, next Ref) {
		merge(total, next)
		if s.Owns(total) {
			return
		}
		if err := s.CheckRow(total); err != nil {
			panic("result of the merge function: " + err.Error())
		}
	}
}
