package lake

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"

	spec "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/apache/iceberg-go/table/dv"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/parquet"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/internal/task"
)

// deletes are those that apply to one data file, as plain data.
//
// A task turns all kinds into one bit for each of the rows that it is about to read. Position deletes stream past, and
// equality deletes are sorted together with the rows' keys, which spills. So neither has to fit in memory.
type deletes struct {
	// Location is the data file as position deletes name it.
	Location   string
	Positions  []dataset.File
	Vectors    []deletionVector
	Equalities []equalityDeletes
}

type deletionVector struct {
	File               dataset.File
	Offset, Size, Rows int64
}

// equalityDeletes are files that go by the same columns.
type equalityDeletes struct {
	IDs   []int
	Key   projection
	Files []dataset.File
}

func (v *view) deletesFor(t table.FileScanTask) (deletes, error) {
	d := deletes{Location: t.File.FilePath()}
	for _, file := range deleteFilesOf(t) {
		input, err := inputOf(file)
		if err != nil {
			return d, err
		}
		switch {
		case table.IsDeletionVector(file):
			offset, size := lo.FromPtr(file.ContentOffset()), lo.FromPtr(file.ContentSizeInBytes())
			if offset < 0 || size <= 0 || size > input.Size-offset {
				return d, fmt.Errorf("%w: a deletion vector lies outside %s", storage.ErrCorrupt, input.Path)
			}
			d.Vectors = append(d.Vectors, deletionVector{input, offset, size, file.Count()})
		case file.ContentType() == spec.EntryContentPosDeletes:
			d.Positions = append(d.Positions, input)
		default:
			ids := slices.Sorted(slices.Values(file.EqualityFieldIDs()))
			i := slices.IndexFunc(d.Equalities, func(e equalityDeletes) bool { return slices.Equal(e.IDs, ids) })
			if i < 0 {
				key, err := v.equalityKey(ids)
				if err != nil {
					return d, fmt.Errorf("%s: %w", input.Path, err)
				}
				i = len(d.Equalities)
				d.Equalities = append(d.Equalities, equalityDeletes{IDs: ids, Key: key})
			}
			d.Equalities[i].Files = append(d.Equalities[i].Files, input)
		}
	}
	return d, nil
}

func deleteFilesOf(t table.FileScanTask) []spec.DataFile {
	return slices.Concat(t.DeleteFiles, t.DeletionVectorFiles, t.EqualityDeleteFiles)
}

// equalityKey also finds a column that was dropped, since its deletes still count.
func (v *view) equalityKey(ids []int) (projection, error) {
	newestFirst := slices.SortedFunc(slices.Values(v.Metadata().Schemas()), func(a, b *spec.Schema) int { return b.ID - a.ID })
	known := lo.FlatMap(newestFirst, func(s *spec.Schema, _ int) []spec.NestedField { return s.Fields() })
	fields := make([]spec.NestedField, len(ids))
	for i, id := range ids {
		field, found := lo.Find(known, func(f spec.NestedField) bool { return f.ID == id })
		if !found {
			return projection{}, fmt.Errorf("it deletes by the field %d, and only columns outside any struct are supported", id)
		}
		field.Name = fmt.Sprint("key", i) // A dropped column's may have been given again.
		fields[i] = field
	}
	return project(fields, v.NameMapping())
}

func (d deletes) isEmpty() bool { return len(d.Positions)+len(d.Vectors)+len(d.Equalities) == 0 }

// need is what find takes for so many rows.
func (d deletes) need(rows int64) pool.Need {
	const narrowReader, copiesOfVector = 1 << 20, 3
	if d.isEmpty() {
		return pool.Need{}
	}
	vectors := lo.SumBy(d.Vectors, func(v deletionVector) int64 { return v.Size })
	return pool.Need{Shares: min(1, len(d.Equalities)), Heap: rows/8 + copiesOfVector*vectors + narrowReader}
}

// rowSet has some of the positions of a range.
type rowSet struct {
	rowRange
	bits []uint64
}

func (s *rowSet) add(position int64) {
	if s.has(position) {
		i := uint64(position - s.From)
		s.bits[i/64] |= 1 << (i % 64)
	}
}

func (s *rowSet) contains(position int64) bool {
	i := uint64(position - s.From)
	return i/64 < uint64(len(s.bits)) && s.bits[i/64]>>(i%64)&1 != 0
}

// find returns which of some rows of the data file are deleted.
func (d deletes) find(step *task.Step, data dataset.File, rows rowRange) (*rowSet, error) {
	if d.isEmpty() {
		return new(rowSet), nil
	}
	deleted := &rowSet{rows, make([]uint64, (rows.To-rows.From+63)/64)}
	if err := d.addPositions(step, deleted); err != nil {
		return nil, err
	}
	for _, vector := range d.Vectors {
		if err := vector.addTo(deleted, step.Task.Env.FS); err != nil {
			return nil, fmt.Errorf("the deletion vector in %s: %w", vector.File.Path, err)
		}
	}
	for _, equality := range d.Equalities {
		if err := equality.addTo(deleted, step, data); err != nil {
			return nil, err
		}
	}
	return deleted, nil
}

