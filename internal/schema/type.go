package schema

import (
	"math"
	"reflect"
	"slices"
	"time"
	"unsafe"

	"github.com/samber/lo"
)

// Kind says how a Type lies in memory.
type Kind uint8

// The kinds before Nullable hold one value.
const (
	Bool Kind = iota
	Int
	Uint
	Float
	String
	Bytes
	Time
	// Decimal is a scalar.Decimal, and BigDecimal is shopspring's.
	Decimal
	BigDecimal
	// Marshaled is known only through its marshalers or, for any, through encoding/json.
	Marshaled
	Nullable
	Struct
	Array
	Slice
	Map
)

// Logical says what a value means, where its Kind does not.
type Logical uint8

// The logical types, and the kinds that can have them.
const (
	Plain     Logical = iota
	Date              // Int, Time
	Duration          // Int
	TimeOfDay         // Int
	UUID              // Array, String
	JSON              // String, Bytes, Marshaled
	Text              // any that is marshaled by its marshalers
	Interval          // Bytes, as Parquet has it
	Void              // String, that is only ever NULL
)

// Stored is what a tag or a schema string says of how formats keep a value. A zero field says nothing.
type Stored struct {
	Logical Logical
	// Precision is also the most characters of a string in a table.
	Precision, Scale int
	// Bits and Unsigned describe a number that is stored narrower than it is held. Length is that of fixed bytes.
	Bits, Length int
	Unsigned     bool
	// Unit is that of a time, and Local says that it has no zone.
	Unit   time.Duration
	Local  bool
	Layout string
}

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

// Type is a node of the type tree. It is immutable.
type Type struct {
	Kind Kind
	Fast Fast
	Size uintptr
	Go   reflect.Type
	Elem *Type // of a Nullable, Array, Slice or Map
	Key  *Type // of a Map
	Stored
	Marshalers Marshalers
	// Fields are a Struct's columns, and Members what JSON makes of them.
	Fields  []Field
	Members []Member
	// Parts, if set, is the struct or array that a value is made of. Older files write that.
	Parts *Type
	// PointerFree is set if a value can lie outside the heap.
	PointerFree bool

	// A Nullable's value lies behind a pointer or, if inline, at valueOffset. If hasFlag, a bool at flagOffset says that it is there.
	inline, hasFlag         bool
	valueOffset, flagOffset uintptr
	// declared is the type as a schema string writes it, and column its class there.
	declared string
	column   ColumnType
	// candidates are Members, with those that others hide.
	candidates []Member
}

// Field is a named part of a struct or a row.
type Field struct {
	Name   string
	Offset uintptr
	Type   *Type
	// Alias is another name that a file may know it by.
	Alias string
	// JSONName is set if a json tag names it and no mr2 tag does.
	JSONName string
	// Optional lets a file lack it. It is then NULL, or zero.
	Optional bool
}

// ByJSONName returns the field, and all within it, named as JSON names them.
func (f Field) ByJSONName() Field {
	f.Type = f.Type.byJSONName()
	if f.JSONName != "" {
		f.Name = f.JSONName
	}
	return f
}

func (t *Type) byJSONName() *Type {
	if t == nil || t.IsScalar() {
		return t
	}
	renamed := *t
	renamed.Elem, renamed.Fields = t.Elem.byJSONName(), lo.Map(t.Fields, func(f Field, _ int) Field { return f.ByJSONName() })
	return &renamed
}

// IsScalar reports whether formats write t as one plain value, or NULL.
func (t *Type) IsScalar() bool { return t.NonNull().Kind < Nullable || t.NonNull().Logical != Plain }

// NonNull returns the type of t's value when it is not NULL.
func (t *Type) NonNull() *Type {
	for t.Kind == Nullable {
		t = t.Elem
	}
	return t
}

// IsString reports whether t is a string or bytes that formats take as they are.
func (t *Type) IsString() bool {
	t = t.NonNull()
	return (t.Kind == String || t.Kind == Bytes) && t.Logical != Text
}

// Contains reports whether match holds for t or for any type inside it.
func (t *Type) Contains(match func(*Type) bool) bool {
	return t != nil && (match(t) || t.Elem.Contains(match) || t.Key.Contains(match) ||
		slices.ContainsFunc(t.Fields, func(f Field) bool { return f.Type.Contains(match) }))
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

// Memory returns the bytes of the value at r. Only those of a PointerFree one may be changed.
func (t *Type) Memory(r Ref) []byte { return unsafe.Slice(At[byte](r), t.Size) }

// Reflect returns the value at r.
func (t *Type) Reflect(r Ref) reflect.Value { return reflect.NewAt(t.Go, r.p).Elem() }

// Copy assigns the value at src to dst.
func (t *Type) Copy(dst, src Ref) {
	switch {
	case t.PointerFree:
		copy(t.Memory(dst), t.Memory(src))
	case t.Kind == String || t.inline && !t.hasFlag:
		*At[Cell](dst) = *At[Cell](src)
	case t.Kind == Time:
		*dst.Time() = *src.Time()
	case t.IsPointer() || t.Kind == Map:
		*At[Ref](dst) = *At[Ref](src)
	case t.Kind == Bytes || t.Kind == Slice:
		*dst.Bytes() = *src.Bytes()
	default:
		t.Reflect(dst).Set(t.Reflect(src))
	}
}

// String describes t in the words of an error message.
func (t *Type) String() string {
	if declared := t.NonNull().declared; declared != "" {
		return declared
	}
	return t.Go.String()
}
