package schema

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/samber/lo"
)

// ColumnType is the class of a column of a Row.
type ColumnType uint8

// The column types.
const (
	BigintColumn ColumnType = iota + 1
	StringColumn
	DoubleColumn
	BooleanColumn
	DatetimeColumn
	DecimalColumn
	DateColumn
	TimestampColumn
	TimeColumn
	BinaryColumn
	UbigintColumn
	ArrayColumn
	MapColumn
	StructColumn
)

func (t ColumnType) String() string {
	if names := strings.Fields(
		"bigint string double boolean datetime decimal date timestamp time binary ubigint array map struct"); t > 0 &&
		int(t) <= len(names) {
		return names[t-1]
	}
	return fmt.Sprintf("type(%d)", uint8(t))
}

// Rename returns the same columns under other names.
func (s *Columns) Rename(names []string) (*Columns, error) {
	return columnsOf(names, lo.Map(s.Cells, func(cell *Type, _ int) *Type { return cell.Elem }))
}

// MaxColumns is the most columns that a schema or a struct may have.
const MaxColumns = 20000

// Columns lists the columns of a Row. It is immutable.
type Columns struct {
	Names []string
	Types []ColumnType
	// Cells has the type of each column's Cell.
	Cells []*Type
	index map[string]int
}

// NewColumns returns columns of types that need nothing more said.
func NewColumns(names []string, types []ColumnType) (*Columns, error) {
	return columnsOf(names, lo.Map(types, func(t ColumnType, _ int) *Type { return scalarNamed(t.String()) }))
}

// columnsOf checks that the names are distinct, ignoring case.
func columnsOf(names []string, types []*Type) (*Columns, error) {
	if len(names) > MaxColumns {
		return nil, fmt.Errorf("%d columns are more than the limit of %d", len(names), MaxColumns)
	}
	s := &Columns{Names: names, index: make(map[string]int, len(names))}
	for i, name := range names {
		switch {
		case name == "":
			return nil, fmt.Errorf("column %d has no name", i+1)
		case types[i] == nil:
			return nil, fmt.Errorf("column %q has no valid type", name)
		case s.Index(name) >= 0:
			return nil, fmt.Errorf("column %q appears twice", name)
		}
		s.index[name], s.index[strings.ToLower(name)] = i, i
		s.Types, s.Cells = append(s.Types, types[i].column), append(s.Cells, cellOf(types[i]))
	}
	return s, nil
}

func cellOf(elem *Type) *Type {
	t := pointerTo(elem)
	t.Size, t.inline = CellSize, elem.Kind <= String
	if elem.Kind < String {
		t.valueOffset = bitsOffset
	}
	t.Fast = map[Fast]Fast{FastInt64: FastInt64Cell, FastString: FastStringCell}[elem.Fast]
	return t
}

func pointerTo(elem *Type) *Type {
	return &Type{Kind: Nullable, Size: unsafe.Sizeof(Ref{}), Go: reflect.PointerTo(elem.Go), Elem: elem}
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

// Holds reports whether rows of other lie in memory as rows of s do.
func (s *Columns) Holds(other *Columns) bool {
	return s.Len() == other.Len() && (s.Len() == 0 ||
		slices.Equal(s.Types, other.Types) && slices.EqualFunc(s.Cells, other.Cells, func(a, b *Type) bool { return a.Go == b.Go }))
}

func (s *Columns) String() string {
	columns := make([]string, s.Len())
	for i := range columns {
		columns[i] = Declare(s.Names[i], s.Cells[i].String())
	}
	return strings.Join(columns, ",")
}

// Declare formats one column of a schema string.
func Declare(name, columnType string) string {
	if strings.Contains(name, ",") || strings.TrimSpace(name) != name || strings.HasPrefix(name, "`") ||
		strings.Contains(name, ":") && strings.ContainsAny(name, "(<>") {
		name = "`" + strings.ReplaceAll(name, "`", "``") + "`"
	}
	return name + ":" + columnType
}
