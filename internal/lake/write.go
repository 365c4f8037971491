package lake

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	spec "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/samber/lo"
	"github.com/zeebo/xxh3"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/changefeed"
	"github.com/mr2/mr2/internal/commit"
	"github.com/mr2/mr2/internal/convert"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/parquet"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/ledger"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// Sink writes rows to the table. fault is that of its options.
func (s *Settings) Sink(fault error) *task.Sink {
	sink := s.sink("write table "+s.Name, fault)
	sink.Shared = s.Mode != Upserting // Its changes wait in this process's scratch space.
	sink.Overwrites = fault == nil && (s.Mode == Replacing || s.Mode == ReplacingPartitions)
	sink.Bind = s.bind
	return sink
}

func (s *Settings) sink(name string, fault error) *task.Sink {
	ledgerOf := func(*task.Job) (ledger.Store, error) { return tableLedger{Settings: s}, nil }
	return &task.Sink{Name: name, Fault: fault, Ledger: ledgerOf}
}

func (s *Settings) bind(pairs task.Pairs) (task.Binding, error) {
	key, value, err := pairs.Shapes()
	if err != nil {
		return task.Binding{}, err
	}
	flag, given, err := changefeed.CutFlag(dataset.Columns(key, value, convert.Whole), s.DeleteWhen)
	if err != nil {
		return task.Binding{}, err
	}
	begin := func(job *task.Job, mayCreate bool) (destination task.Destination, _ error) {
		w, err := s.newWriter(job, dataset.FieldsOf(given), mayCreate)
		if err != nil {
			return nil, err
		}
		if s.Mode == Upserting {
			destination, err = newUpsert(w, key, value, given, flag)
		} else {
			destination, err = w, w.open(key, value, given)
		}
		if err != nil {
			return nil, fmt.Errorf("the Iceberg table %s: %w", s.Name, err)
		}
		return destination, nil
	}
	open := func(job *task.Job) (task.Destination, error) { return begin(job, true) }
	attach := func(job *task.Job) (task.Destination, error) { return begin(job, false) }
	if s.Mode == Upserting {
		return task.Binding{Need: pool.Need{Buffers: 1}, Open: open}, nil
	}
	// The table is not known yet, so the need is that of the rows as they are, in partitions.
	distinct := lo.UniqBy(given, func(c dataset.Column) string { return strings.ToLower(c.Name) })
	format, err := parquet.NewFormat(parquet.Options{Compression: "zstd"}, distinct)
	return task.Binding{Need: format.Need.Plus(pool.Need{Files: 1, Shares: 1}), Open: open, Attach: attach}, err
}

func (s *Settings) newWriter(job *task.Job, given []schema.Field, mayCreate bool) (*writer, error) {
	w := &writer{Settings: s, job: job, given: given, reads: readsOf(job), files: map[int][]task.StagedFile{}}
	w.id = fmt.Sprintf("%s-%08x", job.ID, uint32(xxh3.HashString(job.Opening)))
	return w, w.plan(job.Context, mayCreate)
}

// writer is a sink during one job. Its files move into the table's folder with the job's others, and count once a snapshot lists them.
type writer struct {
	convert.Destination
	*Settings
	job *task.Job
	// id is in the names of its files, and in its snapshot.
	id string
	// given are the rows' columns, and lacking the table's that they have no value for.
	given   []schema.Field
	lacking []string
	// table is as planned. It has yet to be made if isNew, and its columns after lastOldColumn have yet to be added.
	table         *table.Table
	isNew         bool
	lastOldColumn int
	oldSchema     int
	layout        spec.PartitionSpec
	reads         reads
	// location is the folder of the data files, and dir that as a path.
	location, dir string
	// rewrite is set once an upsert, a delete or a compaction has begun.
	rewrite *rewrite

	mu    sync.Mutex
	files map[int][]task.StagedFile
	// mayBeListed is set once a commit may have arrived.
	mayBeListed bool
	lastFailure error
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
			w.lacking = append(w.lacking, lackingParts(f.Name, f.Type, given[i].Type)...)
		} else if f.Required || f.WriteDefault != nil || f.InitialDefault != nil {
			return nil, nil, fmt.Errorf("the rows lack the column %q, which is required or has a default", f.Name)
		} else {
			w.lacking = append(w.lacking, f.Name)
		}
	}
	return fields, from, nil
}

