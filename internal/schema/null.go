package schema

// Inner returns the address of the Elem of the Nullable at r, and false for NULL.
func (t *Type) Inner(r Ref) (Ref, bool) {
	switch {
	case t.hasFlag:
		return r.Add(t.valueOffset), *r.Add(t.flagOffset).Bool()
	case t.inline:
		return r.Add(t.valueOffset), At[Ref](r).p != nil
	}
	return *At[Ref](r), At[Ref](r).p != nil
}

// NewInner makes the Nullable at r not NULL, and returns where to store its Elem.
func (t *Type) NewInner(r Ref, arena *Arena) Ref {
	switch {
	case t.hasFlag:
		*r.Add(t.flagOffset).Bool() = true
	case t.inline:
		At[Ref](r).p = present()
	default:
		*At[Ref](r) = arena.New(t.Elem, 1)
		return *At[Ref](r)
	}
	return r.Add(t.valueOffset)
}

// IsPointer reports whether t is a Nullable whose Elem lies elsewhere.
func (t *Type) IsPointer() bool { return t.Kind == Nullable && !t.inline }

// InBits reports whether t is a column of a Row whose value lies in its Cell and points nowhere.
func (t *Type) InBits() bool { return !t.hasFlag && t.valueOffset != 0 }

// Deref returns the type and address of the value at r, looking through any Nullable. It reports false for NULL.
func (t *Type) Deref(r Ref) (_ *Type, _ Ref, ok bool) {
	for ok = true; t.Kind == Nullable; t = t.Elem {
		if ok {
			r, ok = t.Inner(r)
		}
	}
	return t, r, ok
}

// Fill makes the value at r not NULL, and returns where to store it.
func (t *Type) Fill(r Ref, arena *Arena) (*Type, Ref) {
	for ; t.Kind == Nullable; t = t.Elem {
		r = t.NewInner(r, arena)
	}
	return t, r
}

// AllowsNull reports whether t has a value that stands for NULL.
func (t *Type) AllowsNull() bool {
	return t.Kind == Nullable || t.Kind == Bytes || t.Kind == Slice || t.Kind == Map || t.IsAny()
}

// IsAny reports whether t is the empty interface.
func (t *Type) IsAny() bool { return t.Kind == Marshaled && t.Marshalers == 0 }

// IsNull reports whether the value at r is NULL or nil.
func (t *Type) IsNull(r Ref) bool {
	if t.Kind == Nullable {
		_, _, ok := t.Deref(r)
		return !ok
	}
	return t.AllowsNull() && At[Ref](r).p == nil
}

// Clear stores the zero value, which is NULL in a type that allows that.
func (t *Type) Clear(r Ref) {
	switch {
	case t.PointerFree:
		clear(t.Memory(r))
	case t.IsPointer() || t.Kind == Map:
		*At[Ref](r) = Ref{}
	case t.Kind == String || t.inline && !t.hasFlag:
		*At[Cell](r) = Cell{}
	case t.Kind == Bytes || t.Kind == Slice:
		*r.Bytes() = nil
	default:
		t.Reflect(r).SetZero()
	}
}

// TextOffset returns where the string lies in a value that is one, or a sql.NullString.
func (t *Type) TextOffset() (uintptr, bool) {
	if t.hasFlag {
		return t.valueOffset, t.Elem.Kind == String
	}
	return 0, t.Kind == String
}
