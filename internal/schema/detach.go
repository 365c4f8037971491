package schema

import (
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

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
	return detachAny(t, nil)
}

func detachAny(t reflect.Type, outer []reflect.Type) Detach {
	if compiled, err := Compile(t); err == nil {
		return detachOf(compiled, outer)
	}
	return detachFields(t, outer)
}

func detachFields(t reflect.Type, outer []reflect.Type) Detach {
	if t.Kind() != reflect.Struct || slices.Contains(outer, t) {
		return nil
	}
	var parts []detachPart
	for f := range t.Fields() {
		if IsRow(f.Type) {
			parts = append(parts, detachPart{f.Offset, detachRow})
		} else if f.IsExported() || isOwn(f.PkgPath) || !holdsPointer(f.Type) {
			parts = append(parts, detachPart{f.Offset, detachAny(f.Type, append(outer, t))})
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

func detachOf(t *Type, outer []reflect.Type) Detach {
	switch t.Kind {
	case Bytes:
		return func(r Ref, arena *Arena) {
			if b := r.Bytes(); *b != nil {
				*b = arena.Bytes(*b)
			}
		}
	case Marshaled:
		return detachFields(t.Go, outer)
	case Struct:
		var parts []detachPart
		for _, f := range t.Fields {
			parts = append(parts, detachPart{f.Offset, detachOf(f.Type, outer)})
		}
		return detachParts(parts)
	case Nullable, Array, Slice, Map:
		inner := detachOf(t.Elem, outer)
		if (t.Kind == Array || t.hasFlag) && inner == nil {
			return nil
		}
		switch {
		case t.IsPointer() && t.Elem.Kind == String:
			return detachText
		case t.IsPointer() && t.Elem.PointerFree && t.Elem.Size == 8:
			return detachWord
		}
		return func(r Ref, arena *Arena) {
			if t.Kind == Nullable || !t.IsNull(r) {
				t.detachElements(r, inner, arena)
			}
		}
	}
	return nil
}

// detachText and detachWord are detachElements for the commonest columns that may be NULL.
func detachText(r Ref, arena *Arena) {
	if shared := *At[*string](r); shared != nil {
		*At[Ref](r) = cut(&arena.texts, 1, MaxNew)
		**At[*string](r) = *shared
	}
}

func detachWord(r Ref, arena *Arena) {
	if shared := *At[*[8]byte](r); shared != nil {
		*At[Ref](r) = cut(&arena.words, 1, wordSlab)
		**At[*[8]byte](r) = *shared
	}
}

func (t *Type) detachElements(r Ref, inner Detach, arena *Arena) {
	switch t.Kind {
	case Nullable:
		own, ok := t.Inner(r)
		shared := own
		if ok && t.IsPointer() {
			own = t.NewInner(r, arena)
			t.Elem.Copy(own, shared)
		}
		if ok && inner != nil {
			inner(own, arena)
		}
		return
	case Map:
		entries := t.Entries(r)
		t.Make(r, len(entries), arena)
		for _, e := range entries {
			if inner != nil {
				inner(e.Value, arena)
			}
			t.Put(r, e)
		}
		return
	case Slice:
		shared := *At[sliceHeader](r)
		t.Make(r, shared.length, arena)
		for i := range shared.length {
			t.Elem.Copy(t.Index(r, i), t.Index(RefOf(&shared), i))
		}
	}
	for i := 0; inner != nil && i < t.Len(r); i++ {
		inner(t.Index(r, i), arena)
	}
}

// TextOffsets returns where a type's strings lie. It reports false if the type can refer to anything else but a time's zone.
func TextOffsets(t reflect.Type) (offsets []uintptr, ok bool) {
	switch {
	case IsPointerFree(t) || t == reflect.TypeFor[time.Time]():
		return nil, true
	case t.Kind() == reflect.String:
		return []uintptr{0}, true
	case t.Kind() != reflect.Struct:
		return nil, false
	}
	for f := range t.Fields() {
		inner, ok := TextOffsets(f.Type)
		if !ok {
			return nil, false
		}
		offsets = append(offsets, lo.Map(inner, func(offset uintptr, _ int) uintptr { return f.Offset + offset })...)
	}
	return offsets, true
}
