package parquet

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
)

// Column is a node of a file's schema. It is plain data.
type Column struct {
	Name string
	// ID is 0 if it has none. IsAbsent marks a column of a table that the file lacks.
	ID       int
	IsAbsent bool
	// Default, if HasDefault, is the text of an absent column.
	Default    string
	HasDefault bool
	// Witness is a leaf that the file has below a struct of a table. It tells where the struct is NULL.
	Witness    *Column
	Repetition format.FieldRepetitionType
	Children   []*Column
	// Definition and Repeat are its greatest levels, and Leaf its place among the leaves, or -1.
	Definition, Repeat int32
	Leaf               int
	Physical           format.Type
	Meaning            meaning
	// Stored has the sizes of the meaning, and no logical type.
	schema.Stored
}

// meaning is the format's logical type or, in older files, converted type.
type meaning uint8

const (
	noMeaning meaning = iota
	stringMeaning
	jsonMeaning
	uuidMeaning
	decimalMeaning
	dateMeaning
	timeMeaning
	timestampMeaning
	float16Meaning
	intervalMeaning
	nullMeaning
	listMeaning
	mapMeaning
)

// maxLevels allows three for each of a type's levels, as a list takes.
const maxLevels = 3 * schema.MaxDepth

type treeBuilder struct {
	rest   []format.SchemaElement
	leaves int
}

func (b *treeBuilder) next(parent *Column, depth int) (*Column, error) {
	if len(b.rest) == 0 {
		return nil, damaged("its schema ends early")
	} else if depth > maxLevels {
		return nil, fmt.Errorf("its schema is nested deeper than the limit of %d", maxLevels)
	}
	e := &b.rest[0]
	b.rest = b.rest[1:]
	c := &Column{Name: strings.Clone(e.Name), ID: int(e.FieldID), Leaf: -1, Physical: e.Type.V}
	if parent != nil {
		c.Repetition = e.RepetitionType.V
		c.descendFrom(parent)
	}
	c.annotate(e)
	if e.Type.Valid && e.NumChildren.V == 0 && parent != nil {
		c.Leaf, b.leaves = b.leaves, b.leaves+1
		if c.Physical == format.FixedLenByteArray {
			c.Length = int(e.TypeLength.V)
		}
		if !c.isSound() {
			return nil, damaged(fmt.Sprintf("the type of its column %q contradicts itself", c.Name))
		}
	}
	for range e.NumChildren.V {
		child, err := b.next(c, depth+1)
		if err != nil {
			return nil, err
		}
		c.Children = append(c.Children, child)
	}
	return c, nil
}

func (c *Column) descendFrom(parent *Column) {
	c.Definition, c.Repeat = parent.Definition, parent.Repeat
	if c.Repetition != format.Required {
		c.Definition++
	}
	if c.Repetition == format.Repeated {
		c.Repeat++
	}
}

func (c *Column) annotate(e *format.SchemaElement) {
	unit := func(u format.TimeUnit) time.Duration {
		if u.Value == nil {
			return 0
		}
		return u.Value.Duration()
	}
	switch logical := e.LogicalType.Value.(type) {
	case *format.DecimalType:
		c.Meaning, c.Precision, c.Scale = decimalMeaning, int(logical.Precision), int(logical.Scale)
	case *format.TimeType:
		c.Meaning, c.Unit, c.Local = timeMeaning, unit(logical.Unit), !logical.IsAdjustedToUTC
	case *format.TimestampType:
		c.Meaning, c.Unit, c.Local = timestampMeaning, unit(logical.Unit), !logical.IsAdjustedToUTC
	case *format.IntType:
		c.Bits, c.Unsigned = int(logical.BitWidth), !logical.IsSigned
	case *format.EnumType:
		c.Meaning = stringMeaning
	case nil:
		for _, a := range annotations() {
			if e.ConvertedType.Valid && a.converted == e.ConvertedType.V {
				c.Meaning, c.Stored = a.meaning, a.stored
			}
		}
		if c.Meaning == decimalMeaning {
			c.Precision, c.Scale = int(e.Precision.V), int(e.Scale.V)
		}
	default:
		for _, a := range annotations() {
			if reflect.TypeOf(a.logical) == reflect.TypeOf(logical) {
				c.Meaning = a.meaning
			}
		}
	}
}

// annotation is a meaning as the format's two generations write it. The logical type is nil where it has sizes.
type annotation struct {
	meaning   meaning
	logical   format.LogicalTypeValue
	converted deprecated.ConvertedType
	stored    schema.Stored
}

const notConverted = -1

