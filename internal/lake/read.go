package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	spec "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/convert"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/parquet"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// Source reads the table as rows of a type. fault is that of its options.
func (s *Settings) Source(row reflect.Type, fault error) *task.Source {
	source := &task.Source{Name: "read table " + s.Name, Row: row, Fault: fault, Versioned: true, Parameters: fmt.Sprint(s.Calls)}
	source.OnlyNew = s.OnlyNew
	if schema.IsRow(source.Row) {
		source.Describe = func(job *task.Job) (*schema.Columns, error) {
			v, err := s.view(job.Context, nil)
			if err != nil {
				return nil, err
			}
			return columnsOf(v.schema.Fields())
		}
	} else if _, err := schema.NewShape(source.Row, nil, "value"); err != nil {
		source.Fault = errors.Join(fault, err)
	}
	source.Open = func(job *task.Job) ([]task.Split, error) {
		v, err := s.target(job, source.Row, readsOf(job))
		if err != nil {
			return nil, err
		}
		splits, err := s.open(job, v)
		if err != nil {
			return nil, fmt.Errorf("the Iceberg table %s: %w", s.Name, err)
		}
		return splits, nil
	}
	source.Restore = func(job *task.Job, decode func(any) error) (task.Split, error) {
		v, err := s.target(job, source.Row, nil)
		if err != nil {
			return task.Split{}, err
		}
		restore := dataset.Restorer(parquet.Reader{}, v.target)
		var p pieceWithDeletes
		if decode(&p) != nil || p.Deletes.isEmpty() { // No other descriptor has its fields.
			return restore(job, decode)
		}
		split, err := restore(job, func(descriptor any) error {
			piece, ok := descriptor.(*parquet.RowGroups)
			if !ok {
				return errors.New("the split is a piece of one file")
			}
			*piece = p.Piece
			return nil
		})
		return p.apply(split), err
	}
	return source
}

// view is a table at one snapshot, which is nil if it has never had rows.
type view struct {
	*table.Table
	snapshot *table.Snapshot
	schema   *spec.Schema
	target   *dataset.Target
	// isPast is set if the user chose the snapshot.
	isPast bool
	// isPartial is set if only what is new is read.
	isPartial bool
}

// view takes the table as an earlier source of the job found it. So all see one snapshot, and OnlyNew's one mark is true of each.
func (s *Settings) view(ctx context.Context, earlier reads) (*view, error) {
	t, err := s.load(ctx)
	if err != nil {
		return nil, err
	}
	if first, ok := lo.First(earlier[t.Metadata().TableUUID()]); ok {
		t = first.Table
	}
	v := &view{Table: t, snapshot: t.CurrentSnapshot(), schema: t.Schema(), isPast: s.Snapshot != nil}
	if s.Snapshot != nil {
		if v.snapshot, err = s.Snapshot(t); err == nil && v.snapshot.SchemaID != nil {
			v.schema = cmp.Or(t.Schemas()[*v.snapshot.SchemaID], v.schema)
		}
	}
	return v, err
}

func (s *Settings) target(job *task.Job, row reflect.Type, earlier reads) (*view, error) {
	v, err := s.view(job.Context, earlier)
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
		return nil, fmt.Errorf("the Iceberg table %s: %w", s.Name, err)
	}
	v.target = &dataset.Target{Shape: shape, Table: tableColumns(wanted, v.NameMapping())}
	return v, s.bindConditions(v.target)
}

func (s *Settings) bindConditions(target *dataset.Target) error {
	for _, bind := range s.Conditions {
		c, err := bind(target.Shape)
		if err != nil {
			return fmt.Errorf("the option Where: %w", err)
		}
		if !c.InRow {
			return fmt.Errorf("the option Where: the rows have no column %q", c.Name)
		}
		target.Filter = append(target.Filter, c)
	}
	return nil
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
	scan := forScans(t).Scan(options...)
	tasks, err := scan.PlanFiles(ctx)
	return oldestFirst(tasks), errors.Join(err, scan.Close())
}

// oldestFirst also makes one task of those that the library has cut a file into.
func oldestFirst(tasks []table.FileScanTask) []table.FileScanTask {
	slices.SortStableFunc(tasks, func(a, b table.FileScanTask) int {
		return cmp.Or(cmp.Compare(lo.FromPtr(a.DataSequenceNumber), lo.FromPtr(b.DataSequenceNumber)),
			cmp.Compare(a.File.FilePath(), b.File.FilePath()))
	})
	return lo.UniqBy(tasks, func(t table.FileScanTask) string { return t.File.FilePath() })
}

