package schema

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strings"
	"time"

	"github.com/samber/lo"
	"github.com/shopspring/decimal"

	"github.com/mr2/mr2/scalar"
)

// Parse reads a schema such as "word:string,price:decimal(15,2),tags:array<string>".
func Parse(text string) (*Columns, error) {
	if strings.TrimSpace(text) == "" {
		return columnsOf(nil, nil)
	}
	p := &parser{rest: text}
	columns, err := p.columns(1)
	if err == nil && p.rest != "" {
		return nil, fmt.Errorf("schema column %q: found %.40q after its type", columns.Names[columns.Len()-1], p.rest)
	}
	return columns, err
}

// ParseType reads one type of a schema string.
func ParseType(text string) (*Type, error) {
	p := &parser{rest: text}
	t, err := p.columnType(1)
	if err == nil && p.rest != "" {
		return nil, fmt.Errorf("found %.40q after the type %s", p.rest, t)
	}
	return t, err
}

type parser struct{ rest string }

var (
	// A name may hold colons, so it ends at the first that a word and then punctuation follow.
	columnName = regexp.MustCompile("^\\s*(?:`((?:[^`]|``)+)`\\s*|([^,]*?)):(\\s*\\w*\\s*(?:[,<>]|\\([^():]*\\)\\s*(?:[,>]|$)|$))")
	typeName   = regexp.MustCompile(`^\s*(\w*)\s*(?:\(([^()]*)\))?\s*`)
)

func (p *parser) take(punctuation string) (ok bool) {
	p.rest, ok = strings.CutPrefix(strings.TrimSpace(p.rest), punctuation)
	return ok
}

func (p *parser) columns(depth int) (*Columns, error) {
	var names []string
	var types []*Type
	for more := true; more; more = p.take(",") {
		match := columnName.FindStringSubmatch(p.rest)
		if match == nil {
			column, _, _ := strings.Cut(p.rest, ",")
			return nil, fmt.Errorf("schema column %d is %q, expected name:type", len(names)+1, column)
		}
		name := strings.ReplaceAll(match[1], "``", "`") + strings.TrimSpace(match[2])
		p.rest = p.rest[len(match[0])-len(match[3]):]
		t, err := p.columnType(depth)
		if err != nil {
			return nil, fmt.Errorf("schema column %q: %w", name, err)
		}
		names, types = append(names, name), append(types, t)
	}
	return columnsOf(names, types)
}

func (p *parser) columnType(depth int) (t *Type, err error) {
	if depth >= MaxDepth {
		return nil, fmt.Errorf("it is nested deeper than the limit of %d", MaxDepth)
	}
	match := typeName.FindStringSubmatch(p.rest)
	name := strings.ToLower(match[1])
	p.rest = p.rest[len(match[0]):]
	if match[2] != "" || !p.take("<") {
		if t = scalarNamed(name); t == nil {
			return nil, fmt.Errorf("type %q is not one of bigint, string, double, boolean, datetime, decimal, date, timestamp, "+
				"binary, array<>, map<>, struct<> and their kin", strings.TrimSpace(match[0]))
		} else if match[2] != "" {
			err = t.setSizes(lo.Map(strings.Split(match[2], ","), func(size string, _ int) int { return parseSize(size) }))
		}
		return t, err
	}
	switch name {
	case "array":
		t, err = p.array(depth + 1)
	case "map":
		t, err = p.mapping(depth + 1)
	case "struct":
		t, err = p.structure(depth + 1)
	default:
		err = fmt.Errorf("only array, map and struct take types in brackets, not %q", name)
	}
	if err == nil && !p.take(">") {
		err = fmt.Errorf("found %.40q where %s< should be closed", p.rest, name)
	}
	return t, err
}

// nullable returns the type of a value inside another.
func nullable(t *Type) *Type {
	if t.AllowsNull() {
		return t
	}
	return pointerTo(t)
}

func (p *parser) array(depth int) (*Type, error) {
	elem, err := p.columnType(depth)
	if err != nil {
		return nil, err
	}
	goType := reflect.SliceOf(nullable(elem).Go)
	return &Type{
		Kind:     Slice,
		Go:       goType,
		Size:     goType.Size(),
		Elem:     nullable(elem),
		column:   ArrayColumn,
		declared: "array<" + elem.declared + ">",
	}, nil
}

