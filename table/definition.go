package table

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/warehouse"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/sortorder"
)

// Definition says what a table is.
type Definition struct {
	// Name is a letter and up to 127 more letters, digits and underscores.
	Name string
	// Columns leave out the partition columns. A STRING must be UTF-8, a DATETIME or TIMESTAMP is
	// kept to the microsecond, and a DECIMAL that states no size has up to 20 digits before the point and 18 after.
	Columns record.Schema
	// PartitionBy has up to 16 columns.
	PartitionBy record.Schema
	Comment     string
	// ColumnComments is by the columns' names.
	ColumnComments map[string]string
	// Compression is "snappy", the default, "gz" (or "gzip"), "zst" (or "zstd") or "none".
	Compression string

	// At most one of the following may be set.
	Clustering *Clustering
	// Query makes it a view, whose Columns name the query's in order. Package sqlmode
	// finds them with Describe, and a job needs its option to read a view.
	Query string
	// External makes it a table over files that others write. It is read as a view is.
	External *External
}

// Clustering spreads each write's rows over buckets, with a sorted file for each. [Join] needs no shuffle for such tables.
type Clustering struct {
	By []string
	// SortBy is by default By. If Ranged, it starts with By, ascending.
	SortBy []sortorder.Column
	// Buckets is up to 10,000. If Ranged, 0 follows the size of the job's input.
	Buckets int
	// Ranged gives each bucket a range of By's values, in place of a hash.
	Ranged bool
}

// External says where the files of a table are. Its partition columns come from k=v folders.
type External struct {
	// Location is a file, a folder or a glob on this machine.
	Location string
	// Format is "csv", with any Separator, "json" or "parquet".
	Format string
	// Separator is by default a comma. With Header, CSV's columns are matched by name.
	Separator string
	Header    bool
}

// Description is a table as it is now.
type Description struct {
	Definition
	Rows, Bytes int64
}

func (d Definition) stored() (*warehouse.Table, error) {
	name, err := warehouse.TableName(d.Name)
	columns, commentErr := storedColumns(d.Name, slices.Concat(d.Columns.Columns(), d.PartitionBy.Columns()), d.ColumnComments)
	t := &warehouse.Table{
		Name: name, Comment: d.Comment, Columns: slices.Clip(columns[:d.Columns.Len()]), PartitionColumns: columns[d.Columns.Len():],
		Compression: strings.ToLower(d.Compression),
		Query:       d.Query,
	}
	if c := d.Clustering; c != nil {
		t.Clustering = &warehouse.Clustering{Buckets: c.Buckets, Ranged: c.Ranged}
		t.Clustering.By = lo.Map(c.By, func(name string, _ int) string { return strings.ToLower(name) })
		for _, column := range c.SortBy {
			t.Clustering.Sort = append(t.Clustering.Sort, warehouse.SortColumn{
				Name:       strings.ToLower(column.Name()),
				Descending: column.Descending(),
			})
		}
	}
	if e := d.External; e != nil {
		t.External = &warehouse.External{Location: e.Location, Format: strings.ToLower(e.Format), Separator: e.Separator, Header: e.Header}
	}
	return t, cmp.Or(commentErr, err)
}

func storedColumns(table string, columns []record.Column, comments map[string]string) (stored []warehouse.Column, err error) {
	comments = lo.MapKeys(comments, func(_, name string) string { return strings.ToLower(name) })
	for _, c := range columns {
		name := strings.ToLower(c.Name)
		stored = append(stored, warehouse.Column{Name: name, Type: cmp.Or(c.Declared, c.Type.String()), Comment: comments[name]})
		delete(comments, name)
	}
	for column := range comments {
		err = fmt.Errorf("table %s has no column %q to comment on", table, column)
	}
	return stored, err
}

func orderOf(c *warehouse.Clustering) []sortorder.Column {
	return lo.Map(c.Sort, func(s warehouse.SortColumn, _ int) sortorder.Column {
		if s.Descending {
			return sortorder.Desc(s.Name)
		}
		return sortorder.Asc(s.Name)
	})
}

func describe(t *warehouse.Table) (Description, error) {
	columns, err := warehouse.SchemaOf(t.Columns)
	partitionBy, partitionErr := warehouse.SchemaOf(t.PartitionColumns)
	d := Description{Definition: Definition{
		Name: t.Name, Columns: record.Schema(opaque.Wrap(columns)), PartitionBy: record.Schema(opaque.Wrap(partitionBy)),
		Comment: t.Comment, ColumnComments: map[string]string{}, Compression: t.Compression, Query: t.Query,
	}}
	if c := t.Clustering; c != nil {
		d.Clustering = &Clustering{By: c.By, SortBy: orderOf(c), Buckets: c.Buckets, Ranged: c.Ranged}
	}
	if e := t.External; e != nil {
		d.External = &External{Location: e.Location, Format: e.Format, Separator: e.Separator, Header: e.Header}
	}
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
