package parquet

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/internal/task"
)

const (
	// assumedPage bounds the estimate of a column's page, whose size the footer does not give.
	assumedPage = 2 << 20
	readBuffer  = 16 << 10
)

// file is one input file during a job.
type file struct {
	dataset.File
	target *dataset.Target
}

// open is a file with the columns that are wanted of it.
type open struct {
	*parquet.File
	*assembler
	filler *dataset.Filler
	source io.ReaderAt
}

func (o *open) readFooter(source io.ReaderAt, size int64, budget *pool.Pool) (err error) {
	if err := checkFooter(source, size, budget); err != nil {
		return err
	}
	if o.File, err = parquet.OpenFile(source, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), parquet.ReadBufferSize(readBuffer)); err != nil {
		return &damage{err}
	}
	for _, group := range o.Metadata().RowGroups {
		if group.NumRows < 0 || len(group.Columns) != len(o.Schema().Columns()) {
			return &damage{errors.New("a row group does not fit the schema")}
		}
	}
	return nil
}

// Reader is the dataset.Reader of Parquet.
type Reader struct{}

// Splits gives each map task whole row groups of about the job's split size.
func (Reader) Splits(job *task.Job, inputs []dataset.File, target *dataset.Target) ([]task.Split, error) {
	splits := make([][]task.Split, len(inputs))
	err := job.Parallel(len(inputs), pool.Need{Files: 1}, func(t *task.Task, i int) error {
		f := &file{inputs[i], target}
		t.Locate = func() string { return f.Path }
		return f.using(t, true, func(o *open) error {
			splits[i] = f.cut(o, job.SplitSize)
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	return slices.Concat(splits...), nil
}

func (f *file) using(t *task.Task, verify bool, work func(*open) error) (err error) {
	if f.Size < 0 {
		return errors.New("a Parquet file cannot be read from a pipe")
	}
	opened, err := f.Open(t.Env.FS)
	if err != nil {
		return err
	}
	defer opened.Close() //nolint:errcheck // It was only read.
	if verify && f.Checksum != nil {
		if err := f.Verify(t, opened); err != nil {
			return err
		}
	}
	o := open{source: opened}
	if err := guarded(func() error { return o.readFooter(opened, f.Size, t.Env.Pool) }); err != nil {
		return err
	}
	if o.filler, err = f.target.NewFiller(&f.File, &t.Arena); err != nil {
		return err
	}
	fields := o.filler.Unfilled(f.target.Shape.Fields)
	if columns := o.Root().Columns(); f.target.Shape.IsScalar && len(fields) == 1 && len(columns) == 1 {
		fields[0].Name = columns[0].Name()
	}
	if err := guarded(func() (err error) {
		o.assembler, err = newAssembler(o.File, fields, &t.Arena)
		return err
	}); err != nil {
		return err
	}
	return work(&o)
}

// RowGroups is a run of a file's row groups.
type RowGroups struct {
	File           dataset.File
	From, To       int
	FirstRow, Rows int64
	Size, Heap     int64
}

func (f *file) cut(o *open, splitSize int64) (splits []task.Split) {
	groups := o.Metadata().RowGroups
	for p := (RowGroups{}); p.To < len(groups); {
		p = RowGroups{File: f.File, From: p.To, To: p.To, FirstRow: p.FirstRow + p.Rows}
		for ; p.To < len(groups) && p.Size < splitSize; p.To++ {
			var heap, size int64
			for _, c := range o.root.cursors {
				bytes := groups[p.To].Columns[c.index].MetaData.TotalUncompressedSize
				size, heap = size+bytes, heap+2*min(bytes, assumedPage)+readBuffer
			}
			// A dictionary can make values look far smaller than they are once read.
			p.Size += max(size, 8*groups[p.To].NumRows*int64(max(1, len(o.root.cursors))))
			p.Heap, p.Rows = max(p.Heap, heap), p.Rows+groups[p.To].NumRows
		}
		splits = append(splits, p.Split(f.target))
	}
	return splits
}

// Split returns the split that reads the row groups.
func (p RowGroups) Split(target *dataset.Target) task.Split {
	f, tally := &file{p.File, target}, target.NewTally()
	return task.Split{Size: p.Size, Input: f.Input, Need: pool.Need{Files: 1, Heap: p.Heap}, Descriptor: p, Read: func(step *task.Step) error {
		tally.Reset()
		r := &reader{file: f, step: step, tally: tally, position: p.FirstRow}
		step.Task.Locate = func() string { return fmt.Sprintf("%s, row %d", f.Path, r.row()) }
		return f.using(step.Task, false, func(o *open) error { return r.read(o, p.From, p.To) })
	}}
}

// Restore implements dataset.Reader.
func (Reader) Restore(decode func(any) error, target *dataset.Target) (task.Split, error) {
	var p RowGroups
	err := decode(&p)
	return p.Split(target), err
}

type reader struct {
	*file
	step     *task.Step
	tally    *dataset.RejectTally
	position int64
}

func (r *reader) row() int64 { return r.position + 1 }

func (r *reader) read(o *open, from, to int) error {
	closeCursors := func() {
		for _, c := range o.root.cursors {
			c.close()
		}
	}
	defer closeCursors()
	for i := from; i < to; i++ {
		group, size := o.RowGroups()[i], int64(0)
		for _, c := range o.root.cursors {
			chunk := &o.Metadata().RowGroups[i].Columns[c.index].MetaData
			if !storage.IsObject(r.Path) { // There each page would cost a request.
				if err := checkPages(o.source, r.Size, chunk, r.step.Task.Env.Pool); err != nil {
					return err
				}
			}
			c.pages = group.ColumnChunks()[c.index].Pages()
			size += chunk.TotalUncompressedSize
			r.step.BytesIn += chunk.TotalCompressedSize
		}
		rowSize := int(size / max(1, group.NumRows()))
		for range group.NumRows() {
			bad, err := o.readRow(o.filler.Begin(rowSize))
			if err == nil && bad == nil {
				err = r.step.Send(schema.RefOf(&r.position), o.filler.Row)
			} else if err == nil {
				err = r.tally.Reject(r.step, r.Path, r.row, nil, bad)
			}
			if err != nil {
				return err
			}
			r.position++
		}
		closeCursors()
	}
	return nil
}
