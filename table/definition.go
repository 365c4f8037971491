package table

import (
	"errors"
	"fmt"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/opaque"
	"github.com/mr2/mr2/internal/warehouse"
	"github.com/mr2/mr2/record"
)

// Definition says what a table is.
type Definition struct {
	// Name is a letter and up to 127 more letters, digits and underscores.
	Name string
	// Columns leave out the partition columns. A STRING must be UTF-8, a DATETIME is
	// kept to the microsecond, and a DECIMAL has up to 20 digits before the point and 18 after.
	Columns record.Schema
	// PartitionBy has up to 16 columns.
	PartitionBy record.Schema
	Comment     string
	// ColumnComments is by the columns' names.
	ColumnComments map[string]string
	// Compression is "snappy", the default, "zstd", "gzip" or "none".
	Compression string

	_ struct{}
}

// Description is a table as it is now.
type Description struct {
	Definition
	Rows, Bytes int64

	_ struct{}
}

func (d Definition) stored() (*warehouse.Table, error) {
	name, err := warehouse.TableName(d.Name)
	comments := lo.MapKeys(d.ColumnComments, func(_, name string) string { return strings.ToLower(name) })
	for column := range comments {
		if d.Columns.Index(column) < 0 && d.PartitionBy.Index(column) < 0 {
			err = fmt.Errorf("table %s has no column %q to comment on", d.Name, column)
		}
	}
	columns := func(schema record.Schema) []warehouse.Column {
		return lo.Map(schema.Columns(), func(c record.Column, _ int) warehouse.Column {
			return warehouse.Column{Name: strings.ToLower(c.Name), Type: c.Type.String(), Comment: comments[strings.ToLower(c.Name)]}
		})
	}
	return &warehouse.Table{
		Name: name, Comment: d.Comment, Columns: columns(d.Columns), PartitionColumns: columns(d.PartitionBy), Compression: strings.ToLower(d.Compression),
	}, err
}

func describe(t *warehouse.Table) (Description, error) {
	columns, err := warehouse.SchemaOf(t.Columns)
	partitionBy, partitionErr := warehouse.SchemaOf(t.PartitionColumns)
	d := Description{Definition: Definition{
		Name: t.Name, Columns: record.Schema(opaque.Wrap(columns)), PartitionBy: record.Schema(opaque.Wrap(partitionBy)),
		Comment: t.Comment, ColumnComments: map[string]string{}, Compression: t.Compression,
	}}
	for _, c := range t.AllColumns() {
		if c.Comment != "" {
			d.ColumnComments[c.Name] = c.Comment
		}
	}
	for _, f := range lo.Flatten(lo.Values(t.Partitions)) {
		d.Rows, d.Bytes = d.Rows+f.Rows, d.Bytes+f.Size
	}
	return d, errors.Join(err, partitionErr)
}
