package dataset

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/format/json"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
)

// Level is one level of folders that rows are split by.
type Level struct {
	Name string
	// Append writes a row's value as text, or reports false for NULL.
	Append func(dst []byte, key, value schema.Ref, bases *Bases) ([]byte, bool, error)
	// text is the column, if the level is just a string.
	text *Column
}

// ColumnLevel splits rows by a column.
func ColumnLevel(c Column, style text.Style) Level {
	if c.Type.Fast == schema.FastString {
		return Level{Name: c.Name, text: &c, Append: func(dst []byte, _, _ schema.Ref, bases *Bases) ([]byte, bool, error) {
			return append(dst, c.In(bases).Text()...), true, nil
		}}
	}
	return Level{Name: c.Name, Append: func(dst []byte, _, _ schema.Ref, bases *Bases) ([]byte, bool, error) {
		if c.Type.IsNull(c.In(bases)) {
			return dst, false, nil
		}
		dst, err := json.AppendField(&style, dst, c.Type, c.In(bases))
		return dst, true, text.InColumn(c.Name, err)
	}}
}

// partitionedWriter sorts a task's rows by partition and then writes one file
// after another. So any number of partitions takes one open file and one
// compressor, and a file's bytes do not depend on the budget. A partition's rows
// gather in a block, which is sorted as one. So rows of a few partitions, or that come
// grouped already as after a reducer, pass through almost for free.
type partitionedWriter struct {
	*fileWriter
	sorter *shuffle.Sorter
	// lines is set if blocks hold finished text. Otherwise each row is a length and a value.
	lines LineEncoder
	// blocks are those of the first partitions, and block that of the latest row.
	blocks    map[string]*block
	block     *block
	shared    block
	partition []byte
	// decoded waits for the encoder, and was made of decodedSize bytes.
	decoded     batch.Batch
	decodedSize int
}

type block struct{ partition, rows []byte }

const (
	blockSize   = 4 << 10
	maxBlocks   = 64
	rowHeader   = 4
	decodedRows = 128
)

func newPartitionedWriter(w *fileWriter) *partitionedWriter {
	lines, _ := w.encoder.(LineEncoder)
	return &partitionedWriter{fileWriter: w, sorter: shuffle.NewSorter(w.step), lines: lines, blocks: map[string]*block{}}
}

// A partition's sort key is, for each level, the length of its text and the text.
const (
	lengthSize = 2
	nullLength = 0xFFFF
)

// findPartition makes a pair's block the current one.
func (w *partitionedWriter) findPartition(key, value schema.Ref) (err error) {
	w.bases[0], w.bases[1] = w.Key.Base(key), w.Value.Base(value)
	partition := w.partition[:0]
	for _, level := range w.Levels {
		start := len(partition)
		var present bool
		if partition, present, err = level.Append(append(partition, 0, 0), key, value, &w.bases); err != nil {
			return err
		}
		length := len(partition) - start - lengthSize
		if length > MaxNameLength {
			return fmt.Errorf("a key is too long for a file name: %s has %d bytes, and the limit is %d",
				text.Quote(partition[start+lengthSize:]), length, MaxNameLength)
		} else if !present || length == 0 && w.EmptyIsNull {
			length = nullLength
		}
		binary.BigEndian.PutUint16(partition[start:], uint16(length))
	}
	w.partition = partition
	if w.block == nil || string(partition) != string(w.block.partition) {
		return w.findBlock()
	}
	return nil
}

// AcceptBatch formats each run of a partition's rows at once, if those become lines.
func (w *partitionedWriter) AcceptBatch(b *batch.Batch) error {
	t, isByTexts := w.step.Task, lo.EveryBy(w.Levels, func(l Level) bool { return l.text != nil })
	if w.lines == nil || w.Key.Schema != nil || w.Value.Schema != nil || !isByTexts {
		return t.DeliverEach(w, b)
	}
	for rest := b.Rows; len(rest) > 0; {
		t.Place = b.Places[rest[0]]
		if err := w.findPartition(b.Keys.At(rest[0]), b.Values.At(rest[0])); err != nil {
			return err
		}
		run := w.leadingRun(b, rest)
		if err := w.appendRun(b, run); err != nil {
			return err
		}
		rest = rest[len(run):]
	}
	return nil
}

// leadingRun returns the rows before the first that has another partition.
func (w *partitionedWriter) leadingRun(b *batch.Batch, rows []int32) []int32 {
	for _, level := range w.Levels {
		column := [2]batch.Vector{b.Keys, b.Values}[level.text.Side].Field(level.text.Offset)
		first, n := column.At(rows[0]).Text(), 1
		for n < len(rows) && column.At(rows[n]).Text() == first {
			n++
		}
		rows = rows[:n]
	}
	return rows
}