func (v *view) dataFiles(tasks []table.FileScanTask) ([]dataFile, error) {
	all := make([]dataFile, len(tasks))
	for i, t := range tasks {
		input, err := inputOf(t.File)
		if err != nil {
			return nil, err
		}
		input.Version, input.Implied = fmt.Sprint("schema ", v.schema.ID), v.identityValues(t.File)
		deletes, err := v.deletesFor(t)
		if err != nil {
			return nil, err
		}
		all[i] = dataFile{t, input, deletes}
	}
	return all, nil
}

func (s *Settings) filesToRead(job *task.Job, v *view) ([]table.FileScanTask, error) {
	filter := table.WithRowFilter(v.filter(anyColumn))
	switch {
	case s.OnlyNew:
		return s.newFiles(job, v, filter)
	case v.isPast:
		return files(job.Context, v.Table, v.snapshot, filter, table.WithSnapshotID(v.snapshot.SnapshotID))
	}
	return files(job.Context, v.Table, v.snapshot, filter)
}

func (s *Settings) open(job *task.Job, v *view) ([]task.Split, error) {
	all, id := readsOf(job), v.Metadata().TableUUID()
	all[id] = append(all[id], v)
	tasks, err := s.filesToRead(job, v)
	if err != nil {
		return nil, err
	}
	chosen, err := v.dataFiles(tasks)
	if err != nil {
		return nil, err
	}
	inputs, deletesByPath := make([]dataset.File, len(chosen)), map[string]deletes{}
	for i, f := range chosen {
		inputs[i] = f.input
		inputs[i].Input = task.Input{Name: s.Name}
		if !f.deletes.isEmpty() {
			inputs[i].IsAlone = true
			deletesByPath[f.input.Path] = f.deletes
		}
	}
	if v.snapshot != nil && v.snapshot.Summary != nil && v.target.Filter != nil && !v.isPartial {
		if all := v.snapshot.Summary.Properties.GetInt("total-data-files", -1); all >= 0 {
			job.Note(fmt.Sprintf("pruned by manifests: %d of %d files", all-len(inputs), all))
		}
	}
	splits, err := dataset.Splits(job, inputs, parquet.Reader{}, v.target)
	for i, split := range splits {
		if piece, ok := split.Descriptor.(parquet.RowGroups); ok && lo.HasKey(deletesByPath, piece.File.Path) {
			splits[i] = pieceWithDeletes{piece, deletesByPath[piece.File.Path]}.apply(split)
		}
	}
	return splits, err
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
		holds := v.predicate(v.schema.Field(i), c)
		if c.Optional && !c.Type.AllowsNull() { // NULL is read as zero, which may pass.
			holds = spec.NewOr(holds, spec.IsNull(spec.Reference(v.schema.Field(i).Name)))
		}
		all = spec.NewAnd(all, holds)
	}
	return all
}

// comparison holds for all rows if the library would prune by a partition's value that has wrapped around.
func (v *view) comparison(column spec.NestedField, operation spec.Operation, with spec.Literal) spec.BooleanExpression {
	for _, layout := range v.Metadata().PartitionSpecs() {
		for _, f := range layout.FieldsBySourceID(column.ID) {
			if truncationWraps(f.Transform, with) {
				return spec.AlwaysTrue{}
			}
		}
	}
	return spec.LiteralPredicate(operation, spec.Reference(column.Name), with)
}

func (v *view) predicate(column spec.NestedField, c *dataset.Condition) spec.BooleanExpression {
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
		if cell.Elem.Kind == schema.Float || convert.IsStoredAsText(c.Type.NonNull()) && c.Operator != "=" ||
			store(stored, value, new(schema.Arena)) != nil {
			return spec.AlwaysTrue{}
		}
		literal, err := literalOf(column.Type, cell, stored)
		if err != nil {
			return spec.AlwaysTrue{}
		}
		operation := map[string]spec.Operation{
			"=":  spec.OpEQ,
			"<":  spec.OpLT,
			"<=": spec.OpLTEQ,
			">":  spec.OpGT,
			">=": spec.OpGTEQ,
		}[c.Operator]
		either = spec.NewOr(either, v.comparison(column, operation, literal))
	}
	return either
}
