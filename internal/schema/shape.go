package schema

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"
	"unsafe"
)

// Shape is the schema of a whole key, value or row: a Go type, or for records a
// Schema. Its offsets count from Base.
type Shape struct {
	Go     reflect.Type
	Schema *Columns // nil unless the values are records
	// Fields are the top-level columns. A scalar is one column.
	Fields []Field
	// Leaves are Fields with nested structs flattened into dotted names.
	Leaves []Field
	// IsScalar is set when the one column is the whole value, and its name is ours.
	IsScalar bool
	// Slots are the Leaves, as hot loops need them.
	Slots []Slot
}

// Slot is where a leaf lies, and its fast path.
type Slot struct {
	Offset uintptr
	Fast   Fast
}

// ErrMissing is NewShape's error for a record type without a schema.
var ErrMissing = errors.New("records need a schema")

// NewShape compiles t. Records need a schema; a scalar's column is given scalarName.
func NewShape(t reflect.Type, schema *Columns, scalarName string) (*Shape, error) {
	s := &Shape{Go: t}
	if IsRow(t) {
		if schema == nil {
			return nil, ErrMissing
		}
		s.Schema = schema
		for i, name := range schema.Names {
			s.Fields = append(s.Fields, Field{name, uintptr(i) * CellSize, cellType(schema.Types[i])})
		}
		return s.withLeaves(s.Fields), nil
	}
	compiled, err := compile(t, nil)
	if err != nil {
		return nil, err
	}
	s.Fields = compiled.Fields
	if compiled.Kind != Struct {
		s.Fields, s.IsScalar = []Field{{Name: scalarName, Type: compiled}}, true
	}
	if len(s.withLeaves(flatten(nil, s.Fields, "", 0)).Leaves) > MaxColumns {
		return nil, fmt.Errorf("%s has more than the limit of %d columns", t, MaxColumns)
	}
	return s, nil
}

func (s *Shape) withLeaves(leaves []Field) *Shape {
	s.Leaves = leaves
	for _, leaf := range leaves {
		s.Slots = append(s.Slots, Slot{leaf.Offset, leaf.Type.Fast})
	}
	return s
}

func flatten(leaves, fields []Field, prefix string, offset uintptr) []Field {
	for _, f := range fields {
		if f.Type.Kind == Struct {
			leaves = flatten(leaves, f.Type.Fields, prefix+f.Name+".", offset+f.Offset)
		} else {
			leaves = append(leaves, Field{prefix + f.Name, offset + f.Offset, f.Type})
		}
	}
	return leaves
}

// Select returns the shape of some of the leaves, in the same values.
func (s *Shape) Select(leaves []Field) *Shape {
	return (&Shape{Go: s.Go, Schema: s.Schema, Fields: leaves}).withLeaves(leaves)
}

// Base returns the address that the offsets of the value at r count from.
func (s *Shape) Base(r Ref) Ref {
	if s.Schema != nil {
		return Ref{unsafe.Pointer(At[Row](r).cells)}
	}
	return r
}

// Renew prepares r to be filled column by column and returns its Base. A record
// gets cells of its own, since its last reader may have kept the old ones.
// The size of the encoded row bounds what one kept record can pin.
func (s *Shape) Renew(r Ref, arena *Arena, size int) Ref {
	if s.Schema != nil {
		r = arena.row(r, s.Schema, size)
	}
	return r
}

// Find returns the positions in Leaves that a column name stands for.
func (s *Shape) Find(name string) ([]int, error) {
	var found []int
	for i, leaf := range s.Leaves {
		inside := len(leaf.Name) > len(name) && leaf.Name[len(name)] == '.' && s.Schema == nil
		if strings.EqualFold(leaf.Name, name) || inside && strings.EqualFold(leaf.Name[:len(name)], name) {
			found = append(found, i)
		}
	}
	if found == nil {
		return nil, fmt.Errorf("no column %q in (%s)", name, s)
	}
	return found, nil
}

// Owns reports whether the record at r has the shape's very schema, which makes CheckRow needless.
func (s *Shape) Owns(r Ref) bool { return At[Row](r).schema == s.Schema }

// CheckRow returns an error unless the record at r has the shape's column types.
func (s *Shape) CheckRow(r Ref) error {
	got := At[Row](r).schema
	if got.Len() == s.Schema.Len() && (got == nil || slices.Equal(got.Types, s.Schema.Types)) {
		return nil
	}
	return fmt.Errorf("the record is (%s), but the declared schema is (%s)", got, s.Schema)
}

func (s *Shape) String() string {
	if s.Schema != nil {
		return s.Schema.String()
	}
	columns := make([]string, len(s.Leaves))
	for i, leaf := range s.Leaves {
		columns[i] = leaf.Name + ":" + leaf.Type.String()
	}
	return strings.Join(columns, ",")
}

// maxDescribed is how many characters of a value a message shows.
const maxDescribed = 200

// Describe spells the value at r for a message, cut to a sane length.
func (s *Shape) Describe(r Ref) string {
	columns := make([]string, min(len(s.Leaves), maxDescribed))
	for i, leaf := range s.Leaves[:len(columns)] {
		switch t, value, present := leaf.Type.Deref(s.Base(r).Add(leaf.Offset)); {
		case !present:
			columns[i] = "NULL"
		case t.Kind == String || t.Kind == Bytes:
			columns[i] = fmt.Sprintf("%.*q", maxDescribed, value.Text())
		default:
			columns[i] = fmt.Sprint(t.reflected(value))
		}
		if !s.IsScalar {
			columns[i] = leaf.Name + "=" + columns[i]
		}
	}
	text := strings.Join(columns, ", ")
	if utf8.RuneCountInString(text) > maxDescribed {
		text = fmt.Sprintf("%.*s...", maxDescribed, text)
	}
	if s.IsScalar {
		return text
	}
	return "(" + text + ")"
}
