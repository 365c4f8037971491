// Package record provides rows whose columns are only known at run time.
//
// A [Record] can be the key or value of any stage and the row of any source or
// sink. It runs on the same engine as a struct.
package record

import (
	"fmt"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/schema"
)

// Type is the type of a column. Every column can also be NULL.
type Type uint8

// The column types, and the Go types of their values.
const (
	Bigint   = Type(schema.BigintColumn)   // int64
	String   = Type(schema.StringColumn)   // string, holding any bytes
	Double   = Type(schema.DoubleColumn)   // float64
	Boolean  = Type(schema.BooleanColumn)  // bool
	Datetime = Type(schema.DatetimeColumn) // time.Time
	Decimal  = Type(schema.DecimalColumn)  // decimal.Decimal

	Date      = Type(schema.DateColumn)      // scalar.Date
	Timestamp = Type(schema.TimestampColumn) // time.Time
	Time      = Type(schema.TimeColumn)      // time.Duration since midnight
	Binary    = Type(schema.BinaryColumn)    // []byte
	Ubigint   = Type(schema.UbigintColumn)   // uint64
	Array     = Type(schema.ArrayColumn)     // []any
	Map       = Type(schema.MapColumn)       // map[string]any if its keys are strings, and else map[any]any
	Struct    = Type(schema.StructColumn)    // map[string]any
)

// String returns the type's name as a schema string writes it.
func (t Type) String() string { return schema.ColumnType(t).String() }

// Column is a name and a type.
type Column struct {
	Name string
	Type Type
	// Declared is the type as the schema writes it, where that says more, such as decimal(15,2).
	Declared string
}

// Schema is an immutable list of columns whose names ignore case.
// The zero Schema has no columns.
type Schema opaque.Box[*schema.Columns]

func (s Schema) inner() *schema.Columns { return opaque.Open(s) }

// Parse reads a schema such as "word:string,count:bigint". A name with a comma goes in backticks.
// Beside each [Type]'s name, it takes these, which say how Parquet stores a column:
//
//	array<string>, map<string,double>, struct<id:bigint,name:string>
//	decimal(15,2)
//	tinyint, smallint, int, utinyint, usmallint, uint   held as Bigint
//	float, float16                                      held as Double
//	uuid, json, void                                    held as String
//	varchar(10), char(10)                               held as String; a table checks the length
//	binary(16), interval                                held as Binary
//	timestamp(3), timestamp(6), timestamp(9)            with that many digits of a second
//	timestamp_ntz, time, timetz                         which take digits too; ntz has no zone
func Parse(text string) (Schema, error) {
	columns, err := schema.Parse(text)
	if err != nil {
		return Schema{}, fmt.Errorf("record: %w", err)
	}
	return Schema(opaque.Wrap(columns)), nil
}

// MustParse is [Parse] for a constant. It panics on an error.
func MustParse(text string) Schema {
	schema, err := Parse(text)
	if err != nil {
		panic(err)
	}
	return schema
}

// Len returns the number of columns.
func (s Schema) Len() int { return s.inner().Len() }

// Columns returns a copy of the columns.
func (s Schema) Columns() []Column {
	columns := make([]Column, s.Len())
	for i := range columns {
		columns[i] = Column{Name: s.inner().Names[i], Type: Type(s.inner().Types[i])}
		if declared := s.inner().Cells[i].String(); declared != columns[i].Type.String() {
			columns[i].Declared = declared
		}
	}
	return columns
}

// Index returns the position of the named column, or -1.
func (s Schema) Index(name string) int { return s.inner().Index(name) }

// String returns the schema in the form that [Parse] reads.
func (s Schema) String() string { return s.inner().String() }
