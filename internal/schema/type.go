package schema

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"
)

// Kind is the class of a Type.
type Kind uint8

// The kinds up to Decimal are scalars.
const (
	Bool Kind = iota
	Int
	Uint
	Float
	String
	Bytes
	Time
	Decimal
	Nullable
	Struct
	Array
	Slice
	Map
)

// Fast marks the few types that hot loops handle without the general switch.
type Fast uint8

// The types with a fast path.
const (
	NotFast Fast = iota
	FastInt64
	FastInt64Cell
	FastString
	FastStringCell
)

// IsText reports whether the value lies in memory as a string does.
func (f Fast) IsText() bool { return f >= FastString }

// MaxDepth is how deeply types may nest.
const MaxDepth = 32

// Type describes how a value lies in memory.
type Type struct {
	Kind   Kind
	Fast   Fast
	Size   uintptr
	Go     reflect.Type
	Elem   *Type // of a Nullable, Array, Slice or Map
	Key    *Type // of a Map
	Fields []Field
	// inCell is set on a Nullable whose value lies inside a Cell, at cellOffset.
	inCell     bool
	cellOffset uintptr
}

// Field is a named part of a struct or a row.
type Field struct {
	Name   string
	Offset uintptr
	Type   *Type
}

// IsScalar reports whether t holds one plain value, or NULL.
func (t *Type) IsScalar() bool { return t.NonNull().Kind <= Decimal }

// NonNull returns the type of t's value when it is not NULL.
func (t *Type) NonNull() *Type {
	if t.Kind == Nullable {
		return t.Elem
	}
	return t
}

// Contains reports whether match holds for t or for any type inside it.
func (t *Type) Contains(match func(*Type) bool) bool {
	return t != nil && (match(t) || t.Elem.Contains(match) || t.Key.Contains(match) ||
		slices.ContainsFunc(t.Fields, func(f Field) bool { return f.Type.Contains(match) }))
}

func compile(t reflect.Type, outer []reflect.Type) (*Type, error) {
	if slices.Contains(outer, t) {
		return nil, fmt.Errorf("%s contains itself", t)
	}
	if len(outer) >= MaxDepth {
		return nil, fmt.Errorf("%s is nested deeper than the limit of %d", t, MaxDepth)
	}
	outer = append(outer, t)
	out := &Type{Size: t.Size(), Go: t}
	var err error
	switch kind := t.Kind(); {
	case definedAs[time.Time](t):
		out.Kind = Time
	case definedAs[decimal.Decimal](t):
		out.Kind = Decimal
	case IsRow(t):
		return nil, fmt.Errorf("a record can be a whole key or value, not a part of %s", outer[0])
	case kind == reflect.Bool:
		out.Kind = Bool
	case kind >= reflect.Int && kind <= reflect.Int64:
		out.Kind = Int
		if out.Size == 8 {
			out.Fast = FastInt64
		}
	case kind >= reflect.Uint && kind <= reflect.Uintptr:
		out.Kind = Uint
	case kind == reflect.Float32 || kind == reflect.Float64:
		out.Kind = Float
	case kind == reflect.String:
		out.Kind, out.Fast = String, FastString
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		out.Kind = Bytes
	case kind == reflect.Struct:
		out.Kind = Struct
		out.Fields, err = compileFields(t, outer)
	case kind == reflect.Pointer && t.Elem().Kind() != reflect.Pointer:
		out.Kind = Nullable
	case kind == reflect.Array:
		out.Kind = Array
	case kind == reflect.Slice:
		out.Kind = Slice
	case kind == reflect.Map:
		out.Kind = Map
		out.Key, err = compile(t.Key(), outer)
	default:
		return nil, fmt.Errorf("%s cannot be stored", t)
	}
	if err == nil && out.Kind >= Nullable && out.Kind != Struct {
		out.Elem, err = compile(t.Elem(), outer)
	}
	return out, err
}

func definedAs[T any](t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.ConvertibleTo(reflect.TypeFor[T]())
}

// compileFields lists a struct's columns. An embedded struct lends its fields,
// and the tag `mr2:"-"` leaves a field out on purpose.
func compileFields(t reflect.Type, outer []reflect.Type) ([]Field, error) {
	var fields []Field
	for f := range t.Fields() {
		tag := f.Tag.Get("mr2")
		if tag == "-" || f.Name == "_" {
			continue
		}
		if !f.IsExported() && (!f.Anonymous || f.Type.Kind() != reflect.Struct) {
			return nil, fmt.Errorf("field %s of %s is unexported: export it, or tag it `mr2:\"-\"` to leave it out", f.Name, t)
		}
		fieldType, err := compile(f.Type, outer)
		if err != nil {
			return nil, fmt.Errorf("field %s: %w", f.Name, err)
		}
		switch {
		case tag != "":
			fields = append(fields, Field{tag, f.Offset, fieldType})
		case f.Anonymous && fieldType.Kind == Struct:
			for _, inner := range fieldType.Fields {
				fields = append(fields, Field{inner.Name, f.Offset + inner.Offset, inner.Type})
			}
		default:
			fields = append(fields, Field{f.Name, f.Offset, fieldType})
		}
	}
	if name, ok := RepeatedName(fields); ok {
		return nil, fmt.Errorf("%s has two columns named %q", t, name)
	}
	return fields, nil
}

