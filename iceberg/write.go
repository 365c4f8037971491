package iceberg

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	spec "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"
	"github.com/samber/lo"
	"github.com/zeebo/xxh3"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/commit"
	"github.com/mr2/mr2/internal/convert"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/parquet"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/ledger"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/pipeline"
)

// Write appends to a table, in one snapshot that also has the job's idempotency key. Its columns that the rows lack
// are NULL. A commit that conflicts is tried again, and one whose answer was lost is looked up first. A job that would
// replace what it read, after another changed that, fails with job.ErrConflict.
func Write(c catalog.Catalog, name string, options ...Option) pipeline.Sink {
	s, fault := configure(c, name, true, options)
	sink := &task.Sink{Name: "write table " + name, Fault: fault, Shared: true, CommitsItself: true, Overwrites: fault == nil && s.mode != appending}
	sink.Ledger = func(*task.Job) (ledger.Book, error) { return book{settings: s}, nil }
	sink.Bind = func(pairs task.Pairs) (task.Binding, error) {
		key, value, err := pairs.Shapes()
		if err != nil {
			return task.Binding{}, err
		}
		given := dataset.Columns(key, value, convert.Whole)
		// The table is not known yet, so the need is that of the rows as they are, in partitions.
		format, err := parquet.NewFormat(parquet.Options{Compression: "zstd"}, lo.UniqBy(given, func(c dataset.Column) string { return strings.ToLower(c.Name) }))
		return task.Binding{Need: format.Need.Plus(pool.Need{Files: 1, Shares: 1}), Open: func(job *task.Job) (task.Destination, error) {
			w := &writer{settings: s, job: job, id: fmt.Sprintf("%s-%08x", job.ID, uint32(xxh3.HashString(job.Opening))), files: map[int][]task.StagedFile{}}
			if err := w.prepareTable(given); err != nil {
				return nil, err
			} else if err := w.open(key, value, given); err != nil {
				return nil, fmt.Errorf("the Iceberg table %s: %w", name, err)
			}
			return w, nil
		}}, err
	}
	return pipeline.Sink(opaque.Wrap(sink))
}

// writer is a sink during one job. Its files move into the table's folder with the job's others, and count once a snapshot lists them.
type writer struct {
	convert.Destination
	*settings
	job *task.Job
	// id is in the names of its files, and in its snapshot.
	id     string
	table  *table.Table
	layout spec.PartitionSpec
	// read is set if the job reads the table too.
	read *view
	// location is the folder of the data files, and dir that as a path.
	location, dir string

	mu    sync.Mutex
	files map[int][]task.StagedFile
	// mayBeListed is set once a commit may have arrived.
	mayBeListed bool
	lastFailure error
}

func (w *writer) prepareTable(given []dataset.Column) (err error) {
	ctx, fields := w.job.Context, dataset.FieldsOf(given)
	if w.table, err = w.load(ctx); errors.Is(err, catalog.ErrNoSuchTable) && w.creates && !w.job.IsWorker {
		createErr := w.create(fields) // It fails if another job has come first.
		if w.table, err = w.load(ctx); err != nil && createErr != nil {
			return fmt.Errorf("creating the Iceberg table %s: %w", w.name, createErr)
		}
	} else if errors.Is(err, catalog.ErrNoSuchTable) {
		return fmt.Errorf("%w; the option Create makes it", err)
	}
	for failures := 0; err == nil && w.addsColumns && !w.job.IsWorker; failures++ {
		transaction := w.transaction(w.table)
		update := transaction.UpdateSchema(true, false)
		if !addMissing(update, nil, fields, w.table.Schema().Fields()) {
			break
		}
		addErr := update.Commit()
		if addErr == nil {
			_, addErr = transaction.Commit(ctx)
		}
		if w.table, err = w.load(ctx); addErr != nil && failures == maxFailures {
			return fmt.Errorf("adding columns to the Iceberg table %s: %w", w.name, addErr)
		}
	}
	return err
}

// addMissing adds the fields that a struct lacks, also inside its structs, and reports whether there were any.
func addMissing(update *table.UpdateSchema, path []string, given []schema.Field, fields []spec.NestedField) (added bool) {
	for _, f := range given {
		if i, err := text.NewFinder(namesOf(fields)).Find(f); err == nil && i < 0 {
			update.AddColumn(append(slices.Clip(path), cmp.Or(f.JSONName, f.Name)), new(typer).typeOf(f.Type), "", false, nil)
			added = true
		} else if inner, ok := lo.NthOrEmpty(fields, i).Type.(*spec.StructType); ok && err == nil {
			added = addMissing(update, append(slices.Clip(path), fields[i].Name), f.Type.NonNull().Fields, inner.FieldList) || added
		}
	}
	return added
}

var transformCall = regexp.MustCompile(`^\s*(?i:(year|month|day|hour)s?\(\s*(.+?)\s*\)|(bucket|truncate)\(\s*(\d+)\s*,\s*(.+?)\s*\))\s*$`)

