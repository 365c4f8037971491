package ocf

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// Reader implements dataset.Reader.
type Reader struct{}

type descriptor struct {
	Container  *dataset.File
	Start, End int64
	Codec      string
}

// largeBlock is the size from which a block must be allowed by the budget, as a record is.
const largeBlock = 1 << 20

// Splits implements dataset.Reader.
func (Reader) Splits(job *task.Job, inputs []dataset.File, target *dataset.Target) (splits []task.Split, _ error) {
	for i := range inputs {
		file := &inputs[i]
		h, err := headerOf(job, file)
		if err != nil {
			return nil, err
		}
		for start := int64(0); start < file.Size; start += job.SplitSize {
			splits = append(splits, descriptor{file, start, min(file.Size, start+job.SplitSize), h.codec}.split(target))
		}
	}
	return splits, nil
}

// Restore implements dataset.Reader.
func (Reader) Restore(decode func(any) error, target *dataset.Target) (task.Split, error) {
	var d descriptor
	if err := decode(&d); err != nil {
		return task.Split{}, err
	}
	return d.split(target), nil
}

func (d descriptor) split(target *dataset.Target) task.Split {
	heap, _ := codecHeap(d.Codec)
	need := pool.Need{Files: 1, Heap: heap + 2*largeBlock}
	return task.Split{Size: d.End - d.Start, Input: d.Container.Input, Need: need, Descriptor: d, Read: func(step *task.Step) error {
		return step.Fail((&reader{descriptor: d, target: target, step: step}).read())
	}}
}

// reader turns one split into rows.
type reader struct {
	descriptor
	decoder
	target *dataset.Target
	step   *task.Step
	filler *dataset.Filler
	root   *node
	row    decode
	// count is that of the split's rows so far. Those of earlier splits are counted only when a message needs them.
	count  int64
	before func() int64
	// sent is a copy of key, which later stages may change.
	key, sent int64
}

func (r *reader) number() int64 { return r.before() + r.count + 1 }

func (r *reader) read() error {
	t, file := r.step.Task, r.Container
	t.Locate = func() string { return file.Path }
	opened, err := file.Open(t.Env.FS)
	if err != nil {
		return err
	}
	defer opened.Close() //nolint:errcheck // It was only read.
	h, err := readHeader(opened, file.Size)
	if err != nil {
		return err
	} else if err := r.prepare(h.root); err != nil {
		return err
	}
	b := h.blocksAt(opened, max(h.size, r.Start)-markerSize, file.Size)
	if err := b.seek(r.End); err != nil {
		return err
	}
	first := b.offset
	r.before = sync.OnceValue(func() int64 { return h.rowsBefore(opened, first, file.Size) })
	t.Line = func() (string, int64) { return file.Path, r.number() }
	t.Locate = func() string { return fmt.Sprintf("%s, row %d", file.Path, r.number()) }
	// A panic is blamed after the file is closed, so its row must be known by then.
	finished := false
	defer func() {
		if !finished {
			r.before()
		}
	}()
	err, finished = r.step.Fail(r.readBlocks(b)), true
	t.Locate = func() string { return file.Path }
	return err
}

func (r *reader) prepare(root *node) (err error) {
	t, shape := r.step.Task, r.target.Shape
	if r.filler, err = r.target.NewFiller(r.Container, r.step); err != nil {
		return err
	}
	r.root, r.arena, r.style = root, &t.Arena, r.filler.Style
	r.plain = text.Style{Zone: r.style.Zone, OnShift: r.style.OnShift}
	r.allow = func(size int) error {
		if size < largeBlock {
			return nil
		}
		return t.AllowRecord(size)
	}
	have := root.columns()
	if shape.IsScalar && len(have) == 1 {
		have = []field{{shape.Fields[0].Name, have[0].node}}
	}
	r.row, err = r.record(have, r.filler.Unfilled(shape.Fields))
	return err
}

func (r *reader) readBlocks(b *blocks) error {
	u := unpacker{codec: b.codec, allow: r.allow}
	var packed []byte
	for b.offset < r.End {
		start := b.offset
		rows, size, err := b.next()
		if err != nil {
			return err
		} else if err := cmp.Or(r.step.Task.Poll(), r.allow(int(size))); err != nil {
			return err
		} else if packed, err = b.read(packed, size); err != nil {
			return err
		} else if r.rest, err = u.unpack(packed); err != nil {
			return err
		}
		r.step.BytesIn += b.offset - start
		const rowBits = 20 // A block takes 18 bytes or more, so keys ascend unless it has 18 million rows.
		r.key = start << rowBits
		for ; rows > 0; rows, r.count, r.key = rows-1, r.count+1, r.key+1 {
			if err := r.readRow(len(r.rest) / int(rows)); err != nil {
				return err
			}
		}
		if len(r.rest) > 0 {
			return damaged(fmt.Errorf("the block at byte %d has more bytes than its rows", start))
		}
	}
	return nil
}

func (r *reader) readRow(size int) error {
	start := r.rest
	r.items, r.grown = 0, 0
	err := r.row(r.filler.Begin(size))
	if err != nil && r.damage == nil {
		r.rest, r.items = start, 0
		r.skip(r.root)
	}
	if r.damage != nil {
		return r.damage
	} else if err != nil {
		return r.target.Reject(r.step, r.Container.Path, r.number, nil, err)
	}
	r.sent = r.key
	return r.step.Send(schema.RefOf(&r.sent), r.filler.Row)
}
