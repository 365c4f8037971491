package schema

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"github.com/shopspring/decimal"

	"github.com/mr2/mr2/scalar"
)

// Compile maps a Go type to the tree.
func Compile(t reflect.Type) (*Type, error) { return compile(t, nil) }

// compile goes by what a type is made of and, where that cannot be stored, by its marshalers.
func compile(t reflect.Type, outer []reflect.Type) (*Type, error) {
	if slices.Contains(outer, t) {
		return nil, fmt.Errorf("%s contains itself", t)
	} else if len(outer) >= MaxDepth {
		return nil, fmt.Errorf("%s is nested deeper than the limit of %d", t, MaxDepth)
	}
	out := &Type{Size: t.Size(), Go: t, Marshalers: marshalersOf(t), PointerFree: IsPointerFree(t)}
	err := out.compileParts(append(outer, t))
	if err != nil && out.Marshalers != 0 || t.Kind() == reflect.Interface && t.NumMethod() == 0 {
		out = &Type{Kind: Marshaled, Size: out.Size, Go: t, Marshalers: out.Marshalers, PointerFree: out.PointerFree}
		out.Logical = Text
		if out.Marshalers&(MarshalsText|UnmarshalsText) == 0 {
			out.Logical = JSON
		}
		return out, nil
	} else if err != nil {
		return nil, err
	}
	return out.interpreted(len(outer) == 0), nil
}

func (t *Type) compileParts(outer []reflect.Type) (err error) {
	kind := t.Go.Kind()
	switch {
	case definedAs[time.Time](t.Go):
		t.Kind = Time
	case definedAs[scalar.Decimal](t.Go):
		t.Kind = Decimal
	case definedAs[decimal.Decimal](t.Go):
		t.Kind = BigDecimal
	case IsRow(t.Go):
		return fmt.Errorf("a record can be a whole key or value, not a part of %s", outer[0])
	case kind == reflect.Bool:
		t.Kind = Bool
	case kind >= reflect.Int && kind <= reflect.Int64:
		t.Kind = Int
		if t.Size == 8 {
			t.Fast = FastInt64
		}
	case kind >= reflect.Uint && kind <= reflect.Uintptr:
		t.Kind = Uint
	case kind == reflect.Float32 || kind == reflect.Float64:
		t.Kind = Float
	case kind == reflect.String:
		t.Kind, t.Fast = String, FastString
	case kind == reflect.Slice && t.Go.Elem().Kind() == reflect.Uint8:
		t.Kind = Bytes
	case kind == reflect.Struct:
		t.Kind = Struct
		return t.compileFields(outer)
	case kind == reflect.Pointer && t.Go.Elem().Kind() != reflect.Pointer:
		t.Kind = Nullable
	case kind == reflect.Array:
		t.Kind = Array
	case kind == reflect.Slice:
		t.Kind = Slice
	case kind == reflect.Map:
		t.Kind = Map
		t.Key, err = compile(t.Go.Key(), outer)
	default:
		return fmt.Errorf("%s cannot be stored", t.Go)
	}
	if err == nil && t.Kind >= Nullable {
		t.Elem, err = compile(t.Go.Elem(), outer)
	}
	return err
}

func definedAs[T any](t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.ConvertibleTo(reflect.TypeFor[T]())
}

// interpreted gives a type its meaning. A struct that is a whole row keeps its columns.
func (t *Type) interpreted(isRow bool) *Type {
	switch t.Go {
	case reflect.TypeFor[time.Time](), reflect.TypeFor[scalar.Decimal](), reflect.TypeFor[decimal.Decimal]():
		t.Marshalers = 0
	case reflect.TypeFor[scalar.Date]():
		t.Logical, t.Marshalers = Date, 0
	case reflect.TypeFor[time.Duration]():
		t.Logical, t.Fast = Duration, NotFast
	case reflect.TypeFor[json.RawMessage]():
		t.Logical, t.Marshalers = JSON, 0
	}
	parts := *t
	parts.Marshalers = 0
	switch {
	case t.isNullWrapper():
		t.Kind = Nullable
		t.Elem = t.Fields[0].Type
		t.inline = true
		t.hasFlag = true
		t.valueOffset = t.Fields[0].Offset
		t.flagOffset = t.Fields[1].Offset
		t.Fields, t.Members = nil, nil
	case t.isVeneer() && !isRow:
		inner := *t.Fields[0].Type
		inner.Go, inner.Marshalers = t.Go, cmp.Or(t.Marshalers, inner.Marshalers)
		t = &inner
	case t.isSixteenBytes() && t.Go.Name() == "UUID":
		t.Logical = UUID
	case t.Marshalers.Has(MarshalsText|UnmarshalsText) && (t.Kind == Bytes || t.Kind > Struct || t.Kind == Struct && !isRow):
		t.Logical = Text
	default:
		return t
	}
	t.Parts = &parts
	return t
}