func (w *writer) create(given []schema.Field) error {
	columns := spec.NewSchema(0, new(typer).fields(given)...)
	var partitions []spec.PartitionOption
	for _, call := range w.partitionBy {
		name, column, suffix := "identity", call, ""
		if match := transformCall.FindStringSubmatch(call); match != nil {
			name, column = strings.ToLower(match[1]+match[3]), match[2]+match[5]
			if suffix = "_" + name; match[4] != "" {
				name += "[" + match[4] + "]"
			}
		}
		transform, err := spec.ParseTransform(name)
		i, matchErr := text.FieldNamed(column, given)
		if err = cmp.Or(err, matchErr); err == nil && (i < 0 || !transform.CanTransform(columns.Field(i).Type)) {
			err = fmt.Errorf("it fits none of the columns %q", namesOf(columns.Fields()))
		}
		if err != nil {
			return fmt.Errorf("the partition %s: %w", call, err)
		}
		partitions = append(partitions, spec.AddPartitionFieldBySourceID(columns.Field(i).ID, columns.Field(i).Name+suffix, transform, columns, nil))
	}
	layout, err := spec.NewPartitionSpecOpts(partitions...)
	if err != nil {
		return err
	}
	ctx, namespace := w.job.Context, catalog.NamespaceFromIdent(w.identifier())
	if exists, _ := w.catalog.CheckNamespaceExists(ctx, namespace); !exists {
		_ = w.catalog.CreateNamespace(ctx, namespace, nil) // Making the table reports its lack.
	}
	created, err := w.catalog.CreateTable(ctx, w.identifier(), columns, catalog.WithPartitionSpec(&layout))
	if err != nil {
		return err
	}
	return w.makeDurable(created.MetadataLocation())
}

// written returns the table's columns that the rows have, in the table's order, and the rows' own for each.
func (w *writer) written(given []dataset.Column) (fields []spec.NestedField, from []dataset.Column, _ error) {
	all := w.table.Schema().Fields()
	places, err := convert.Match(given, namesOf(all))
	if err != nil {
		return nil, nil, fmt.Errorf("%w; the option AddColumns adds one", err)
	}
	for place, f := range all {
		if i := slices.Index(places, place); i >= 0 {
			fields, from = append(fields, f), append(from, given[i])
		} else if f.Required || f.WriteDefault != nil || f.InitialDefault != nil {
			return nil, nil, fmt.Errorf("the rows lack the column %q, which is required or has a default", f.Name)
		}
	}
	return fields, from, nil
}

func (w *writer) open(key, value *schema.Shape, given []dataset.Column) error {
	fields, from, err := w.written(given)
	if err != nil {
		return err
	}
	columns, err := columnsOf(fields)
	if err != nil {
		return err
	} else if w.Rows, err = convert.NewRows(key, value, from, columns, len(from)); err != nil {
		return err
	}
	layout, cells := w.Rows.Layout()
	compression := w.table.Properties().Get("write.parquet.compression-codec", "zstd")
	if layout.Format, err = parquet.NewFormat(parquet.Options{Compression: strings.Replace(compression, "uncompressed", "none", 1), Table: tableColumns(fields, nil)}, cells); err != nil {
		return err
	}
	w.layout, w.read = w.table.Spec(), task.Shared(w.job, reading(w.table.Metadata().TableUUID().String()), func() *view { return nil })
	for _, f := range w.layout.Fields() {
		level, err := w.levelOf(f, fields, cells)
		if layout.Levels = append(layout.Levels, level); err != nil {
			return err
		}
	}
	layout.Name = func(partition []task.PartitionValue, number int) (string, error) {
		return fmt.Sprintf("%s-%05d-%.12x.parquet", w.id, number, sha256.Sum256(fmt.Appendf(nil, "%#v", partition))), nil
	}
	w.location = strings.TrimRight(w.table.Properties().Get("write.data.path", strings.TrimRight(w.table.Location(), "/")+"/data"), "/")
	if w.dir, err = pathOf(w.location); err != nil {
		return err
	}
	output, err := w.job.Outputs.Add(w.job.Context, filepath.Clean(w.dir), commit.Beside{})
	w.Destination.Destination = &dataset.Destination{Layout: &layout, Output: output, Context: w.job.Context, Record: func(index int, files []task.StagedFile) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.files[index] = files
	}}
	return err
}

// Version implements task.Versioned, so that a checkpoint gives no files of another schema or layout.
func (w *writer) Version() string {
	return fmt.Sprint(w.table.Metadata().TableUUID(), w.table.Schema().ID, w.layout.ID())
}

// levelOf gives a partition's value as a manifest spells a bound.
func (w *writer) levelOf(f spec.PartitionField, fields []spec.NestedField, cells []dataset.Column) (dataset.Level, error) {
	i := slices.IndexFunc(fields, func(column spec.NestedField) bool { return column.ID == f.SourceID() })
	_, isVoid := f.Transform.(spec.VoidTransform)
	if _, isUnknown := f.Transform.(spec.UnknownTransform); isUnknown || i < 0 && !isVoid {
		return dataset.Level{}, fmt.Errorf("its partition %s needs a known transform of a column that the rows have, outside any struct", f.Name)
	}
	return dataset.Level{Name: fmt.Sprint(f.FieldID), Append: func(dst []byte, _, _ schema.Ref, bases *dataset.Bases) ([]byte, bool, error) {
		if isVoid || cells[i].Type.IsNull(cells[i].In(bases)) {
			return dst, false, nil
		}
		literal, err := literalOf(fields[i].Type, cells[i].Type, cells[i].In(bases))
		if err != nil {
			return dst, false, text.InColumn(fields[i].Name, err)
		}
		result := f.Transform.Apply(spec.Optional[spec.Literal]{Val: literal, Valid: true})
		if !result.Valid {
			return dst, false, text.InColumn(fields[i].Name, fmt.Errorf("%s has no result for %s", f.Transform, literal))
		}
		spelled, err := result.Val.MarshalBinary()
		return append(dst, spelled...), true, err
	}}, nil
}
