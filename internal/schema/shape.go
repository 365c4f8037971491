package schema

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/samber/lo"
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
	// Root is the whole value.
	Root *Type
	// IsScalar is set when the one column is the whole value, and its name is ours.
	IsScalar bool
	// Slots are the Leaves, as hot loops need them.
	Slots []Slot
	// IsPlain is set if it is no record, and its leaves are strings and 64-bit integers.
	IsPlain bool
}

// Slot is where a leaf lies, and its fast path.
type Slot struct {
	Offset uintptr
	Fast   Fast
	Fixed  Fixed
}

// Fixed marks the types of fixed width that the codec handles without the general switch, beside those that are Fast.
type Fixed uint8

// The types of fixed width.
const (
	NotFixed Fixed = iota
	FixedBool
	FixedInt32
	FixedFloat64
	FixedDecimal
	FixedTime
)

func fixedOf(t *Type) Fixed {
	switch {
	case t.Kind == Bool:
		return FixedBool
	case t.Kind == Int && t.Size == 4:
		return FixedInt32
	case t.Kind == Float && t.Size == 8:
		return FixedFloat64
	case t.Kind == Decimal:
		return FixedDecimal
	case t.Kind == Time:
		return FixedTime
	}
	return NotFixed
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
			s.Fields = append(s.Fields, Field{Name: name, Offset: uintptr(i) * CellSize, Type: schema.Cells[i]})
		}
		s.Root = StructOf(t, s.Fields)
		return s.withLeaves(s.Fields), nil
	}
	compiled, err := Compile(t)
	if err != nil {
		return nil, err
	}
	s.Fields, s.Root = compiled.Fields, compiled
	if compiled.Kind != Struct {
		s.Fields, s.IsScalar = []Field{{Name: scalarName, Type: compiled}}, true
	}
	if len(s.withLeaves(flatten(s.Fields, func(t *Type) *Type { return t })).Leaves) > MaxColumns {
		return nil, fmt.Errorf("%s has more than the limit of %d columns", t, MaxColumns)
	}
	return s, nil
}

func (s *Shape) withLeaves(leaves []Field) *Shape {
	s.Leaves = leaves
	s.IsPlain = s.Schema == nil
	for _, leaf := range leaves {
		s.IsPlain = s.IsPlain && (leaf.Type.Fast == FastString || leaf.Type.Fast == FastInt64)
		s.Slots = append(s.Slots, Slot{leaf.Offset, leaf.Type.Fast, fixedOf(leaf.Type)})
	}
	return s
}

// flatten replaces each field that is a struct, in the given view of its type, by its own fields.
func flatten(fields []Field, view func(*Type) *Type) (leaves []Field) {
	for _, f := range fields {
		t := view(f.Type)
		if t == nil || t.Kind != Struct {
			leaves = append(leaves, f)
			continue
		}
		for _, inner := range flatten(t.Fields, view) {
			if f.Alias != "" || inner.Alias != "" {
				inner.Alias = cmp.Or(f.Alias, f.Name) + "." + cmp.Or(inner.Alias, inner.Name)
				inner.JSONName = cmp.Or(f.JSONName, f.Name) + "." + cmp.Or(inner.JSONName, inner.Name)
			}
			inner.Name, inner.Offset, inner.Optional = f.Name+"."+inner.Name, f.Offset+inner.Offset, f.Optional || inner.Optional
			leaves = append(leaves, inner)
		}
	}
	return leaves
}

// Flat returns the columns of delimited text: Leaves, except that a struct with its own text is one.
func (s *Shape) Flat() []Field {
	return flatten(s.Fields, func(t *Type) *Type {
		if t.IsScalar() {
			return nil
		}
		return t
	})
}

// FlatParts is Flat for files that write each value by its Parts.
func (s *Shape) FlatParts() []Field {
	fields := s.Fields
	if s.IsScalar && s.Root.Parts != nil && s.Root.Parts.Kind == Struct {
		fields = s.Root.Parts.Fields
	}
	return flatten(fields, func(t *Type) *Type { return cmp.Or(t.Parts, t) })
}

func (t *Type) hasPart(name string) bool {
	return t.Parts != nil && slices.ContainsFunc(t.Parts.Fields, func(f Field) bool { return strings.EqualFold(f.Name, name) })
}

// Edit returns the shape with the named column, which may be inside others, changed.
func (s *Shape) Edit(name string, change func(f *Field) error) (*Shape, error) {
	root := s.Root
	if s.IsScalar {
		root = StructOf(s.Go, s.Fields)
	}
	root, err := root.edit(name, change)
	if err != nil {
		return nil, err
	} else if root == nil {
		return nil, fmt.Errorf("no column %q in (%s)", name, s)
	}
	edited := &Shape{Go: s.Go, Schema: s.Schema, Fields: root.Fields, Root: root, IsScalar: s.IsScalar}
	if s.IsScalar {
		edited.Root = root.Fields[0].Type
	}
	return edited.withLeaves(flatten(root.Fields, func(t *Type) *Type { return t })), nil
}

