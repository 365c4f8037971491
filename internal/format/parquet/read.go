package parquet

import (
	"fmt"
	"reflect"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// A batch stays near the cache.
const (
	batchRows  = batch.Max
	batchBytes = 1 << 20
	rowsBytes  = 64 << 10
)

// RowGroups describes one split: some rows of a file's row groups. It is plain data.
type RowGroups struct {
	File  dataset.File
	Root  *Column
	Spans []Span
	// The spans lie among Rows from FirstRow on.
	FirstRow, Rows int64
	// Size estimates the bytes of the rows, and Heap the memory of a page of each column.
	Size, Heap int64
	// Staged, if set, is the memory for a batch, where Heap is too little for those pages and the columns are staged.
	Staged int64
}

// Span is Rows of a row group that starts at the file's row GroupStart, after Skip of them.
type Span struct {
	GroupStart, Skip, Rows int64
	// Chunks are those of the wanted leaves.
	Chunks []Chunk
}

// Split returns the split that reads the rows.
func (p RowGroups) Split(target *dataset.Target) task.Split {
	need := pool.Need{Files: 1, Room: p.Heap}
	if p.Staged > 0 {
		need = pool.Need{Files: 1, Heap: p.Heap}
	}
	return task.Split{
		Size:       p.Size,
		Input:      p.File.Input,
		Need:       need,
		Descriptor: p,
		Read: func(step *task.Step) error {
			r := &reader{RowGroups: &p, target: target, step: step, position: p.FirstRow}
			step.Task.Expect(lo.SumBy(p.Spans, func(s Span) int64 { return s.Rows }), p.Size)
			step.Task.Locate = func() string { return fmt.Sprintf("%s, row %d", p.File.Path, r.rowNumber()) }
			step.Task.Line = func() (string, int64) { return p.File.Path, r.rowNumber() }
			return r.read()
		},
	}
}

// Restore implements dataset.Reader.
func (Reader) Restore(decode func(any) error, target *dataset.Target) (task.Split, error) {
	var p RowGroups
	err := decode(&p)
	return p.Split(target), err
}

type reader struct {
	*RowGroups
	reading
	rowBatch
	target *dataset.Target
	step   *task.Step
	filler *dataset.Filler
	// position is that of the batch's first row, and positions has those of all.
	position  int64
	positions []int64
	out       batch.Batch

	leaves          []*leaf
	scalars, nested []*node
	defaults        []func(base schema.Ref) error
	// capacity is the batch's, in rows of about rowSize encoded bytes.
	capacity, rowSize int
}

func (r *reader) rowNumber() int64 { return r.step.Task.Place + 1 }

func (r *reader) read() (err error) {
	t := r.step.Task
	t.Place = r.position
	opened, err := r.File.Open(t.Env.FS)
	if err != nil {
		return err
	}
	defer opened.Close() //nolint:errcheck // It was only read.
	r.reading = reading{source: source{opened, r.File.Size, t.Env.Pool}, task: t, bytesRead: &r.step.BytesIn}
	room, giveBack := t.BorrowRoom()
	defer giveBack()
	r.room = room
	defer r.release()
	if r.filler, err = r.target.NewFiller(&r.File, r.step); err != nil {
		return err
	}
	row, err := matchRow(r.target, r.filler, r.Root, &t.Arena)
	if err != nil {
		return err
	}
	r.prepare(row)
	for i := 0; i < len(r.Spans) && err == nil; i++ {
		err = r.readSpan(&r.Spans[i])
	}
	return err
}

func (r *reader) prepare(row *node) {
	shape, rows := r.target.Shape, max(1, lo.SumBy(r.Spans, func(s Span) int64 { return s.Rows }))
	r.rowBatch = rowBatch{stride: shape.Go.Size(), arena: &r.step.Task.Arena, budget: r.source.budget, faults: map[int]error{}}
	if shape.Schema != nil {
		r.stride = uintptr(shape.Schema.Len()) * schema.CellSize
	}
	r.rowSize, r.capacity = int(r.Size/rows), min(batchRows, max(rowsBytes/int(r.stride+1), min(32, batchBytes/int(r.stride+1))))
	if r.Staged > 0 {
		r.capacity = int(r.Staged) / (int(r.stride) + 2*r.rowSize)
	}
	r.capacity = int(max(1, min(int64(r.capacity), rows)))
	if shape.Schema != nil {
		r.rows = schema.NewVector(reflect.TypeFor[schema.Cell](), r.capacity*shape.Schema.Len())
	} else {
		r.rows = schema.NewVector(shape.Go, r.capacity)
	}
	r.scalars, r.nested = lo.FilterReject(row.children, func(n *node, _ int) bool { return n.children == nil })
	r.leaves, r.defaults, r.positions = row.leaves, row.defaults, make([]int64, r.capacity)
	for _, l := range r.leaves {
		l.window = max(8, min(batchRows, batchBytes/16/len(r.leaves)))
	}
}

func (r *reader) release() {
	for _, l := range r.leaves {
		l.close()
	}
	r.compressed.free()
	r.close()
}

func (r *reader) readSpan(s *Span) error {
	r.position = s.GroupStart + s.Skip
	r.task.Place = r.position
	fill, start := r.fill, func() { r.open(r.leaves, s) }
	if r.Staged > 0 {
		staged := &staging{reader: r, store: r.task.Env.NewStore()}
		defer staged.store.Free()
		fill, start = staged.fill, func() { staged.stage(s) }
	}
	err := guard(start)
	for done, count := int64(0), 0; done < s.Rows && err == nil; done += int64(count) {
		if err = guard(func() { count = fill(int(min(int64(r.capacity), s.Rows-done))) }); err == nil {
			err = r.send(count)
		}
	}
	return err
}

func (r *reader) open(leaves []*leaf, s *Span) {
	for _, l := range leaves {
		l.open(&r.reading, s.Chunks[l.place], s.Skip)
	}
}

// fill reads up to count rows. It stops at the end of a page, or once nested values are many, which bounds the batch's memory.
func (r *reader) fill(count int) int {
	for _, n := range r.scalars {
		l := n.leaves[0]
		count = min(count, l.inPage(), 1+batchBytes/(1+l.longest))
	}
	for row, spent := 0, int64(0); row < count && len(r.nested) > 0; row++ {
		for _, n := range r.nested {
			spent += r.fillNested(n, row)
		}
		if spent > batchBytes {
			count = row + 1
		}
	}
	for _, n := range r.scalars {
		r.fillScalars(n, count)
	}
	return count
}

func (r *reader) send(count int) (err error) {
	defer clear(r.faults)
	for _, fill := range r.defaults {
		for i := range count {
			if err := fill(r.row(i)); err != nil {
				return err
			}
		}
	}
	countFrom(r.position, r.positions[:count])
	if len(r.faults) == 0 && r.target.Shape.Schema == nil {
		err = r.sendBatch(count)
	} else {
		err = r.sendEach(count)
	}
	if err == nil {
		r.position += int64(count)
		r.task.Place = r.position
	}
	return err
}

func countFrom(first int64, numbers []int64) {
	for ; len(numbers) > 4; numbers, first = numbers[4:], first+4 {
		numbers[0], numbers[1], numbers[2], numbers[3] = first, first+1, first+2, first+3
	}
	for i := range numbers {
		numbers[i] = first + int64(i)
	}
}

func (r *reader) sendBatch(count int) error {
	for i := 0; !r.filler.Plain && i < count; i++ {
		r.filler.Fill(r.row(i))
	}
	for first := 0; first < count; first += batch.Max { // Staged columns make larger batches.
		positions := r.positions[first:min(count, first+batch.Max)]
		r.out = batch.Batch{Keys: batch.VectorOf(positions), Rows: batch.Range(0, len(positions)), Places: positions}
		r.out.Values = batch.Vector{First: r.row(first), Stride: r.stride}
		if err := r.step.SendBatch(&r.out); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) sendEach(count int) (err error) {
	columns := r.target.Shape.Schema.Len()
	for i := 0; i < count && err == nil; i++ {
		position, row := schema.RefOf(&r.positions[i]), r.row(i)
		r.task.Place = r.positions[i]
		switch {
		case len(r.faults) > 0 && r.faults[i] != nil:
			err = r.target.Reject(r.step, r.File.Path, r.rowNumber, nil, r.faults[i])
		case columns == 0:
			r.filler.Fill(row)
			err = r.step.Send(position, row)
		default: // A record needs cells of its own.
			base := r.target.Shape.Renew(r.filler.Row, r.arena, r.rowSize)
			copy(schema.Vector[schema.Cell](base, columns), schema.Vector[schema.Cell](row, columns))
			r.filler.Fill(base)
			err = r.step.Send(position, r.filler.Row)
		}
	}
	return err
}