// RepeatedName returns a name that two fields share, ignoring case.
func RepeatedName(fields []Field) (string, bool) {
	seen := make(map[string]bool, len(fields))
	for _, f := range fields {
		name := strings.ToLower(f.Name)
		if seen[name] {
			return f.Name, true
		}
		seen[name] = true
	}
	return "", false
}

func cellType(column ColumnType) *Type {
	elem, _ := compile(columnTypes[column].value, nil) // Every column type is a scalar.
	t := &Type{Kind: Nullable, Size: CellSize, Go: reflect.PointerTo(elem.Go), Elem: elem}
	switch column {
	case StringColumn:
		t.inCell, t.Fast = true, FastStringCell
	case BigintColumn:
		t.inCell, t.cellOffset, t.Fast = true, bitsOffset, FastInt64Cell
	case DoubleColumn, BooleanColumn:
		t.inCell, t.cellOffset = true, bitsOffset
	}
	return t
}

// Deref returns the type and address of the value at r, looking through a
// Nullable. It reports false for NULL.
func (t *Type) Deref(r Ref) (*Type, Ref, bool) {
	if t.Kind != Nullable {
		return t, r, true
	}
	pointer := *At[Ref](r)
	if t.inCell {
		return t.Elem, r.Add(t.cellOffset), pointer.p != nil
	}
	return t.Elem, pointer, pointer.p != nil
}

// Fill makes the value at r not NULL, and returns where to store it.
func (t *Type) Fill(r Ref) (*Type, Ref) {
	if t.Kind != Nullable {
		return t, r
	}
	if t.inCell {
		At[Ref](r).p = present()
		return t.Elem, r.Add(t.cellOffset)
	}
	var value Ref
	switch t.Elem.Kind {
	case Bool, Int, Uint, Float:
		value = RefOf(new(uint64))
	case String:
		value = RefOf(new(string))
	default:
		value = New(t.Elem.Go)
	}
	*At[Ref](r) = value
	return t.Elem, value
}

// AllowsNull reports whether t has a value that stands for NULL.
func (t *Type) AllowsNull() bool {
	return t.Kind == Nullable || t.Kind == Bytes || t.Kind == Slice || t.Kind == Map
}

// IsNull reports whether the value at r is NULL or nil.
func (t *Type) IsNull(r Ref) bool { return t.AllowsNull() && At[Ref](r).p == nil }

// SetNull stores NULL, or nil, in a type that allows it.
func (t *Type) SetNull(r Ref) {
	switch {
	case t.inCell:
		*At[Cell](r) = Cell{}
	case t.Kind == Bytes || t.Kind == Slice:
		*r.Bytes() = nil
	default:
		*At[Ref](r) = Ref{}
	}
}

// Int returns the signed integer at r.
func (t *Type) Int(r Ref) int64 {
	shift := 64 - 8*t.Size
	return int64(t.Uint(r)) << shift >> shift
}

// SetInt stores v and reports whether it fits.
func (t *Type) SetInt(r Ref, v int64) bool {
	t.SetUint(r, uint64(v))
	return t.Int(r) == v
}

// Uint returns the unsigned integer at r.
func (t *Type) Uint(r Ref) uint64 {
	switch t.Size {
	case 8:
		return *At[uint64](r)
	case 4:
		return uint64(*At[uint32](r))
	case 2:
		return uint64(*At[uint16](r))
	}
	return uint64(*At[uint8](r))
}

// SetUint stores v and reports whether it fits.
func (t *Type) SetUint(r Ref, v uint64) bool {
	switch t.Size {
	case 8:
		*At[uint64](r) = v
		return true
	case 4:
		*At[uint32](r) = uint32(v)
		return v <= math.MaxUint32
	case 2:
		*At[uint16](r) = uint16(v)
		return v <= math.MaxUint16
	}
	*At[uint8](r) = uint8(v)
	return v <= math.MaxUint8
}

// Float returns the float at r.
func (t *Type) Float(r Ref) float64 {
	if t.Size == 4 {
		return float64(*At[float32](r))
	}
	return *At[float64](r)
}

// SetFloat stores v, rounded to the type's precision.
func (t *Type) SetFloat(r Ref, v float64) {
	if t.Size == 4 {
		*At[float32](r) = float32(v)
	} else {
		*At[float64](r) = v
	}
}

// String describes t in the words of an error message.
func (t *Type) String() string {
	if t.Kind == Nullable && t.Size == CellSize {
		return t.Elem.String()
	}
	return t.Go.String()
}

// InBits reports whether t is a column of a Row whose value lies in its Cell and points nowhere.
func (t *Type) InBits() bool { return t.cellOffset != 0 }
