package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	spec "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/convert"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/parquet"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/pipeline"
)

// Read reads a table at its current snapshot. A record has all its columns, and a struct names those that are read.
// They are found in each file by their IDs, so renamed and added ones work. A snapshot with delete files is refused.
func Read[T any](c catalog.Catalog, name string, options ...Option) pipeline.Source[T] {
	s, fault := configure(c, name, false, options)
	source := &task.Source{Name: "read table " + name, Row: reflect.TypeFor[T](), Fault: fault, Versioned: true, Parameters: fmt.Sprint(s.calls)}
	if schema.IsRow(source.Row) {
		source.Describe = func(job *task.Job) (*schema.Columns, error) {
			v, err := s.view(job.Context)
			if err != nil {
				return nil, err
			}
			return columnsOf(v.schema.Fields())
		}
	} else if _, err := schema.NewShape(source.Row, nil, "value"); err != nil {
		source.Fault = errors.Join(fault, err)
	}
	source.Open = func(job *task.Job) ([]task.Split, error) {
		v, err := s.target(job, source.Row)
		if err != nil {
			return nil, err
		}
		return s.open(job, v)
	}
	source.Restore = func(job *task.Job, decode func(any) error) (task.Split, error) {
		v, err := s.target(job, source.Row)
		if err != nil {
			return task.Split{}, err
		}
		return dataset.Restorer(parquet.Reader{}, v.target)(job, decode)
	}
	return pipeline.Source[T](opaque.Wrap(source))
}

// view is a table at one snapshot, which is nil if it has never had rows.
type view struct {
	*table.Table
	snapshot *table.Snapshot
	schema   *spec.Schema
	target   *dataset.Target
	// isPast is set if the user chose the snapshot.
	isPast bool
}

func (s *settings) view(ctx context.Context) (*view, error) {
	t, err := s.load(ctx)
	if err != nil {
		return nil, err
	}
	v := &view{Table: t, snapshot: t.CurrentSnapshot(), schema: t.Schema(), isPast: s.snapshot != nil}
	if s.snapshot != nil {
		if v.snapshot, err = s.snapshot(t); err == nil && v.snapshot.SchemaID != nil {
			v.schema = cmp.Or(t.Schemas()[*v.snapshot.SchemaID], v.schema)
		}
	}
	return v, err
}

func (s *settings) target(job *task.Job, row reflect.Type) (*view, error) {
	v, err := s.view(job.Context)
	if err != nil {
		return nil, err
	}
	if err := useCatalogsStore(job, v.Table); err != nil {
		return nil, err
	}
	fields, columns := v.schema.Fields(), lo.Ternary(schema.IsRow(row), job.Schema, nil)
	if schema.IsRow(row) && columns == nil { // A lookup's source is no stage of the plan.
		if columns, err = columnsOf(fields); err != nil {
			return nil, err
		}
	}
	shape, err := schema.NewShape(row, columns, lo.Ternary(len(fields) == 1, fields[0].Name, "value"))
	if err != nil {
		return nil, err
	}
	wanted, err := readable(shape.Fields, fields)
	if err != nil {
		return nil, fmt.Errorf("the Iceberg table %s: %w", s.name, err)
	}
	v.target = &dataset.Target{Shape: shape, Table: tableColumns(wanted, v.NameMapping())}
	for _, bind := range s.conditions {
		c, err := bind(shape)
		if err == nil && !c.InRow {
			err = fmt.Errorf("the rows have no column %q", c.Name)
		}
		if v.target.Filter = append(v.target.Filter, c); err != nil {
			return nil, fmt.Errorf("the option Where: %w", err)
		}
	}
	return v, nil
}

// readable returns the table's columns that some fields stand for.
func readable(given []schema.Field, fields []spec.NestedField) ([]spec.NestedField, error) {
	given = lo.Reject(given, func(f schema.Field, _ int) bool {
		return f.Optional && lo.T2(text.NewFinder(namesOf(fields)).Find(f)) == lo.T2[int, error](-1, nil)
	})
	places, err := convert.Places(given, namesOf(fields))
	if err != nil || len(places) == 0 {
		return nil, cmp.Or(err, errors.New("the rows have none of its columns"))
	}
	wanted := lo.Map(places, func(place, _ int) spec.NestedField { return fields[place] })
	columns, err := columnsOf(wanted)
	for i := 0; i < len(given) && err == nil; i++ {
		_, err = convert.Value(given[i].Type, columns.Cells[i])
		err = text.InColumn(wanted[i].Name, err)
	}
	return wanted, err
}

// files returns those of a snapshot that may pass a filter, the oldest first.
func files(ctx context.Context, t *table.Table, snapshot *table.Snapshot, options ...table.ScanOption) ([]table.FileScanTask, error) {
	if snapshot == nil {
		return nil, nil
	} else if current := t.CurrentSnapshot(); current == nil || snapshot.SnapshotID != current.SnapshotID {
		options = append(options, table.WithSnapshotID(snapshot.SnapshotID))
	}
	scan := t.Scan(options...)
	tasks, err := scan.PlanFiles(ctx)
	slices.SortStableFunc(tasks, func(a, b table.FileScanTask) int {
		return cmp.Or(cmp.Compare(lo.FromPtr(a.DataSequenceNumber), lo.FromPtr(b.DataSequenceNumber)), cmp.Compare(a.File.FilePath(), b.File.FilePath()))
	})
	return lo.UniqBy(tasks, func(t table.FileScanTask) string { return t.File.FilePath() }), errors.Join(err, scan.Close())
}

