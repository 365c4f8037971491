package parquet

import (
	"encoding/binary"
	"errors"
	"reflect"
	"slices"
	"sync"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/memory"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle/spill"
)

// staging reads a file that is too wide for a page of every column to be in memory. It decodes one
// column after another into a store, which may spill, and then makes rows of a batch of each.
type staging struct {
	*reader
	store   *spill.Store
	columns []stagedColumn
	encoded []byte
}

// stagedColumn holds, for each batch, the length of the rest and then each row's value or fault.
type stagedColumn struct {
	shape *schema.Shape
	blob  *spill.Blob
	at    int64
}

const stagedLength = 8

func (s *staging) stage(span *Span) {
	buffer := make([]byte, 64<<10)
	for _, n := range slices.Concat(s.nested, s.scalars) {
		w, shape := s.store.NewWriter(buffer, s.task.Pages), (&schema.Shape{Go: s.target.Shape.Go}).Select([]schema.Field{n.Field})
		s.open(n.leaves, span)
		for left := span.Rows; left > 0; left -= int64(s.capacity) {
			must(w.Write(s.encodeBatch(n, shape, int(min(left, int64(s.capacity))))))
		}
		blob, err := w.Close()
		must(err)
		s.step.CountSpill(blob.Spilled())
		s.columns = append(s.columns, stagedColumn{shape: shape, blob: blob})
		for _, l := range n.leaves {
			l.close()
		}
	}
}

func (s *staging) encodeBatch(n *node, shape *schema.Shape, count int) []byte {
	defer clear(s.faults)
	if n.children == nil {
		s.fillScalars(n, count)
	}
	out := append(s.encoded[:0], make([]byte, stagedLength)...)
	for row := range count {
		if n.children != nil {
			s.fillNested(n, row)
		}
		if s.faults[row] != nil {
			fault := text.AtColumn("", 0, s.faults[row])
			out = codec.AppendValue(faultShape(), append(out, 1), schema.RefOf(&[2]string{fault.Column, fault.Err.Error()}))
		} else {
			out = codec.AppendValue(shape, append(out, 0), s.row(row))
		}
	}
	binary.LittleEndian.PutUint64(out, uint64(len(out)-stagedLength))
	s.encoded = out
	return out
}

// faultShape is that of a column's path and a message.
var faultShape = sync.OnceValue(func() *schema.Shape { return lo.Must(schema.NewShape(reflect.TypeFor[[2]string](), nil, "")) })

func (s *staging) fill(count int) int {
	for i := range s.columns {
		c := &s.columns[i]
		rest := s.next(c, int(binary.LittleEndian.Uint64(s.next(c, stagedLength))))
		for row := range count {
			if rest[0] == 0 {
				rest = codec.DecodeValue(c.shape, rest[1:], s.row(row), s.arena)
				continue
			}
			var fault [2]string
			rest = codec.DecodeValue(faultShape(), rest[1:], schema.RefOf(&fault), s.arena)
			if s.faults[row] == nil {
				s.faults[row] = text.InColumn(fault[0], errors.New(fault[1]))
			}
		}
	}
	return count
}

func (s *staging) next(c *stagedColumn, size int) []byte {
	s.encoded = slices.Grow(s.encoded[:0], size+memory.Slack)[:size]
	must(c.blob.ReadAt(s.encoded, c.at, s.task.Pages))
	c.at += int64(size)
	return s.encoded
}
