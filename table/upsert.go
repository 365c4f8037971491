package table

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/format/parquet"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/internal/warehouse"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/stage"
)

// Upsert ends a chain as [Write] does, but each row replaces those of its partition with the same key columns,
// and the others stay. Of several with one key the last wins, and NULL equals NULL. Only the partitions that
// get rows are read and rewritten. Its one option is [In], and the rows give the partition columns that that does not.
func Upsert[K, V any](b pipeline.Builder[K, V], w *Warehouse, name string, key []string, options ...Option) pipeline.Pipeline {
	u, err := newUpsert(w, name, key, options)
	if err != nil {
		return b.To(pipeline.Sink(opaque.Wrap(&task.Sink{Name: "upsert table " + name, Fault: err})))
	}
	rows := pipeline.AddMapper(b, stage.MapFunc(func(*stage.Context[stage.None, record.Record], K, V) error {
		return nil
	})).Named("rows of " + name)
	node := opaque.Open(rows).Node
	node.ValueSchema, node.Bind = u.row, u.bind
	versions := pipeline.Union(keyed(u, rows, false), keyed(u, u.oldRows(rows), true)).GroupBy(u.key.Names[:len(u.places)]...)
	merged := pipeline.AddReducer(versions, stage.ReduceFunc(newestOrAll)).ValueSchema(u.row.String()).Named("upsert")
	return merged.To((&writer{hasOldRows: true}).sink(w, name, append(slices.Clip(options), lo.Ternary(u.dynamic, Dynamic(), Option{}))))
}

type upsert struct {
	writer
	// row has the partition columns as text. key has those at places, and then whether the row is an old one.
	row, key *schema.Columns
	places   []int
}

func newUpsert(w *Warehouse, name string, key []string, options []Option) (_ *upsert, err error) {
	u := new(upsert)
	if u.handle, err = w.newHandle(name, forWrite, options); err != nil {
		return nil, err
	} else if u.append || u.replaceAll || len(key) == 0 {
		return nil, errors.New("an upsert needs key columns, and takes no option but In")
	}
	u.dynamic = len(lo.FirstOrEmpty(u.specs)) < len(u.table.PartitionColumns)
	if err := u.chooseTarget(); err != nil {
		return nil, err
	}
	columns := asText(u.given, len(u.table.Columns))
	u.row = lo.Must(warehouse.SchemaOf(columns))
	for _, name := range key {
		u.places = append(u.places, u.row.Index(name))
		if u.row.Index(name) < 0 {
			return nil, fmt.Errorf("the key %q is not among the columns %q", name, u.row.Names)
		}
	}
	u.places = lo.Union(u.places, lo.Range(len(columns))[len(u.table.Columns):])
	u.key, err = warehouse.SchemaOf(append(lo.Map(u.places, func(i, _ int) warehouse.Column { return columns[i] }),
		warehouse.Column{Name: "is old", Type: "boolean"}))
	return u, err
}

func (u *upsert) bind(pairs task.Pairs) (func(*task.Step) task.Consumer, error) {
	rows, err := newConversion(pairs, u.table, u.given)
	return func(step *task.Step) task.Consumer {
		return rows.NewConsumer(&step.Task.Arena, func(row *schema.Row) error {
			step.RecordsIn++
			return task.SendValue(step, row)
		})
	}, err
}

func keyed[K any](u *upsert, rows pipeline.Builder[K, record.Record], isOld bool) pipeline.Builder[record.Record, record.Record] {
	return pipeline.AddMapper(rows, stage.MapFunc(func(c *stage.Context[record.Record, record.Record], _ K, row record.Record) error {
		key := c.NewKey()
		for i, place := range u.places {
			*schema.Row(key).Cell(i) = *schema.Row(row).Cell(place)
		}
		key.At(len(u.places)).SetBoolean(isOld)
		return c.Emit(key, row)
	})).KeySchema(u.key.String()).Named(lo.Ternary(isOld, "key old rows", "key new rows"))
}