func (w *writer) open(key, value *schema.Shape, given []dataset.Column) error {
	fields, from, err := w.written(given)
	if err != nil {
		return err
	}
	if w.Rows, err = newRows(key, value, from, fields); err != nil {
		return err
	}
	return w.openFiles(fields)
}

func newRows(key, value *schema.Shape, from []dataset.Column, fields []spec.NestedField) (*convert.Rows, error) {
	columns, err := columnsOf(fields)
	if err != nil {
		return nil, err
	}
	return convert.NewRows(key, value, from, columns, len(from))
}

// openFiles prepares to write records of some of the table's columns.
func (w *writer) openFiles(fields []spec.NestedField) error {
	columns, err := columnsOf(fields)
	if err != nil {
		return err
	}
	layout, cells := (&convert.Rows{To: columns}).Layout()
	compression := w.table.Properties().Get("write.parquet.compression-codec", "zstd")
	if layout.Format, err = parquet.NewFormat(parquet.Options{
		Compression: strings.Replace(compression, "uncompressed", "none", 1),
		Table:       tableColumns(fields, nil),
	}, cells); err != nil {
		return err
	}
	w.layout = w.table.Spec()
	for _, f := range w.layout.Fields() {
		level, err := w.levelOf(f, fields, cells)
		layout.Levels = append(layout.Levels, level)
		if err != nil {
			return err
		}
	}
	layout.Name = func(partition []task.PartitionValue, number int) (string, error) {
		return fmt.Sprintf("%s-%05d-%.12x.parquet", w.id, number, sha256.Sum256(fmt.Appendf(nil, "%#v", partition))), nil
	}
	if err := useCatalogsStore(w.job, w.table); err != nil {
		return err
	}
	w.location = dataLocation(w.table)
	if w.dir, err = pathOf(w.location); err != nil {
		return err
	}
	output, err := w.job.Outputs.Add(w.job.Context, filepath.Clean(w.dir), commit.Beside{})
	w.Destination.Destination = &dataset.Destination{
		Layout:  &layout,
		Output:  output,
		Context: w.job.Context,
		Record: func(index int, files []task.StagedFile) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.files[index] = files
		},
	}
	return err
}

// Version implements task.Versioned, so that a checkpoint gives no files of another schema or layout.
func (w *writer) Version() string {
	identity := lo.Ternary(w.isNew, w.table.Location(), w.table.Metadata().TableUUID().String())
	return fmt.Sprint(identity, w.table.Schema(), w.layout.ID(), w.layout)
}

// levelOf gives a partition's value as a manifest encodes a bound.
func (w *writer) levelOf(f spec.PartitionField, fields []spec.NestedField, cells []dataset.Column) (dataset.Level, error) {
	i := slices.IndexFunc(fields, func(column spec.NestedField) bool { return column.ID == f.SourceID() })
	_, isVoid := f.Transform.(spec.VoidTransform)
	if _, isUnknown := f.Transform.(spec.UnknownTransform); isUnknown || i < 0 && !isVoid {
		return dataset.Level{}, fmt.Errorf("its partition %s needs a known transform of a column that the rows have, outside any struct",
			f.Name)
	}
	return dataset.Level{
		Name: fmt.Sprint(f.FieldID),
		Append: func(dst []byte, _, _ schema.Ref, bases *dataset.Bases) ([]byte, bool, error) {
			if isVoid || cells[i].Type.IsNull(cells[i].In(bases)) {
				return dst, false, nil
			}
			literal, err := literalOf(fields[i].Type, cells[i].Type, cells[i].In(bases))
			if err != nil {
				return dst, false, text.InColumn(fields[i].Name, err)
			}
			result := f.Transform.Apply(spec.Optional[spec.Literal]{Val: literal, Valid: true})
			if !result.Valid || truncationWraps(f.Transform, literal) {
				return dst, false, text.InColumn(fields[i].Name, fmt.Errorf("%s has no result for %s", f.Transform, literal))
			}
			encoded, err := result.Val.MarshalBinary()
			return append(dst, encoded...), true, err
		},
	}, nil
}