func deletesOf(t table.FileScanTask) int {
	return len(t.DeleteFiles) + len(t.EqualityDeleteFiles) + len(t.DeletionVectorFiles)
}

func (s *settings) open(job *task.Job, v *view) ([]task.Split, error) {
	all, id := readsOf(job), v.Metadata().TableUUID()
	all[id] = append(all[id], v)
	scan := []table.ScanOption{table.WithRowFilter(v.filter(func(spec.NestedField) bool { return true }))}
	if v.isPast {
		scan = append(scan, table.WithSnapshotID(v.snapshot.SnapshotID))
	}
	tasks, err := files(job.Context, v.Table, v.snapshot, scan...)
	if err != nil {
		return nil, fmt.Errorf("the Iceberg table %s: %w", s.name, err)
	}
	inputs := make([]dataset.File, len(tasks))
	for i, t := range tasks {
		if deletesOf(t) > 0 {
			return nil, fmt.Errorf("the Iceberg table %s has delete files, which are not supported: rewrite its data files first", s.name)
		} else if t.File.FileFormat() != spec.ParquetFile {
			return nil, fmt.Errorf("the Iceberg table %s has %s files, and only Parquet is supported", s.name, t.File.FileFormat())
		}
		path, err := pathOf(t.File.FilePath())
		if err != nil {
			return nil, err
		}
		inputs[i] = dataset.File{Path: path, Size: t.File.FileSizeBytes(), Version: fmt.Sprint("schema ", v.schema.ID), Input: task.Input{Name: s.name}}
		inputs[i].Implied = v.identityValues(t.File)
	}
	if v.snapshot != nil && v.snapshot.Summary != nil && v.target.Filter != nil {
		if all := v.snapshot.Summary.Properties.GetInt("total-data-files", -1); all >= 0 {
			job.Note(fmt.Sprintf("pruned by manifests: %d of %d files", all-len(inputs), all))
		}
	}
	return dataset.Splits(job, inputs, parquet.Reader{}, v.target)
}

// identityValues returns the columns that a file's partition gives. A file that was taken over from Hive has them nowhere else.
func (v *view) identityValues(file spec.DataFile) (values []dataset.ColumnValue) {
	partition := file.Partition()
	for _, f := range v.Metadata().PartitionSpecByID(int(file.SpecID())).Fields() {
		_, isIdentity := f.Transform.(spec.IdentityTransform)
		if t, known := v.schema.FindTypeByID(f.SourceID()); known && isIdentity && partition[f.FieldID] != nil {
			values = append(values, dataset.ColumnValue{ID: f.SourceID(), Text: textOf(t, partition[f.FieldID])})
		}
	}
	return values
}

func (v *view) isPartitionSource(column spec.NestedField) bool {
	layout := v.Spec()
	return len(layout.FieldsBySourceID(column.ID)) > 0
}

// wasPromoted reports whether older manifests may have a column's bounds in a narrower type, which the library cannot compare.
func (v *view) wasPromoted(column spec.NestedField) bool {
	return slices.ContainsFunc(v.Metadata().Schemas(), func(s *spec.Schema) bool {
		t, known := s.FindTypeByID(column.ID)
		return known && !t.Equals(column.Type)
	})
}

// filter returns an expression that holds for at least the rows that pass the target's conditions on some columns.
func (v *view) filter(uses func(spec.NestedField) bool) spec.BooleanExpression {
	var all spec.BooleanExpression = spec.AlwaysTrue{}
	for _, c := range v.target.Filter {
		i, err := text.NewFinder(namesOf(v.schema.Fields())).Find(c.Field)
		if err != nil || i < 0 || !uses(v.schema.Field(i)) || v.wasPromoted(v.schema.Field(i)) {
			continue
		}
		holds := predicate(v.schema.Field(i), c)
		if c.Optional && !c.Type.AllowsNull() { // NULL is read as zero, which may pass.
			holds = spec.NewOr(holds, spec.IsNull(spec.Reference(v.schema.Field(i).Name)))
		}
		all = spec.NewAnd(all, holds)
	}
	return all
}

func predicate(column spec.NestedField, c *dataset.Condition) spec.BooleanExpression {
	name := spec.Reference(column.Name)
	switch {
	case c.WantsNull():
		return spec.IsNull(name)
	case c.Operator == "!=" || len(c.Values()) == 0:
		return spec.NotNull(name)
	}
	cell := lo.Must(columnsOf([]spec.NestedField{column})).Cells[0] // It is readable.
	store := lo.Must(convert.Value(c.Type.NonNull(), cell))
	var either spec.BooleanExpression = spec.AlwaysFalse{}
	for _, value := range c.Values() {
		stored := schema.RefOf(new(schema.Cell))
		// NaN is the greatest float here, and no bound there. Text has another order than what it stands for.
		if cell.Elem.Kind == schema.Float || convert.IsSpelled(c.Type.NonNull()) && c.Operator != "=" || store(stored, value, new(schema.Arena)) != nil {
			return spec.AlwaysTrue{}
		}
		literal, err := literalOf(column.Type, cell, stored)
		if err != nil {
			return spec.AlwaysTrue{}
		}
		operation := map[string]spec.Operation{"=": spec.OpEQ, "<": spec.OpLT, "<=": spec.OpLTEQ, ">": spec.OpGT, ">=": spec.OpGTEQ}[c.Operator]
		either = spec.NewOr(either, spec.LiteralPredicate(operation, name, literal))
	}
	return either
}