type positionDelete struct {
	Path     string
	Position int64
}

func (d deletes) addPositions(step *task.Step, deleted *rowSet) error {
	const pathID, positionID = 2147483546, 2147483545 // The specification reserves them.
	shape := lo.Must(schema.NewShape(reflect.TypeFor[positionDelete](), nil, ""))
	target := &dataset.Target{Shape: shape, Table: []dataset.TableColumn{
		{Name: "Path", ID: pathID, FileNames: []string{"file_path"}, IsRequired: true},
		{Name: "Position", ID: positionID, FileNames: []string{"pos"}, IsRequired: true},
	}}
	target.Filter = dataset.Filter{
		lo.Must(dataset.NewCondition(shape, "Path", "=", []any{d.Location})),
		lo.Must(dataset.NewCondition(shape, "Position", ">=", []any{deleted.From})),
		lo.Must(dataset.NewCondition(shape, "Position", "<", []any{deleted.To})),
	}
	for _, file := range d.Positions {
		err := scan(step, file, target, everyRow(), func(_ int64, row schema.Ref) error {
			deleted.add(schema.At[positionDelete](row).Position)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (v deletionVector) addTo(deleted *rowSet, files storage.FS) error {
	opened, err := v.File.Open(files)
	if err != nil {
		return err
	}
	defer opened.Close() //nolint:errcheck // It was only read.
	blob := make([]byte, v.Size)
	if n, err := opened.ReadAt(blob, v.Offset); n < len(blob) {
		return err
	}
	positions, err := dv.DeserializeDV(blob, v.Rows)
	if err != nil {
		return fmt.Errorf("%w: %w", storage.ErrCorrupt, err)
	}
	for position := range positions.Positions() {
		if position >= uint64(deleted.To) {
			break
		}
		deleted.add(int64(position))
	}
	return nil
}

// addTo relies on a stable sort: a key's deletes, which have no value, come before its rows, which have their positions.
func (e equalityDeletes) addTo(deleted *rowSet, step *task.Step, data dataset.File) error {
	target, err := e.Key.target()
	if err != nil {
		return err
	}
	keys, err := codec.NewKey(target.Shape, nil)
	if err != nil {
		return err
	}
	defer step.Task.Mark()()
	sorter := shuffle.NewSorter(step)
	defer sorter.Free()
	var key, value []byte
	for _, file := range e.Files {
		err := scan(step, file, target, everyRow(), func(_ int64, row schema.Ref) error {
			key = keys.Append(key[:0], row)
			return sorter.Add(shuffle.Record{Key: key})
		})
		if err != nil {
			return err
		}
	}
	err = scan(step, data, target, deleted.rowRange, func(position int64, row schema.Ref) error {
		key = keys.Append(key[:0], row)
		value = binary.BigEndian.AppendUint64(value[:0], uint64(position))
		return sorter.Add(shuffle.Record{Key: key, Value: value})
	})
	if err != nil {
		return err
	}
	key = key[:0]
	return sorter.Drain(func(r shuffle.Record) error {
		if len(r.Value) == 0 {
			key = append(key[:0], r.Key...)
		} else if string(r.Key) == string(key) {
			deleted.add(int64(binary.BigEndian.Uint64(r.Value)))
		}
		return nil
	})
}

// pieceWithDeletes describes a split of a file that has some.
type pieceWithDeletes struct {
	Piece   parquet.RowGroups
	Deletes deletes
}

// apply returns the piece's split without the deleted rows.
func (p pieceWithDeletes) apply(split task.Split) task.Split {
	rows, read := rangeOf(p.Piece), split.Read
	split.Descriptor = p
	split.Need = split.Need.Plus(p.Deletes.need(rows.To - rows.From))
	split.Read = func(step *task.Step) error {
		deleted, err := p.Deletes.find(step, p.Piece.File, rows)
		if err != nil {
			return err
		}
		live := &liveRows{step: step, next: step.Next, deleted: deleted}
		step.Next = live
		defer func() { step.Next = live.next }()
		return read(step)
	}
	return split
}

// liveRows passes on the rows that are not deleted. Their keys are their positions.
type liveRows struct {
	step    *task.Step
	next    task.Consumer
	deleted *rowSet
	kept    batch.Batch
}

func (l *liveRows) Accept(position, row schema.Ref) error {
	if l.deleted.contains(*schema.At[int64](position)) {
		l.step.RecordsOut--
		return nil
	}
	return l.next.Accept(position, row)
}

func (l *liveRows) AcceptBatch(b *batch.Batch) error {
	rows := l.kept.Rows[:0]
	for _, row := range b.Rows {
		if !l.deleted.contains(*batch.At[int64](b.Keys, row)) {
			rows = append(rows, row)
		}
	}
	l.step.RecordsOut -= int64(len(b.Rows) - len(rows))
	l.kept = *b
	l.kept.Rows = rows
	if len(rows) == 0 {
		return nil
	}
	return l.step.Task.Deliver(l.next, &l.kept)
}