// newestOrAll gets a key's new rows first.
func newestOrAll(c *stage.Context[stage.None, record.Record], first record.Record, rows *stage.Values[record.Record, record.Record]) error {
	isOld := func(key record.Record) bool { return key.At(key.Len() - 1).Boolean() }
	var newest record.Record
	for row := range rows.All() {
		if isOld(first) {
			if err := c.Emit(stage.None{}, row); err != nil {
				return err
			}
		} else if !isOld(rows.Key()) {
			newest = row
		}
	}
	if isOld(first) {
		return nil
	}
	return c.Emit(stage.None{}, newest)
}

// storedFile is a row that stands for a file, which is opened only if its partition turns out to get rows.
type storedFile struct {
	Partition string
	File      warehouse.File
}

// pagesOfAFile is the memory for reading one that we wrote.
const pagesOfAFile = 12 << 20

func (u *upsert) oldRows(rows pipeline.Builder[stage.None, record.Record]) pipeline.Builder[int64, record.Record] {
	files := pipeline.From(pipeline.Source[storedFile](opaque.Wrap(u.files())))
	if u.dynamic {
		touched := op.Distinct(pipeline.AddMapper(rows,
			stage.MapFunc(func(c *stage.Context[string, stage.None], _ stage.None, row record.Record) error {
				return c.Emit(u.openPart(func(column string) string { return row.Field(column).Text() }), stage.None{})
			})).Named("partitions with rows"))
		files = op.Lookup(files, touched, func(f storedFile, touched map[string]stage.None) (storedFile, bool) {
			spec := warehouse.SpecOf(f.Partition)
			return f, lo.HasKey(touched, u.openPart(func(column string) string { return spec[column] }))
		})
	}
	shape := lo.Must(schema.NewShape(reflect.TypeFor[record.Record](), u.row, ""))
	target := &dataset.Target{Shape: shape, Table: u.table.FileColumns(), FromFolders: u.dynamic}
	old := pipeline.AddMapper(files, stage.MapFunc(func(c *stage.Context[int64, record.Record], _ int64, f storedFile) error {
		return dataset.ReadWhole(operator.StepOf(c), []dataset.File{u.warehouse.Input(u.table, f.Partition, f.File)}, parquet.Reader{},
			target)
	})).Named("old rows")
	node := opaque.Open(old).Node
	node.ValueSchema, node.Need = u.row, pool.Need{Files: 1, Heap: pagesOfAFile}
	return old
}

// openPart formats the values of the partition columns that the rows give.
func (u *upsert) openPart(valueOf func(column string) string) string {
	return strings.Join(lo.Map(u.row.Names[len(u.table.Columns):], func(column string, _ int) string {
		return dataset.PlainName(task.PartitionValue{Value: valueOf(column)})
	}), "/")
}

func (u *upsert) files() *task.Source {
	catalog := *u.catalog
	catalog.Enlist = func(job *task.Job) { u.warehouse.Session(job).WantTable(u.table.Name) }
	source := &task.Source{
		Name:       "files of " + u.table.Name,
		Row:        reflect.TypeFor[storedFile](),
		Catalog:    &catalog,
		Versioned:  true,
		Parameters: u.parameters(),
	}
	split := func(f storedFile) task.Split {
		return task.Split{Descriptor: f, Read: func(step *task.Step) error { return task.Send(step, new(int64), new(f)) }}
	}
	source.Open = func(job *task.Job) (splits []task.Split, _ error) {
		t, err := u.warehouse.Session(job).Reading(u.table, u.target.Fixed.Covers, false)
		if err != nil {
			return nil, err
		}
		var largest int64
		for _, partition := range lo.Filter(t.Paths(), func(path string, _ int) bool {
			return u.target.Fixed.Covers(warehouse.SpecOf(path))
		}) {
			splits = append(splits, lo.Map(t.Partitions[partition], func(f warehouse.File, _ int) task.Split {
				return split(storedFile{partition, f})
			})...)
			largest = max(largest, lo.SumBy(t.Partitions[partition], func(f warehouse.File) int64 { return f.Size }))
		}
		for i := range splits { // Each reducer writes a file to each partition, so they are as many as one partition needs.
			splits[i].Size = largest / int64(len(splits))
		}
		return splits, nil
	}
	source.Restore = func(_ *task.Job, decode func(any) error) (task.Split, error) {
		var f storedFile
		err := decode(&f)
		return split(f), err
	}
	return source
}
