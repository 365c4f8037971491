package parquet

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/shuffle/spill"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/scalar"
)

// Sizes are fixed, so that a file's bytes do not depend on the budget. All columns end a page at
// the same row. Finished pages wait for the end of their row group in memory or, past the budget, on disk.
const (
	rowGroupBytes   = 128 << 20
	pageRows        = 20_000
	pagesBytes      = 3 << 20
	dictionaryBytes = 4 << 20
	// Past indexBytes, a file's further row groups get no index of their pages.
	indexBytes = 2 << 20
)

// Options say how files are written.
type Options struct {
	// Compression is snappy if empty.
	Compression  string
	DecimalScale int
	// TimeUnit is that of times that state none, and microseconds if 0.
	TimeUnit   time.Duration
	RoundTimes bool
	// Style has the zone of local times.
	Style text.Style
	// Table, if set, has the table's column for each one.
	Table []dataset.TableColumn
}

// NewFormat returns the format that writes these columns.
func NewFormat(options Options, columns []dataset.Column) (dataset.Format, error) {
	l := &layout{Options: options, elements: []format.SchemaElement{{Name: "row", NumChildren: thrift.New(int32(len(columns)))}}}
	shredders, err := l.addGroup(new(Column), nil, dataset.FieldsOf(columns), options.Table)
	codec, heap, codecErr := codecNamed(options.Compression)
	if options.DecimalScale < 0 || options.DecimalScale > scalar.MaxDigits {
		err = fmt.Errorf("the decimal scale %d is not between 0 and %d", options.DecimalScale, scalar.MaxDigits)
	}
	if err = errors.Join(err, codecErr, dataset.DistinctNames(columns)); err != nil {
		return dataset.Format{}, err
	}
	heap += 2*pagesBytes - 512<<10 + min(int64(len(l.leaves))*128<<10, 2*dictionaryBytes)
	return dataset.Format{Need: pool.Need{Buffers: 1, Heap: heap}, Inspect: Describe, NewEncoder: func(step *task.Step) dataset.Encoder {
		e := &encoder{
			layout: l,
			step:   step,
			buffer: step.Task.Buffer(),
			store:  step.Task.NewStore(),
		}
		e.codec, e.out = codec, bufio.NewWriterSize(nil, 64<<10)
		for _, leaf := range l.leaves {
			e.chunks = append(e.chunks, chunkWriter{Column: leaf, shared: &e.pageEncoder})
		}
		for i, s := range shredders {
			e.addFields(rowField{side: uint8(columns[i].Side)}, s)
		}
		e.unsized = lo.Filter(lo.ToSlicePtr(e.fields), func(f *rowField, _ int) bool {
			return f.kind == stringField || f.kind == otherField
		})
		return e
	}}, nil
}

type encoder struct {
	*layout
	pageEncoder
	step *task.Step
	// unsized are the fields whose size varies.
	unsized []*rowField
	fields  []rowField
	chunks  []chunkWriter
	store   *spill.Store
	buffer  []byte

	out    *bufio.Writer
	offset int64
	footer footer
	// indexes follow the last row group. Until then a chunk's places count from their start.
	indexes []byte
	// The pages being gathered have rows. Those before them in the row group have groupRows and groupBytes.
	rows                  int
	groupRows, groupBytes int64
}

func (e *encoder) Begin(file io.Writer) error {
	e.out.Reset(file)
	e.offset, e.indexes, e.dictionaryRoom = 0, e.indexes[:0], dictionaryBytes
	e.footer = footer{Version: 1, Schema: e.elements, CreatedBy: "mr2 version 2.0.0 (build 0)"}
	e.footer.ColumnOrders = slices.Repeat([]format.ColumnOrder{{Value: new(format.TypeDefinedOrder)}}, len(e.leaves))
	e.write([]byte(magic))
	return nil
}

// write leaves any error to the Flush that follows it.
func (e *encoder) write(parts ...[]byte) {
	for _, part := range parts {
		_, _ = e.out.Write(part)
		e.offset += int64(len(part))
	}
}

func (e *encoder) Write(row *dataset.Bases) error {
	if e.isFull() {
		if err := e.endPages(); err != nil {
			return err
		}
	}
	if err := e.addRow(row); err != nil {
		return err
	}
	e.rows++
	return e.allowPending()
}

func (e *encoder) isFull() bool { return e.rows == pageRows || e.pending >= pagesBytes }

func (e *encoder) allowPending() error {
	if e.pending > math.MaxInt32/2 {
		return fmt.Errorf("a row of %s is more than a Parquet page can hold", pool.Size(int64(e.pending)))
	} else if e.pending > 2*pagesBytes {
		return e.step.Task.AllowRecord(e.pending - pagesBytes)
	}
	return nil
}