func (w *partitionedWriter) appendRun(b *batch.Batch, rows []int32) (err error) {
	for n := 0; len(rows) > 0 && err == nil; rows = rows[n:] {
		if w.block.rows, n, err = w.lines.AppendRows(w.block.rows, blockSize, b, rows); err != nil {
			w.step.Task.Place = b.Places[rows[n]]
		} else if len(w.block.rows) >= blockSize {
			w.step.Task.Place = b.Places[rows[n-1]] // It may be too large.
			err = w.endBlock(w.block)
		}
	}
	return err
}

func (w *partitionedWriter) Accept(key, value schema.Ref) (err error) {
	if err := w.findPartition(key, value); err != nil {
		return err
	}
	b := w.block
	start := len(b.rows)
	if w.lines != nil {
		b.rows, err = w.lines.AppendRow(b.rows, &w.bases)
	} else {
		b.rows = codec.AppendValue(w.Value, codec.AppendValue(w.Key, append(b.rows, make([]byte, rowHeader)...), key), value)
		binary.LittleEndian.PutUint32(b.rows[start:], uint32(len(b.rows)-start))
	}
	if err == nil && len(b.rows) >= blockSize {
		err = w.endBlock(b)
	}
	return err
}

// findBlock keeps the first partitions' blocks open. Any others take turns at one more.
func (w *partitionedWriter) findBlock() (err error) {
	if w.block = w.blocks[string(w.partition)]; w.block != nil {
		return nil
	} else {
		w.block = &w.shared
		if len(w.blocks) < maxBlocks {
			w.block = new(block)
			w.blocks[string(w.partition)] = w.block
		}
	}
	err = w.endBlock(w.block)
	w.block.partition = append(w.block.partition[:0], w.partition...)
	return err
}

func (w *partitionedWriter) endBlock(b *block) (err error) {
	if len(b.rows) > 0 {
		err = w.sorter.Add(shuffle.Record{Key: b.partition, Value: b.rows})
	}
	if b.rows = b.rows[:0]; cap(b.rows) > 4*blockSize {
		b.rows = nil
	}
	return err
}

func (w *partitionedWriter) decode(partition []byte) []task.PartitionValue {
	values := make([]task.PartitionValue, len(w.Levels))
	for i, level := range w.Levels {
		length := binary.BigEndian.Uint16(partition)
		partition = partition[lengthSize:]
		values[i] = (task.PartitionValue{Column: level.Name, IsNull: length == nullLength})
		if length != nullLength {
			values[i].Value, partition = string(partition[:length]), partition[length:]
		}
	}
	return values
}

func (w *partitionedWriter) Close() (task.Part, error) {
	for _, b := range append(lo.Values(w.blocks), &w.shared) {
		if err := w.endBlock(b); err != nil {
			return task.Part{}, err
		}
	}
	w.partition = w.partition[:0]
	err := w.sorter.Drain(func(r shuffle.Record) error {
		if !bytes.Equal(r.Key, w.partition) {
			w.partition = append(w.partition[:0], r.Key...)
			if err := w.writeDecoded(); err != nil {
				return err
			}
			if err := w.endFile(); err != nil {
				return err
			}
			if err := w.begin(w.decode(r.Key)); err != nil {
				return err
			}
		}
		if w.lines != nil {
			return w.lines.WriteRows(r.Value)
		}
		return w.writeRows(r.Value)
	})
	if err == nil {
		err = w.writeDecoded()
	}
	if err != nil {
		return task.Part{}, err
	}
	return w.fileWriter.Close()
}

// writeRows takes a block of the open file's rows.
func (w *partitionedWriter) writeRows(rows []byte) error {
	d, arena := &w.decoded, &w.step.Task.Arena
	if d.Places == nil {
		n := min(decodedRows, batch.Capacity(w.Key.Go.Size()+w.Value.Go.Size()))
		d.Keys, d.Values, d.Places = batch.NewVector(w.Key.Go, n), batch.NewVector(w.Value.Go, n), make([]int64, n)
	}
	for len(rows) > 0 {
		size, row := int(binary.LittleEndian.Uint32(rows)), int32(len(d.Rows))
		codec.DecodeValue(w.Value, codec.DecodeValue(w.Key, rows[rowHeader:size], d.Keys.At(row), arena), d.Values.At(row), arena)
		d.Rows, w.decodedSize, rows = batch.Range(0, len(d.Rows)+1), w.decodedSize+size, rows[size:]
		if len(d.Rows) < len(d.Places) && w.decodedSize < batch.Bytes {
			continue
		} else if err := w.writeDecoded(); err != nil {
			return err
		}
	}
	return nil
}

func (w *partitionedWriter) writeDecoded() (err error) {
	d := &w.decoded
	if len(d.Rows) > 0 {
		err = w.writeBatch(d)
	}
	for i := 0; w.decodedSize > 2*batch.Bytes && i < len(d.Rows); i++ { // A large value must not linger.
		w.Key.Root.Clear(d.Keys.At(int32(i)))
		w.Value.Root.Clear(d.Values.At(int32(i)))
	}
	d.Rows, w.decodedSize = nil, 0
	return err
}