func (t *Type) isSixteenBytes() bool {
	return t.Kind == Array && t.Size == 16 && t.Elem.Go.Kind() == reflect.Uint8
}

// isNullWrapper finds sql.Null, its named kin, and those that other libraries model on them.
func (t *Type) isNullWrapper() bool {
	return t.Kind == Struct && t.Go.NumField() == 2 && len(t.Fields) == 2 && t.Go.Field(1).Name == "Valid" &&
		t.Fields[1].Type.Kind == Bool &&
		reflect.PointerTo(t.Go).Implements(reflect.TypeFor[interface{ Scan(any) error }]())
}

// isVeneer finds a struct that only embeds one value, to give it methods.
func (t *Type) isVeneer() bool {
	return t.Kind == Struct && t.Go.NumField() == 1 && t.Go.Field(0).Anonymous && len(t.Fields) == 1 &&
		t.Fields[0].Type.Go == t.Go.Field(0).Type &&
		t.Fields[0].Type.IsScalar() && !t.Fields[0].Type.IsPointer() && t.Fields[0].Type.Kind >= Time
}

// IsPointerFree reports whether values of t can lie outside the heap.
func IsPointerFree(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Struct:
		for f := range t.Fields() {
			if !IsPointerFree(f.Type) {
				return false
			}
		}
		return true
	case reflect.Array:
		return IsPointerFree(t.Elem())
	}
	return t.Kind() <= reflect.Complex128
}

// compileFields lists a struct's columns. An embedded struct lends its fields,
// and the tag `mr2:"-"` leaves a field out on purpose.
func (t *Type) compileFields(outer []reflect.Type) error {
	lenders := map[int]string{}
	for f := range t.Go.Fields() {
		isEmbedded := f.Anonymous &&
			(f.Type.Kind() == reflect.Struct || f.Type.Kind() == reflect.Pointer && f.Type.Elem().Kind() == reflect.Struct)
		if f.Tag.Get("mr2") == "-" || f.Name == "_" {
			continue
		} else if !f.IsExported() && !isEmbedded {
			return fmt.Errorf("field %s of %s is unexported: export it, or tag it `mr2:\"-\"` to leave it out", f.Name, t.Go)
		}
		tag := parseTag(f.Tag.Get("mr2"))
		fieldType, err := compile(f.Type, outer)
		if err != nil && f.Tag.Get("json") == "-" && tag.name == "" { // Its author does not expect it to be stored.
			continue
		} else if err == nil {
			fieldType, err = fieldType.With(tag.Stored)
		}
		if err != nil {
			return fmt.Errorf("field %s: %w", f.Name, err)
		}
		field := Field{Name: cmp.Or(tag.name, f.Name), Offset: f.Offset, Type: fieldType, Optional: tag.optional}
		field.Alias = t.addMembers(f, field, tag.name != "")
		if tag.name == "" {
			field.JSONName = field.Alias
		}
		if !f.Anonymous || tag.name != "" || fieldType.Kind != Struct {
			t.Fields = append(t.Fields, field)
			continue
		}
		for _, inner := range fieldType.Fields {
			inner.Offset, inner.Optional = inner.Offset+f.Offset, inner.Optional || tag.optional
			lenders[len(t.Fields)], t.Fields = f.Name, append(t.Fields, inner)
		}
	}
	uses := lo.CountValuesBy(t.Fields, func(f Field) string { return strings.ToLower(f.Name) })
	for i, lender := range lenders {
		if f := &t.Fields[i]; uses[strings.ToLower(f.Name)] > 1 { // Go hides it, but it must not be lost.
			f.Name, f.Alias, f.JSONName = lender+"."+f.Name, "", ""
		}
	}
	if name, ok := RepeatedName(t.Fields); ok {
		return fmt.Errorf("%s has two columns named %q", t.Go, name)
	}
	t.Members = visible(t.candidates)
	return nil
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
