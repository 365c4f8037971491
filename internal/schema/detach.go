package schema

import (
	"reflect"
	"runtime/debug"
	"strings"
	"sync"
	"unsafe"

	"github.com/samber/lo"
)

// Detach replaces everything changeable that the value at r shares with its
// source by a copy, so that one side may reuse it while the other keeps it.
type Detach func(r Ref, arena *Arena)

// NewDetach returns nil if assigning a t already copies all of it. Types that
// the codec cannot store are copied as far as their storable fields go;
// interfaces, channels and the like stay shared. So do the unexported pointers
// of a library's types, whose meaning may lie in their address.
func NewDetach(t reflect.Type) Detach {
	if IsRow(t) {
		return detachRow
	}
	if compiled, err := compile(t, nil); err == nil {
		return detachOf(compiled)
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	var parts []detachPart
	for f := range t.Fields() {
		if f.IsExported() || isOwn(f.PkgPath) || !holdsPointer(f.Type) {
			parts = append(parts, detachPart{f.Offset, NewDetach(f.Type)})
		}
	}
	return detachParts(parts)
}

// isOwn reports whether a package is part of the program, and not of a library.
func isOwn(packagePath string) bool {
	return packagePath == "main" || mainModule() != "" && strings.HasPrefix(strings.TrimSuffix(packagePath, "_test")+"/", mainModule()+"/")
}

var mainModule = sync.OnceValue(func() string {
	info, _ := debug.ReadBuildInfo()
	return lo.FromPtr(info).Main.Path
})

// holdsPointer is false for a slice of plain values, such as the digits of a big.Int. A struct's fields are judged one by one.
func holdsPointer(t reflect.Type) bool {
	if t.Kind() == reflect.Slice || t.Kind() == reflect.Array {
		return t.Elem().Kind() > reflect.Complex128 && t.Elem().Kind() != reflect.String
	}
	return t.Kind() != reflect.Struct
}

func detachRow(r Ref, arena *Arena) {
	row := At[Row](r)
	if row.schema == nil {
		return
	}
	cells := row.Cells()
	arena.row(r, row.schema, row.TextSize())
	copy(row.Cells(), cells)
}

type detachPart struct {
	offset uintptr
	detach Detach
}

func detachParts(all []detachPart) Detach {
	var parts []detachPart
	for _, part := range all {
		if part.detach != nil {
			parts = append(parts, part)
		}
	}
	if parts == nil {
		return nil
	}
	return func(r Ref, arena *Arena) {
		for _, part := range parts {
			part.detach(r.Add(part.offset), arena)
		}
	}
}

func detachOf(t *Type) Detach {
	switch t.Kind {
	case Bytes:
		return func(r Ref, arena *Arena) {
			if b := r.Bytes(); *b != nil {
				*b = arena.Bytes(*b)
			}
		}
	case Struct:
		var parts []detachPart
		for _, f := range t.Fields {
			parts = append(parts, detachPart{f.Offset, detachOf(f.Type)})
		}
		return detachParts(parts)
	case Nullable, Array, Slice, Map:
		inner := detachOf(t.Elem)
		if t.Kind == Array && inner == nil {
			return nil
		}
		return func(r Ref, arena *Arena) {
			if !t.IsNull(r) {
				t.detachElements(r, inner, arena)
			}
		}
	}
	return nil
}

func (t *Type) detachElements(r Ref, inner Detach, arena *Arena) {
	switch t.Kind {
	case Nullable:
		_, shared, _ := t.Deref(r)
		elem, own := t.Fill(r)
		if elem.Kind <= Float {
			copy(unsafe.Slice(At[byte](own), elem.Size), unsafe.Slice(At[byte](shared), elem.Size))
			return
		}
		elem.reflected(own).Set(elem.reflected(shared))
		if inner != nil {
			inner(own, arena)
		}
		return
	case Map:
		entries := t.Entries(r)
		t.Make(r, len(entries))
		for _, e := range entries {
			if inner != nil {
				inner(e.Value, arena)
			}
			t.Put(r, e)
		}
		return
	case Slice:
		shared := t.reflected(r).Slice(0, t.Len(r))
		t.Make(r, shared.Len())
		reflect.Copy(t.reflected(r), shared)
	}
	for i := 0; inner != nil && i < t.Len(r); i++ {
		inner(t.Index(r, i), arena)
	}
}
