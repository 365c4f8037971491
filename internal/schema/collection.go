package schema

import (
	"fmt"
	"reflect"
	"slices"
	"unsafe"
)

func (t *Type) reflected(r Ref) reflect.Value { return reflect.NewAt(t.Go, r.p).Elem() }

// Len returns the number of elements of the Array or Slice at r.
func (t *Type) Len(r Ref) int {
	if t.Kind == Array {
		return t.Go.Len()
	}
	return len(*r.Bytes())
}

// Index returns element i of the Array or Slice at r.
func (t *Type) Index(r Ref, i int) Ref {
	if t.Kind == Slice {
		r = Ref{unsafe.Pointer(unsafe.SliceData(*r.Bytes()))}
	}
	return r.Add(uintptr(i) * t.Elem.Size)
}

// Make stores a new Slice of n zero elements, or an empty Map, at r.
func (t *Type) Make(r Ref, n int) {
	if t.Kind == Map {
		t.reflected(r).Set(reflect.MakeMapWithSize(t.Go, n))
	} else {
		t.reflected(r).Set(reflect.MakeSlice(t.Go, n, n))
	}
}

// Refill starts the Array or Slice at r anew. next returns each element to
// fill, and finish reports an Array that was given another number of them.
func (t *Type) Refill(r Ref) (next func() Ref, finish func() error) {
	if t.Kind == Slice {
		t.Make(r, 0)
	}
	n := 0
	next = func() Ref {
		if n++; t.Kind == Slice {
			t.reflected(r).Grow(1)
			t.reflected(r).SetLen(n)
		} else if n > t.Len(r) {
			return New(t.Elem.Go)
		}
		return t.Index(r, n-1)
	}
	return next, func() error {
		if n != t.Len(r) {
			return fmt.Errorf("found %d elements, expected %d", n, t.Len(r))
		}
		return nil
	}
}

// Entry is a copy of one key and value of a Map.
type Entry struct{ Key, Value Ref }

// NewEntry returns a zero entry for Put.
func (t *Type) NewEntry() Entry { return Entry{Key: New(t.Key.Go), Value: New(t.Elem.Go)} }

// Put adds an entry to the Map at r.
func (t *Type) Put(r Ref, e Entry) {
	t.reflected(r).SetMapIndex(t.Key.reflected(e.Key), t.Elem.reflected(e.Value))
}

// Entries returns the entries of the Map at r in key order, so that equal maps
// are written as equal bytes.
func (t *Type) Entries(r Ref) []Entry {
	m := t.reflected(r)
	entries := make([]Entry, 0, m.Len())
	for it := m.MapRange(); it.Next(); {
		e := t.NewEntry()
		t.Key.reflected(e.Key).SetIterKey(it)
		t.Elem.reflected(e.Value).SetIterValue(it)
		entries = append(entries, e)
	}
	slices.SortFunc(entries, func(a, b Entry) int { return t.Key.Compare(a.Key, b.Key) })
	return entries
}
