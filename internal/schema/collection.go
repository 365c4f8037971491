package schema

import (
	"fmt"
	"reflect"
	"slices"
	"unsafe"
)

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

// sliceHeader is how any slice lies in memory.
type sliceHeader struct {
	first            Ref
	length, capacity int
}

// Make stores a new Slice of n zero elements, or an empty Map, at r.
func (t *Type) Make(r Ref, n int, arena *Arena) {
	switch {
	case t.Kind == Map:
		t.Reflect(r).Set(reflect.MakeMapWithSize(t.Go, n))
	case n == 0:
		*At[sliceHeader](r) = sliceHeader{first: RefOf(new(struct{}))}
	default:
		*At[sliceHeader](r) = sliceHeader{arena.New(t.Elem, n), n, n}
	}
}

// Element returns where to store element i of the Array or Slice at r, after those before it.
// A Slice starts with Make. What lies past the end of an Array is dropped, and CheckLen says so.
func (t *Type) Element(r Ref, i int, arena *Arena) Ref {
	if t.Kind == Array {
		if i >= t.Len(r) {
			return New(t.Elem.Go)
		}
	} else if s := At[sliceHeader](r); i < s.capacity {
		s.length = i + 1
	} else if i == 0 {
		*s = sliceHeader{arena.New(t.Elem, 2), 1, 2}
	} else {
		t.Reflect(r).Grow(1)
		s.length = i + 1
	}
	return t.Index(r, i)
}

// CheckLen returns an error if t is an Array of other than n elements.
func (t *Type) CheckLen(n int) error {
	if t.Kind == Array && n != t.Go.Len() {
		return fmt.Errorf("found %d elements, expected %d", n, t.Go.Len())
	}
	return nil
}

// Entry is a copy of one key and value of a Map.
type Entry struct{ Key, Value Ref }

// NewEntry returns a zero entry for Put.
func (t *Type) NewEntry() Entry { return Entry{Key: New(t.Key.Go), Value: New(t.Elem.Go)} }

// Put adds an entry to the Map at r.
func (t *Type) Put(r Ref, e Entry) {
	t.Reflect(r).SetMapIndex(t.Key.Reflect(e.Key), t.Elem.Reflect(e.Value))
}

// Entries returns the entries of the Map at r in key order, so that equal maps
// are written as equal bytes.
func (t *Type) Entries(r Ref) []Entry {
	m := t.Reflect(r)
	entries := make([]Entry, 0, m.Len())
	for it := m.MapRange(); it.Next(); {
		e := t.NewEntry()
		t.Key.Reflect(e.Key).SetIterKey(it)
		t.Elem.Reflect(e.Value).SetIterValue(it)
		entries = append(entries, e)
	}
	slices.SortFunc(entries, func(a, b Entry) int { return t.Key.Compare(a.Key, b.Key) })
	return entries
}
