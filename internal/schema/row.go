package schema

import (
	"reflect"
	"time"
	"unsafe"

	"github.com/shopspring/decimal"
)

// Cell is one column of a Row, laid out as a string header so that a STRING
// needs no second step. A nil pointer is NULL. Numbers and bools sit in bits;
// all else is behind the pointer and never changed in place.
type Cell struct {
	pointer unsafe.Pointer
	bits    uint64
}

// The layout of a Cell.
const (
	CellSize   = unsafe.Sizeof(Cell{})
	bitsOffset = unsafe.Offsetof(Cell{}.bits)
)

// present is the pointer of a cell that is not NULL and has nothing to point to.
func present() unsafe.Pointer { return unsafe.Pointer(unsafe.StringData("present")) }

// IsNull reports whether the cell is NULL.
func (c *Cell) IsNull() bool { return c.pointer == nil }

// Text returns the string in c, which is empty for NULL.
func (c *Cell) Text() string { return *(*string)(unsafe.Pointer(c)) }

// SetText stores a string in c.
func (c *Cell) SetText(s string) { Ref{unsafe.Pointer(c)}.SetText(s) }

// SetScalar stores a number or a bool in c.
func SetScalar[T ~int64 | ~int32 | float64 | bool](c *Cell, value T) {
	c.pointer = present()
	*(*T)(unsafe.Pointer(&c.bits)) = value
}

// Scalar returns the number or bool in c, which is zero for NULL.
func Scalar[T ~int64 | ~int32 | float64 | bool](c *Cell) T { return *(*T)(unsafe.Pointer(&c.bits)) }

// SetBoxed stores a time, a decimal or bytes in c.
func SetBoxed[T time.Time | decimal.Decimal | []byte](c *Cell, value T) {
	c.pointer = unsafe.Pointer(&value)
}

// Boxed returns the time, decimal or bytes in c, which is zero for NULL.
func Boxed[T time.Time | decimal.Decimal | []byte](c *Cell) (value T) {
	if c.pointer != nil {
		value = *(*T)(c.pointer)
	}
	return value
}

// Row is the storage of a record.Record, which is defined as this type.
type Row struct {
	schema *Columns
	cells  *Cell
}

// NewRow returns a row of NULLs.
func NewRow(schema *Columns) Row {
	return Row{schema, unsafe.SliceData(make([]Cell, schema.Len()))}
}

// Schema returns the row's schema, which is nil for the zero Row.
func (r Row) Schema() *Columns { return r.schema }

// Cells returns the row's columns.
func (r Row) Cells() []Cell { return unsafe.Slice(r.cells, r.schema.Len()) }

// Clone returns a row that shares nothing changeable with r.
func (r Row) Clone() Row {
	clone := NewRow(r.schema)
	copy(clone.Cells(), r.Cells())
	return clone
}

// IsRow reports whether t is Row or a type defined as Row.
func IsRow(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.ConvertibleTo(reflect.TypeFor[Row]())
}

// Cell returns column i. It panics if there is none.
func (r Row) Cell(i int) *Cell {
	_ = r.schema.Types[i]
	return (*Cell)(unsafe.Add(unsafe.Pointer(r.cells), uintptr(i)*CellSize))
}

// TextSize returns the total length of the row's strings.
func (r Row) TextSize() (size int) {
	for i, cell := range r.Cells() {
		if r.schema.Types[i] == StringColumn {
			size += len(cell.Text())
		}
	}
	return size
}

// ColumnsOf returns the schema of a record, and nil for any other type.
func ColumnsOf[T any](value *T) *Columns {
	if !IsRow(reflect.TypeFor[T]()) {
		return nil
	}
	return At[Row](RefOf(value)).schema
}

// Value returns that of a cell of a type, as Type.Value does.
func (c *Cell) Value(t *Type) any { return t.Value(RefOf(c)) }

// SetValue changes nothing if the value does not fit the type.
func (c *Cell) SetValue(t *Type, value any) error {
	var next Cell
	if err := t.SetValue(RefOf(&next), value, new(Arena)); err != nil {
		return err
	}
	*c = next
	return nil
}

// Equal compares two cells of a type.
func (c *Cell) Equal(t *Type, other *Cell) bool { return t.Compare(RefOf(c), RefOf(other)) == 0 }