func (p *parser) mapping(depth int) (*Type, error) {
	key, err := p.columnType(depth)
	if err != nil {
		return nil, err
	} else if !p.take(",") || !key.IsScalar() || key.Kind == Bytes {
		return nil, errors.New("a map takes two types, and its keys cannot be binary or nested")
	}
	elem, err := p.columnType(depth)
	if err != nil {
		return nil, err
	}
	goType := reflect.MapOf(key.Go, nullable(elem).Go)
	return &Type{
		Kind:     Map,
		Go:       goType,
		Size:     goType.Size(),
		Key:      key,
		Elem:     nullable(elem),
		column:   MapColumn,
		declared: "map<" + key.declared + "," + elem.declared + ">",
	}, nil
}

func (p *parser) structure(depth int) (*Type, error) {
	columns, err := p.columns(depth)
	if err != nil {
		return nil, err
	}
	goType := reflect.StructOf(lo.Map(columns.Cells, func(cell *Type, i int) reflect.StructField {
		return reflect.StructField{Name: fmt.Sprint("F", i), Type: nullable(cell.Elem).Go}
	}))
	t := StructOf(goType, lo.Map(columns.Cells, func(cell *Type, i int) Field {
		return Field{Name: columns.Names[i], Offset: goType.Field(i).Offset, Type: nullable(cell.Elem)}
	}))
	t.column, t.declared = StructColumn, "struct<"+columns.String()+">"
	return t, nil
}

// scalarNamed returns nil for an unknown name.
func scalarNamed(name string) *Type {
	of := func(column ColumnType, zero any, stored Stored) *Type {
		t, _ := Compile(reflect.TypeOf(zero)) // Each is a scalar.
		t.column, t.declared = column, name
		if stored != (Stored{}) {
			t.Stored, t.Fast = stored, NotFast
		}
		return t
	}
	bits := map[string]int{"tinyint": 8, "smallint": 16, "int": 32}[strings.TrimPrefix(name, "u")]
	switch {
	case bits != 0:
		return of(BigintColumn, int64(0), Stored{Bits: bits, Unsigned: name[0] == 'u'})
	case name == "bigint":
		return of(BigintColumn, int64(0), Stored{})
	case name == "ubigint":
		return of(UbigintColumn, uint64(0), Stored{})
	case name == "double", name == "float", name == "float16":
		return of(DoubleColumn, 0.0, Stored{Bits: map[string]int{"float": 32, "float16": 16}[name]})
	case name == "string", name == "varchar", name == "char", name == "uuid", name == "json", name == "void":
		return of(StringColumn, "", Stored{Logical: map[string]Logical{"uuid": UUID, "json": JSON, "void": Void}[name]})
	case name == "boolean":
		return of(BooleanColumn, false, Stored{})
	case name == "datetime":
		return of(DatetimeColumn, time.Time{}, Stored{})
	case name == "decimal":
		return of(DecimalColumn, decimal.Decimal{}, Stored{})
	case name == "date":
		return of(DateColumn, scalar.Date(0), Stored{})
	case name == "timestamp", name == "timestamp_ntz":
		return of(TimestampColumn, time.Time{}, Stored{Local: name != "timestamp"})
	case name == "time", name == "timetz":
		return of(TimeColumn, time.Duration(0), Stored{Logical: TimeOfDay, Local: name == "time"})
	case name == "binary":
		return of(BinaryColumn, []byte{}, Stored{})
	case name == "interval":
		return of(BinaryColumn, []byte{}, Stored{Logical: Interval, Length: 12})
	}
	return nil
}

// setSizes applies the numbers in parentheses after a type's name.
func (t *Type) setSizes(sizes []int) error {
	const maxPrecision = 1000
	first, second := sizes[0], lo.NthOrEmpty(sizes, 1)
	switch {
	case t.column == DecimalColumn && len(sizes) <= 2 && first > 0 && first <= maxPrecision && second >= 0 && second <= first:
		t.Precision, t.Scale, t.declared = first, second, fmt.Sprintf("decimal(%d,%d)", first, second)
		return nil
	case len(sizes) == 1 && (t.column == TimestampColumn || t.column == TimeColumn) && (first == 3 || first == 6 || first == 9):
		t.Unit = time.Duration(math.Pow10(9 - first))
	case len(sizes) == 1 && strings.HasSuffix(t.declared, "char") && first > 0:
		t.Precision = first
	case len(sizes) == 1 && t.declared == "binary" && first > 0:
		t.Length = first
	default:
		return errors.New("only decimal(precision,scale), varchar(length), binary(length), and timestamp and time with 3, " +
			"6 or 9 digits take numbers")
	}
	t.declared += fmt.Sprintf("(%d)", sizes[0])
	return nil
}