var annotations = sync.OnceValue(func() []annotation {
	var none schema.Stored
	millis, micros := schema.Stored{Unit: time.Millisecond}, schema.Stored{Unit: time.Microsecond}
	all := []annotation{
		{stringMeaning, new(format.StringType), deprecated.UTF8, none}, {stringMeaning, nil, deprecated.Enum, none},
		{jsonMeaning, new(format.JsonType), deprecated.Json, none}, {uuidMeaning, new(format.UUIDType), notConverted, none},
		{decimalMeaning, nil, deprecated.Decimal, none}, {dateMeaning, new(format.DateType), deprecated.Date, none},
		{timeMeaning, nil, deprecated.TimeMillis, millis}, {timeMeaning, nil, deprecated.TimeMicros, micros},
		{timestampMeaning, nil, deprecated.TimestampMillis, millis}, {timestampMeaning, nil, deprecated.TimestampMicros, micros},
		{float16Meaning, new(format.Float16Type), notConverted, none}, {intervalMeaning, nil, deprecated.Interval, none},
		{nullMeaning, new(format.NullType), notConverted, none}, {listMeaning, new(format.ListType), deprecated.List, none},
		{mapMeaning, new(format.MapType), deprecated.Map, none}, {mapMeaning, nil, deprecated.MapKeyValue, none},
	}
	for i := range deprecated.ConvertedType(4) {
		all = append(all, annotation{noMeaning, nil, deprecated.Int8 + i, schema.Stored{Bits: 8 << i}}, annotation{
			noMeaning, nil, deprecated.Uint8 + i, schema.Stored{Bits: 8 << i, Unsigned: true},
		})
	}
	return all
})

func (c *Column) isInteger() bool { return c.Physical == format.Int32 || c.Physical == format.Int64 }

// isBytes reports whether a value is a range of its page, rather than a number.
func (c *Column) isBytes() bool { return c.Physical == format.Int96 || c.Physical >= format.ByteArray }

// width returns the size of a plain value, or 0 if that varies or is a bit.
func (c *Column) width() int {
	return [...]int{
		format.Int32:             4,
		format.Int64:             8,
		format.Int96:             12,
		format.Float:             4,
		format.Double:            8,
		format.FixedLenByteArray: c.Length,
	}[c.Physical]
}

func (c *Column) isSound() bool {
	if c.Physical < 0 || c.Physical > format.FixedLenByteArray || c.Physical == format.FixedLenByteArray && c.Length < 1 {
		return false
	}
	switch c.Meaning {
	case stringMeaning, jsonMeaning:
		return c.Physical >= format.ByteArray
	case decimalMeaning:
		return (c.isInteger() || c.Physical >= format.ByteArray) && c.Scale >= 0 && c.Scale <= text.MaxDecimalDigits
	case dateMeaning:
		return c.Physical == format.Int32
	case timeMeaning, timestampMeaning:
		return c.isInteger() && c.Unit != 0
	case uuidMeaning, float16Meaning, intervalMeaning:
		return c.Length == map[meaning]int{uuidMeaning: 16, float16Meaning: 2, intervalMeaning: 12}[c.Meaning]
	}
	return true
}

// repeated returns the level of a list's or a map's elements, or nil if the column wraps none.
func (c *Column) repeated() *Column {
	if len(c.Children) == 1 && c.Children[0].Repetition == format.Repeated {
		return c.Children[0]
	}
	return nil
}

// element returns a list's element. In the layouts of older writers that is the repeated level itself.
func (c *Column) element() *Column {
	level := c.repeated()
	if len(level.Children) != 1 || level.repeated() != nil || level.Name == "array" || level.Name == c.Name+"_tuple" {
		return level
	}
	return level.Children[0]
}

// declared formats the column's type as a schema string does.
func (c *Column) declared() string {
	if c.Repetition == format.Repeated {
		return "array<" + c.declaredOnce() + ">"
	}
	return c.declaredOnce()
}

func (c *Column) declaredOnce() string {
	level := c.repeated()
	switch {
	case c.Meaning == mapMeaning && level != nil && len(level.Children) == 2:
		key := level.Children[0].declared()
		if key == "binary" { // An old writer's string.
			key = "string"
		}
		return "map<" + key + "," + level.Children[1].declared() + ">"
	case c.Meaning >= listMeaning && level != nil:
		return "array<" + c.element().declaredOnce() + ">"
	case c.Leaf < 0:
		return "struct<" + strings.Join(lo.Map(c.Children, func(child *Column, _ int) string {
			return schema.Declare(child.Name, child.declared())
		}), ",") + ">"
	}
	digits := map[time.Duration]string{time.Millisecond: "(3)", time.Microsecond: "(6)", time.Nanosecond: "(9)"}[c.Unit]
	switch c.Meaning {
	case nullMeaning:
		return "void"
	case decimalMeaning:
		return fmt.Sprintf("decimal(%d,%d)", c.Precision, c.Scale)
	case timeMeaning:
		return map[bool]string{true: "time", false: "timetz"}[c.Local] + digits
	case timestampMeaning:
		return map[bool]string{true: "timestamp_ntz", false: "timestamp"}[c.Local] + digits
	case stringMeaning, jsonMeaning, uuidMeaning, dateMeaning, float16Meaning, intervalMeaning:
		return [...]string{
			stringMeaning:   "string",
			jsonMeaning:     "json",
			uuidMeaning:     "uuid",
			dateMeaning:     "date",
			float16Meaning:  "float16",
			intervalMeaning: "interval",
		}[c.Meaning]
	}
	name := [...]string{
		"boolean", "int", "bigint", "timestamp", "float", "double", "binary", fmt.Sprintf("binary(%d)", c.Length),
	}[c.Physical]
	if c.isInteger() {
		name = cmp.Or(map[int]string{8: "tinyint", 16: "smallint"}[c.Bits], name)
		if c.Unsigned {
			name = "u" + name
		}
	}
	return name
}
