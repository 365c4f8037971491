// Package warehouse keeps tables in a folder.
//
//	<table>/<k=v>/…/part-<task>-<job>-<sink>.parquet   rows
//	_catalog/tables/<table>                             a table's columns, partitions and files
//	_catalog/project                                    settings and resources
//	_catalog/files/<id>                                 a file resource
//	.mr2-ledger/<table>/<page>                          idempotency keys, and the inputs that jobs have read
//	.mr2/readers/<job>/files                            what a running job may still open
//	.mr2/trash/<hash of the path>                       a replaced file that one of those lists
//
// The whole warehouse is one output of package commit, so all that a job or a
// statement changes appears together. A data file never changes, and its name is never reused.
package warehouse

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/parquet"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/ledger"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// The errors that callers tell apart.
var (
	ErrNotFound = errors.New("does not exist")
	ErrExists   = errors.New("already exists")
	ErrConflict = ledger.ErrConflict
)

// MaxPartitionLevels is the most partition columns that a table may have.
const MaxPartitionLevels = 16

// Table is a table's entry in the catalog.
type Table struct {
	Name string `json:"name"`
	// ID tells the table from an earlier one of its name.
	ID               string      `json:"id"`
	Comment          string      `json:"comment,omitempty"`
	Columns          []Column    `json:"columns"`
	PartitionColumns []Column    `json:"partitionColumns,omitempty"`
	Compression      string      `json:"compression,omitempty"`
	Clustering       *Clustering `json:"clustering,omitempty"`
	// Query is set for a view, and External for an external table. Neither has partitions of its own.
	Query    string    `json:"query,omitempty"`
	External *External `json:"external,omitempty"`
	// Partitions holds the files by their k=v path, which is empty if the table has no partition columns.
	Partitions map[string][]File `json:"partitions"`
}

// Column is a column of a table.
type Column struct {
	Name    string `json:"name"`
	Type    string `json:"type"`
	Comment string `json:"comment,omitempty"`
}

// File is a file of a partition or a resource.
type File struct {
	Name     string `json:"name"`
	Size     int64  `json:"size"`
	Rows     int64  `json:"rows,omitempty"`
	Checksum uint64 `json:"xxh3,string"`
	Bucket   int    `json:"bucket,omitempty"`
	// Lacks is how many columns were added after it was written.
	Lacks int `json:"lacks,omitempty"`
	// First and Last bound a range's clustering columns, in the key format of package codec.
	First []byte `json:"first,omitempty"`
	Last  []byte `json:"last,omitempty"`
}

// Clustering says how a table's rows are spread over buckets and sorted.
type Clustering struct {
	By      []string     `json:"by"`
	Sort    []SortColumn `json:"sort,omitempty"`
	Buckets int          `json:"buckets,omitempty"`
	Ranged  bool         `json:"ranged,omitempty"`
}

// SortColumn is a column with a direction.
type SortColumn struct {
	Name       string `json:"name"`
	Descending bool   `json:"descending,omitempty"`
}

// External says where the files of an external table are.
type External struct {
	Location  string `json:"location"`
	Format    string `json:"format"`
	Separator string `json:"separator,omitempty"`
	Header    bool   `json:"header,omitempty"`
}

// IsVirtual reports whether the table is a view or external.
func (t *Table) IsVirtual() bool { return t.Query != "" || t.External != nil }

const maxColumnName = 128

var (
	tableName  = regexp.MustCompile(`^[a-z][a-z0-9_]{0,127}$`)
	columnName = regexp.MustCompile(`^[\pL_][\pL\pN_]*$`) // A count here would cost every program 3 ms at its start.
)

// TableName returns the stored form of a name.
func TableName(name string) (string, error) {
	if lower := strings.ToLower(name); tableName.MatchString(lower) {
		return lower, nil
	}
	return "", fmt.Errorf("%q cannot name a table: a name is a letter and up to 127 more letters, digits and underscores", name)
}

// SchemaOf returns the schema of records with these columns.
func SchemaOf(columns []Column) (*schema.Columns, error) {
	return schema.Parse(strings.Join(lo.Map(columns, func(c Column, _ int) string { return schema.Declare(c.Name, c.Type) }), ","))
}

// Parsed returns the type of a column that has been validated.
func (c Column) Parsed() *schema.Type { return lo.Must(schema.ParseType(c.Type)) }

// AddColumns appends columns, which are NULL in the rows that are there.
func (t *Table) AddColumns(columns []Column) error {
	if t.IsVirtual() {
		return fmt.Errorf("%s is a view or an external table: create it anew", t.Name)
	}
	t.Columns = append(t.Columns, columns...)
	for _, files := range t.Partitions {
		for i := range files {
			files[i].Lacks += len(columns)
		}
	}
	return t.validate()
}

// FileColumns returns the columns as a reader matches them with a file's.
func (t *Table) FileColumns() []dataset.TableColumn {
	return lo.Map(t.Columns, func(c Column, _ int) dataset.TableColumn {
		return dataset.TableColumn{Name: c.Name, FileNames: []string{c.Name}}
	})
}

// AllColumns returns the columns and then the partition columns.
func (t *Table) AllColumns() []Column { return slices.Concat(t.Columns, t.PartitionColumns) }