// edit returns nil if t has no such field.
func (t *Type) edit(path string, change func(f *Field) error) (_ *Type, err error) {
	out := *t
	if t.Elem != nil {
		if out.Elem, err = t.Elem.edit(path, change); out.Elem == nil {
			return nil, err
		}
		return &out, nil
	}
	for i, f := range t.Fields {
		first, rest, _ := strings.Cut(path, ".")
		if strings.EqualFold(path, f.Name) || f.Alias != "" && strings.EqualFold(path, f.Alias) {
			err = change(&f)
		} else if !strings.EqualFold(first, f.Name) && !strings.EqualFold(first, f.Alias) {
			continue
		} else if f.Type, err = f.Type.edit(rest, change); f.Type == nil && err == nil {
			continue
		}
		out.Fields, out.Members = slices.Clone(t.Fields), slices.Clone(t.Members)
		for j := range out.Members {
			if m := &out.Members[j]; m.Via == nil && m.Offset == f.Offset && m.Type == t.Fields[i].Type {
				m.Type, m.Optional = f.Type, m.Optional || f.Optional
			}
		}
		out.Fields[i] = f
		if err != nil {
			return nil, err
		}
		return &out, nil
	}
	return nil, nil
}

// Select returns the shape of some of the leaves, in the same values.
func (s *Shape) Select(leaves []Field) *Shape {
	return (&Shape{Go: s.Go, Schema: s.Schema, Fields: leaves, Root: StructOf(s.Go, leaves)}).withLeaves(leaves)
}

// Base returns the address that the offsets of the value at r count from.
func (s *Shape) Base(r Ref) Ref {
	if s.Schema != nil {
		return Ref{unsafe.Pointer(At[Row](r).cells)}
	}
	return r
}

// HasNull reports whether any leaf of the value at r is NULL.
func (s *Shape) HasNull(r Ref) bool {
	base := s.Base(r)
	for i := range s.Leaves {
		if leaf := &s.Leaves[i]; leaf.Type.IsNull(base.Add(leaf.Offset)) {
			return true
		}
	}
	return false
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
	if dot := strings.LastIndexByte(name, '.'); found == nil && dot > 0 { // As Name.String does for a sql.NullString.
		i := slices.IndexFunc(s.Leaves, func(leaf Field) bool {
			return strings.EqualFold(leaf.Name, name[:dot]) && leaf.Type.hasPart(name[dot+1:])
		})
		if i >= 0 {
			return []int{i}, nil
		}
	}
	if found == nil && len(s.Leaves) == 1 && s.IsScalar && s.Root.hasPart(name) {
		return []int{0}, nil
	} else if found == nil {
		return nil, fmt.Errorf("no column %q in (%s)", name, s)
	}
	return found, nil
}

// Owns reports whether the record at r has the shape's very schema, which makes CheckRow needless.
func (s *Shape) Owns(r Ref) bool { return At[Row](r).schema == s.Schema }

// CheckRow returns an error unless the record at r has the shape's column types.
func (s *Shape) CheckRow(r Ref) error {
	got := At[Row](r).schema
	if s.Schema.Holds(got) {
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

// Describe formats the value at r for a message, cut to a sane length.
func (s *Shape) Describe(r Ref) string {
	columns := make([]string, min(len(s.Leaves), maxDescribed))
	for i, leaf := range s.Leaves[:len(columns)] {
		t, value, present := leaf.Type.Deref(s.Base(r).Add(leaf.Offset))
		switch {
		case !present:
			columns[i] = "NULL"
		case t.Kind == String || t.Kind == Bytes:
			columns[i] = fmt.Sprintf("%.*q", maxDescribed, value.Text())
		default:
			columns[i] = fmt.Sprint(t.Reflect(value))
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

// Only returns the struct of some of the Fields, without its marshalers.
func (s *Shape) Only(fields []Field) *Type {
	t := StructOf(s.Go, fields)
	if s.IsScalar || s.Schema != nil {
		return t
	}
	t.Members = lo.Filter(s.Root.Members, func(m Member, _ int) bool {
		isSame := func(f Field) bool { return m.Via == nil && f.Offset == m.Offset && f.Type == m.Type }
		return slices.ContainsFunc(fields, isSame) || !slices.ContainsFunc(s.Root.Fields, isSame)
	})
	return t
}

// RefTo returns the address of a value that has a shape. It panics if the value has another type, which is a fault of ours.
func RefTo[T any](s *Shape, value *T) Ref {
	if t := reflect.TypeFor[T](); t != s.Go && !t.ConvertibleTo(s.Go) {
		panic(fmt.Sprintf("a %s was taken for a %s", t, s.Go))
	}
	return RefOf(value)
}

// HasNullIn is Shape.HasNull for a value of a known type.
func HasNullIn[T any](s *Shape, value *T) bool { return s.HasNull(RefTo(s, value)) }

// Describe is Shape.Describe for a value of a known type.
func Describe[T any](s *Shape, value *T) string { return s.Describe(RefTo(s, value)) }

// CheckRow is Shape.CheckRow for a value of a known type. One that is no record passes.
func CheckRow[T any](s *Shape, value *T) error {
	if s.Schema == nil {
		return nil
	}
	return s.CheckRow(RefTo(s, value))
}
