package record

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/schema"
)

// Record is one row of a [Schema]. Like a slice, it refers to its values:
// copies share them until [Record.Clone]. The zero Record has no columns.
type Record schema.Row

// New returns a record whose columns are all NULL.
func New(columns Schema) Record { return Record(schema.NewRow(columns.inner())) }

// Of returns a record with one value for each column, taken as [Field.Set] takes them.
func Of(schema Schema, values ...any) (Record, error) {
	if len(values) != schema.Len() {
		return Record{}, fmt.Errorf("record: %d values for the %d columns (%s)", len(values), schema.Len(), schema)
	}
	r := New(schema)
	for i, value := range values {
		if err := r.At(i).Set(value); err != nil {
			return Record{}, err
		}
	}
	return r, nil
}

// Schema returns the record's schema.
func (r Record) Schema() Schema { return Schema(opaque.Wrap(schema.Row(r).Schema())) }

// Len returns the number of columns.
func (r Record) Len() int { return schema.Row(r).Schema().Len() }

// At returns the column at index i, counted from 0. It panics if there is none.
func (r Record) At(i int) Field {
	return Field{schema.Row(r).Cell(i), schema.Row(r).Schema(), i}
}

// Field returns the named column. It panics if there is none.
func (r Record) Field(name string) Field {
	i := r.Schema().Index(name)
	if i < 0 {
		panic(fmt.Sprintf("record: no column %q in (%s)", name, r.Schema()))
	}
	return r.At(i)
}

// Clone returns a record with its own copy of the values.
func (r Record) Clone() Record { return Record(schema.Row(r).Clone()) }

// Equal reports whether two records have the same column types and equal
// values. Names do not count. NULL equals NULL and NaN equals NaN.
func (r Record) Equal(other Record) bool {
	return slices.EqualFunc(r.fields(), other.fields(), Field.equal)
}

// String returns the values in parentheses, for people to read.
func (r Record) String() string {
	values := make([]string, r.Len())
	for i := range values {
		values[i] = r.At(i).String()
	}
	return "(" + strings.Join(values, ", ") + ")"
}

func (r Record) fields() []Field {
	fields := make([]Field, r.Len())
	for i := range fields {
		fields[i] = r.At(i)
	}
	return fields
}