func (t *Table) validate() error {
	for _, c := range t.AllColumns() {
		if !columnName.MatchString(c.Name) || utf8.RuneCountInString(c.Name) > maxColumnName {
			return fmt.Errorf("%q cannot name a column: a name is up to 128 letters, digits and underscores, and starts with no digit",
				c.Name)
		}
	}
	if len(t.Columns) == 0 {
		return errors.New("there are no columns")
	}
	if len(t.PartitionColumns) > MaxPartitionLevels {
		return fmt.Errorf("%d partition columns are more than the limit of %d", len(t.PartitionColumns), MaxPartitionLevels)
	}
	if _, err := SchemaOf(t.AllColumns()); err != nil {
		return err
	}
	e := t.External
	switch {
	case slices.ContainsFunc(t.PartitionColumns, func(c Column) bool { return !c.Parsed().IsScalar() }):
		return errors.New("a partition column cannot be an array, a map or a struct")
	case t.IsVirtual() && (t.Clustering != nil || t.Compression != ""), t.Query != "" && (e != nil || len(t.PartitionColumns) > 0):
		return errors.New("a view or an external table has no clustering or compression, and a view no partitions or location")
	case e != nil && (e.Location == "" || !slices.Contains([]string{"csv", "json", "parquet"}, e.Format)):
		return errors.New("an external table needs a location, and the format csv, json or parquet")
	case e != nil && e.Format != "csv" && (e.Header || e.Separator != ""):
		return errors.New("only csv has a header or a separator")
	}
	return errors.Join(parquet.CheckCompression(t.Compression), t.Clustering.validate(t.Columns))
}

// MaxBuckets is the most buckets that a table may have.
const MaxBuckets = 10_000

func (c *Clustering) validate(columns []Column) error {
	if c == nil {
		return nil
	}
	for _, names := range [][]string{c.By, lo.Map(c.Sort, func(s SortColumn, _ int) string { return s.Name })} {
		for i, name := range names {
			if slices.Contains(names[:i], name) ||
				!slices.ContainsFunc(columns, func(c Column) bool { return c.Name == name && c.Parsed().IsScalar() }) {
				return fmt.Errorf("the clustering names %q twice, or it is no column of plain values", name)
			}
		}
	}
	switch {
	case len(c.By) == 0:
		return errors.New("the clustering names no column")
	case c.Buckets < 0 || c.Buckets == 0 && !c.Ranged || c.Buckets > MaxBuckets:
		return fmt.Errorf("%d buckets are not between 1 and %d", c.Buckets, MaxBuckets)
	case c.Ranged && !c.IsInKeyOrder():
		return errors.New("a range-clustered table is sorted first by its clustering columns, ascending")
	}
	return nil
}

// IsInKeyOrder reports whether a bucket's rows ascend by the clustering columns.
func (c *Clustering) IsInKeyOrder() bool {
	for i := range min(len(c.By), len(c.Sort)) {
		if c.Sort[i] != (SortColumn{Name: c.By[i]}) {
			return false
		}
	}
	return true
}

// Paths returns the partitions' paths in order.
func (t *Table) Paths() []string { return slices.Sorted(maps.Keys(t.Partitions)) }

// Spec is a value for some of a table's partition columns, by their stored names.
type Spec map[string]string

// Spec checks the columns that a user named.
func (t *Table) Spec(values map[string]string) (Spec, error) {
	spec := Spec{}
	columns := t.PartitionColumns
	if t.IsVirtual() {
		columns = t.AllColumns()
	}
	names := lo.Map(columns, func(c Column, _ int) string { return c.Name })
	for _, given := range slices.Sorted(maps.Keys(values)) {
		name := strings.ToLower(given)
		if _, again := spec[name]; again {
			return nil, fmt.Errorf("the partition column %q is named twice", name)
		} else if !slices.Contains(names, name) {
			return nil, fmt.Errorf("table %s has no partition column %q; it has %q", t.Name, given, names)
		}
		spec[name] = values[given]
	}
	return spec, nil
}

// SpecOf returns the values in a partition's path.
func SpecOf(path string) Spec {
	return lo.Associate(dataset.PartitionOf(path), func(v task.PartitionValue) (string, string) { return v.Column, v.Value })
}

// Path is the reverse of SpecOf, with the columns in alphabetical order.
func (s Spec) Path() string {
	return path.Join(lo.Map(slices.Sorted(maps.Keys(s)), func(name string, _ int) string {
		return dataset.HiveName(task.PartitionValue{Column: name, Value: s[name]})
	})...)
}

// Covers reports whether a partition has all of the spec's values.
func (s Spec) Covers(partition Spec) bool {
	for name, value := range s {
		if partition[name] != value {
			return false
		}
	}
	return true
}

// PathOf returns the path of the one partition that values name.
func (t *Table) PathOf(values map[string]string) (string, error) {
	spec, err := t.Spec(values)
	if err != nil {
		return "", err
	}
	var folders []string
	for _, c := range t.PartitionColumns {
		value, ok := spec[c.Name]
		if !ok {
			return "", fmt.Errorf("table %s is partitioned, and %q has no value", t.Name, c.Name)
		}
		folder := dataset.HiveName(task.PartitionValue{Column: c.Name, Value: value})
		if len(folder) > dataset.MaxNameLength {
			return "", fmt.Errorf("the value of %q makes a folder's name of %d bytes, and the limit is %d",
				c.Name, len(folder), dataset.MaxNameLength)
		}
		cell := lo.Must(schema.NewShape(reflect.TypeFor[schema.Row](), lo.Must(SchemaOf([]Column{c})), "")).Fields[0].Type
		if _, err := new(text.Style).ParseCell(value, cell); err != nil {
			return "", text.InColumn(c.Name, err)
		}
		folders = append(folders, folder)
	}
	return path.Join(folders...), nil
}

// files returns the path of each file, relative to the warehouse. A nil table has none.
func (t *Table) files() (paths []string) {
	for partition, files := range lo.FromPtr(t).Partitions {
		for _, f := range files {
			paths = append(paths, path.Join(t.Name, partition, f.Name))
		}
	}
	return paths
}