func (e *encoder) endPages() error {
	if e.groupBytes >= rowGroupBytes {
		return e.endGroup()
	}
	for i := range e.chunks {
		c, w := &e.chunks[i], e.store.NewWriter(e.buffer, e.step.Task.Pages)
		header, body := c.endPage(&e.pageEncoder, e.groupRows)
		err := cmp.Or(w.Write(header), w.Write(body))
		blob, closeErr := w.Close()
		if err = cmp.Or(err, closeErr); err != nil {
			return err
		}
		e.step.CountSpill(blob.Spilled())
		c.finished, e.groupBytes = append(c.finished, blob), e.groupBytes+blob.Size()
	}
	e.groupRows, e.rows, e.pending = e.groupRows+int64(e.rows), 0, 0
	return nil
}

// endGroup ends the row group with the pages being gathered.
func (e *encoder) endGroup() error {
	group := rowGroup{Rows: e.groupRows + int64(e.rows), Offset: e.offset}
	hasIndex := e.groupRows > 0 && len(e.indexes) < indexBytes // One page needs none.
	for i := range e.chunks {
		c := &e.chunks[i]
		if err := e.writeChunk(c); err != nil {
			return err
		}
		chunk := columnChunk{Metadata: c.metadata}
		m := &chunk.Metadata
		m.Physical, m.Path, m.Codec, m.Statistics, m.Encodings = c.Physical, e.paths[i], e.codec, c.bounds.statistics, append(m.Encodings,
			format.RLE)
		if hasIndex {
			chunk.OffsetIndexAt, chunk.OffsetIndexSize = e.addIndex(&format.OffsetIndex{PageLocations: c.locations})
		}
		if hasIndex && !c.bounds.unknown {
			chunk.ColumnIndexAt, chunk.ColumnIndexSize = e.addIndex(&c.bounds.index)
		}
		group.Columns, group.Size, group.Compressed = append(group.Columns, chunk), group.Size+m.Size, group.Compressed+m.Compressed
		*c = chunkWriter{
			Column:      c.Column,
			shared:      c.shared,
			definitions: c.definitions,
			repetitions: c.repetitions,
			words:       c.words,
			data:        c.data,
			dictionary:  dictionaryBuilder{isDoubted: len(c.dictionary.words) == 0},
		}
	}
	e.store.Free()
	e.footer.RowGroups, e.footer.Rows = append(e.footer.RowGroups, group), e.footer.Rows+group.Rows
	e.rows, e.pending, e.groupRows, e.groupBytes, e.dictionaryRoom = 0, 0, 0, 0, dictionaryBytes
	return e.out.Flush()
}

func (e *encoder) writeChunk(c *chunkWriter) error {
	header, body := c.endPage(&e.pageEncoder, e.groupRows)
	if len(c.dictionary.words) > 0 {
		body, c.metadata.DictionaryAt = bytes.Clone(body), e.offset
		e.write(c.dictionaryPage(&e.pageEncoder))
	}
	c.metadata.DataAt = e.offset
	for i, blob := range c.finished {
		c.locations[i].Offset = e.offset
		for at := int64(0); at < blob.Size(); at += int64(len(e.buffer)) {
			piece := e.buffer[:min(int64(len(e.buffer)), blob.Size()-at)]
			if err := cmp.Or(blob.ReadAt(piece, at, e.step.Task.Pages), e.step.Task.Poll()); err != nil {
				return err
			}
			e.write(piece)
		}
	}
	c.locations[len(c.finished)].Offset = e.offset
	e.write(header, body)
	return nil
}

func (e *encoder) addIndex(index any) (at int64, size int32) {
	start := len(e.indexes)
	e.indexes = append(e.indexes, encode(index)...)
	return int64(start), int32(len(e.indexes) - start)
}

func (e *encoder) End() error {
	if e.rows > 0 {
		if err := e.endGroup(); err != nil {
			return err
		}
	}
	for _, group := range e.footer.RowGroups {
		for i := range group.Columns {
			if chunk := &group.Columns[i]; chunk.OffsetIndexSize > 0 {
				chunk.OffsetIndexAt += e.offset
				if chunk.ColumnIndexSize > 0 {
					chunk.ColumnIndexAt += e.offset
				}
			}
		}
	}
	footer := encode(&e.footer)
	e.write(e.indexes, footer, binary.LittleEndian.AppendUint32(nil, uint32(len(footer))), []byte(magic))
	return e.out.Flush()
}
