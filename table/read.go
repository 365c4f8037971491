package table

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/convert"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/parquet"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/internal/warehouse"
	"github.com/mr2/mr2/pipeline"
)

// Read reads a table. A record has its columns, without the partition columns. A
// struct's fields name the columns that are read, as a header of package files does;
// one that may be NULL must be a pointer. Any other T takes the one column.
// [stage.Input.Partition] tells a mapper which partition it is reading.
func Read[T any](w *Warehouse, name string, options ...Option) pipeline.Source[T] {
	source := &task.Source{Name: "read table " + name, Row: reflect.TypeFor[T]()}
	r := &reader{}
	if r.handle, source.Fault = w.newHandle(name, forRead, options); source.Fault == nil {
		r.shape, source.Fault = r.shapeOf(source.Row)
	}
	switch {
	case source.Fault != nil:
	case !r.table.IsVirtual():
		source.Schema = r.shape.Schema
		source.Catalog = r.catalog
		source.Open = r.open
		source.Restore = dataset.Restorer(parquet.Reader{}, r.target())
		source.Detail = r
		source.Versioned, source.OnlyNew, source.Parameters = true, r.onlyNew, r.parameters()
	case r.onlyNew:
		source.Fault = errors.New("a view or an external table cannot tell what is new")
	case len(r.where) > 0:
		source.Fault = errors.New("a view or an external table has no partitions for Where to choose from: use In")
	default:
		source.Schema, source.Catalog, source.Open = r.shape.Schema, r.catalog, r.query
	}
	return pipeline.Source[T](opaque.Wrap(source))
}

type reader struct {
	*handle
	// shape's fields have the names of the table's columns.
	shape *schema.Shape
}

func (h *handle) shapeOf(row reflect.Type) (*schema.Shape, error) {
	available, chosen := h.table.AllColumns(), h.table.Columns
	if len(h.columns) > 0 {
		chosen = nil
		for _, name := range h.columns {
			c, ok := lo.Find(available, func(c warehouse.Column) bool { return strings.EqualFold(c.Name, name) })
			chosen = append(chosen, c)
			if !ok {
				return nil, fmt.Errorf("table %s has no column %q; it has %q", h.table.Name, name, namesOf(available))
			}
		}
		available = chosen
	}
	columns, err := warehouse.SchemaOf(chosen)
	if err != nil {
		return nil, err
	}
	shape, err := schema.NewShape(row, columns, chosen[0].Name)
	switch {
	case err != nil:
		return nil, err
	case shape.IsScalar && len(chosen) > 1:
		return nil, fmt.Errorf("%s holds one column, and table %s has %q: choose one with Columns", row, h.table.Name, namesOf(chosen))
	case len(shape.Leaves) == 0:
		return nil, errors.New("the rows have no columns")
	}
	shape = shape.Select(slices.Clone(fieldsFor(available)(shape)))
	for i, f := range shape.Leaves {
		found, err := text.NewFinder(namesOf(available)).Find(f)
		if err != nil {
			return nil, err
		} else if found < 0 {
			return nil, fmt.Errorf("the field %s is not among the columns %q of table %s", f.Name, namesOf(available), h.table.Name)
		}
		c := available[found]
		isText := f.Type.NonNull().Kind == schema.String && slices.Contains(h.table.PartitionColumns, c)
		shape.Leaves[i].Name = c.Name
		if !isText && !isReadable(f.Type, c) {
			return nil, fmt.Errorf("column %q of table %s is %s, and cannot be read as %s", c.Name, h.table.Name, c.Type, f.Type)
		}
	}
	if name, repeated := schema.RepeatedName(shape.Leaves); repeated {
		return nil, fmt.Errorf("two fields stand for the column %q", name)
	}
	return shape, nil
}

func isReadable(t *schema.Type, c warehouse.Column) bool {
	_, err := convert.Value(t, c.Parsed())
	return err == nil
}

func namesOf(columns []warehouse.Column) []string {
	return lo.Map(columns, func(c warehouse.Column, _ int) string { return c.Name })
}

func (h *handle) covers(partition warehouse.Spec) bool {
	return (len(h.specs) == 0 || slices.ContainsFunc(h.specs, func(s warehouse.Spec) bool { return s.Covers(partition) })) &&
		lo.EveryBy(h.where, func(keep func(Partition) bool) bool { return keep(Partition(maps.Clone(partition))) })
}

// eachFile visits the chosen partitions' files in the job's snapshot.
func (h *handle) eachFile(job *task.Job, visit func(dataset.File, warehouse.File)) error {
	t, err := h.warehouse.Session(job).Reading(h.table, h.covers, h.onlyNew)
	if err != nil {
		return err
	}
	all, unread, columns := 0, 0, cmp.Or(strings.Join(h.columns, ","), strings.Join(namesOf(t.Columns), ","))
	unmatched := lo.Filter(h.specs, func(s warehouse.Spec, _ int) bool { return len(s) > 0 })
	for _, path := range t.Paths() {
		partition := warehouse.SpecOf(path)
		unmatched = slices.DeleteFunc(unmatched, func(s warehouse.Spec) bool { return s.Covers(partition) })
		if !h.covers(partition) {
			continue
		}
		files := t.Partitions[path]
		all += len(files)
		if h.onlyNew {
			if files, err = h.unread(job, t, path); err != nil {
				return err
			}
		}
		for _, f := range files {
			file := h.warehouse.Input(t, path, f)
			file.Input.Columns = columns
			visit(file, f)
		}
		unread += len(files)
	}
	if h.onlyNew {
		job.Note(fmt.Sprintf("read before: %d of %d files", all-unread, all))
	} else if len(unmatched) > 0 {
		return fmt.Errorf("partition %s/%s %w", t.Name, Partition(unmatched[0]), ErrNotFound)
	}
	return nil
}

func (r *reader) target() *dataset.Target {
	return &dataset.Target{Shape: r.shape, Table: r.table.FileColumns(), FromFolders: len(r.table.PartitionColumns) > 0}
}

func (r *reader) open(job *task.Job) ([]task.Split, error) {
	var inputs []dataset.File
	if err := r.eachFile(job, func(input dataset.File, _ warehouse.File) { inputs = append(inputs, input) }); err != nil {
		return nil, err
	}
	return dataset.Splits(job, inputs, parquet.Reader{}, r.target())
}

// ScanWith implements warehouse.Scannable.
func (r *reader) ScanWith(db warehouse.Database, files storage.FS, split task.Split, explain bool) task.Split {
	if groups, ok := split.Descriptor.(parquet.RowGroups); ok && !storage.IsObject(r.warehouse.Dir) && r.suitsDatabase(groups) {
		split.Read = warehouse.Scan(db, files, groups, r.target(), explain)
	}
	return split
}

// suitsDatabase reports whether DuckDB would give each of a file's values as it is. It takes a column named file_row_number for its own.
func (r *reader) suitsDatabase(groups parquet.RowGroups) bool {
	return !slices.ContainsFunc(groups.Root.Children, func(c *parquet.Column) bool { return c.IsAbsent || c.Name == "file_row_number" }) &&
		lo.EveryBy(r.table.Columns, func(c warehouse.Column) bool {
			return slices.Contains([]string{"bigint", "string", "double", "boolean", "datetime", "decimal"}, c.Type)
		})
}

func (r *reader) query(job *task.Job) ([]task.Split, error) {
	if _, err := r.warehouse.Session(job).Reading(r.table, func(warehouse.Spec) bool { return true }, false); err != nil {
		return nil, err
	}
	query, args := r.table.Select(r.shape, r.specs)
	return r.warehouse.Session(job).Query(query, args, r.shape)
}
