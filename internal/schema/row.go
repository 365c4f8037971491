package schema

import (
	"fmt"
	"reflect"
	"strings"
	"time"
	"unsafe"

	"github.com/shopspring/decimal"
)

// ColumnType is the type of a column of a Row.
type ColumnType uint8

// The column types, in the order of columnTypes.
const (
	BigintColumn ColumnType = iota + 1
	StringColumn
	DoubleColumn
	BooleanColumn
	DatetimeColumn
	DecimalColumn
)

var columnTypes = [...]struct {
	name  string
	value reflect.Type
}{
	BigintColumn:   {"bigint", reflect.TypeFor[int64]()},
	StringColumn:   {"string", reflect.TypeFor[string]()},
	DoubleColumn:   {"double", reflect.TypeFor[float64]()},
	BooleanColumn:  {"boolean", reflect.TypeFor[bool]()},
	DatetimeColumn: {"datetime", reflect.TypeFor[time.Time]()},
	DecimalColumn:  {"decimal", reflect.TypeFor[decimal.Decimal]()},
}

// Valid reports whether t is one of the column types.
func (t ColumnType) Valid() bool { return t >= BigintColumn && t <= DecimalColumn }

func (t ColumnType) String() string {
	if !t.Valid() {
		return fmt.Sprintf("type(%d)", uint8(t))
	}
	return columnTypes[t].name
}

// ParseColumnType returns the type with this name, in any case.
func ParseColumnType(name string) (ColumnType, error) {
	for t := BigintColumn; t.Valid(); t++ {
		if strings.EqualFold(name, t.String()) {
			return t, nil
		}
	}
	return 0, fmt.Errorf("type %q is not one of bigint, string, double, boolean, datetime and decimal", name)
}

// MaxColumns is the most columns that a schema or a struct may have.
const MaxColumns = 20000

// Columns lists the columns of a Row. It is immutable.
type Columns struct {
	Names []string
	Types []ColumnType
	index map[string]int
}

// NewColumns checks that the names are distinct, ignoring case.
func NewColumns(names []string, types []ColumnType) (*Columns, error) {
	if len(names) > MaxColumns {
		return nil, fmt.Errorf("%d columns are more than the limit of %d", len(names), MaxColumns)
	}
	s := &Columns{Names: names, Types: types, index: make(map[string]int, len(names))}
	for i, name := range names {
		switch {
		case name == "":
			return nil, fmt.Errorf("column %d has no name", i+1)
		case !types[i].Valid():
			return nil, fmt.Errorf("column %q has no valid type", name)
		case s.Index(name) >= 0:
			return nil, fmt.Errorf("column %q appears twice", name)
		}
		s.index[name], s.index[strings.ToLower(name)] = i, i
	}
	return s, nil
}

// Parse reads a schema such as "word:string,count:bigint".
func Parse(text string) (*Columns, error) {
	var names []string
	var types []ColumnType
	if strings.TrimSpace(text) == "" {
		return NewColumns(nil, nil)
	}
	for column := range strings.SplitSeq(text, ",") {
		colon := strings.LastIndexByte(column, ':')
		if colon < 0 {
			return nil, fmt.Errorf("schema column %d is %q, expected name:type", len(names)+1, column)
		}
		name := strings.TrimSpace(column[:colon])
		t, err := ParseColumnType(strings.TrimSpace(column[colon+1:]))
		if err != nil {
			return nil, fmt.Errorf("schema column %q: %w", name, err)
		}
		names, types = append(names, name), append(types, t)
	}
	return NewColumns(names, types)
}

// Len returns the number of columns. A nil schema has none.
func (s *Columns) Len() int {
	if s == nil {
		return 0
	}
	return len(s.Names)
}

// Index returns the position of the named column, or -1.
func (s *Columns) Index(name string) int {
	if s == nil {
		return -1
	}
	if i, ok := s.index[name]; ok {
		return i
	}
	if i, ok := s.index[strings.ToLower(name)]; ok {
		return i
	}
	return -1
}

func (s *Columns) String() string {
	columns := make([]string, s.Len())
	for i := range columns {
		columns[i] = s.Names[i] + ":" + s.Types[i].String()
	}
	return strings.Join(columns, ",")
}

// Cell is one column of a Row, laid out as a string header so that a STRING
// needs no second step. A nil pointer is NULL. Numbers and bools sit in bits;
// times and decimals are behind the pointer and never changed in place.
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
func SetScalar[T int64 | float64 | bool](c *Cell, value T) {
	c.pointer = present()
	*(*T)(unsafe.Pointer(&c.bits)) = value
}

// Scalar returns the number or bool in c, which is zero for NULL.
func Scalar[T int64 | float64 | bool](c *Cell) T { return *(*T)(unsafe.Pointer(&c.bits)) }

// SetBoxed stores a time or a decimal in c.
func SetBoxed[T time.Time | decimal.Decimal](c *Cell, value T) { c.pointer = unsafe.Pointer(&value) }

// Boxed returns the time or decimal in c, which is zero for NULL.
func Boxed[T time.Time | decimal.Decimal](c *Cell) (value T) {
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
