package shuffle

import (
	"github.com/mr2/mr2/internal/base/memory"
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
)

// combining is the Writer of a shuffle that combines, as its stage sees it.
type combining Writer

// Accept takes the commonest pair, a short string and a count, in this one function. Each call would cost a word count 3%.
func (c *combining) Accept(key, value schema.Ref) error {
	w, f := (*Writer)(c), c.folder
	c.sizes.wait--
	if c.sizes.wait < 0 {
		w.sampleSize(key, value)
	}
	text, isText := c.Key.OnlyText(key)
	if !isText || c.sampling || f == nil || f.table == nil || len(text) >= codec.MaxShort || memory.SpanOfText(text).IsNil() {
		return c.acceptAny(key, value)
	}
	first, second, n := codec.ShortText(text)
	if n == 0 {
		return f.accept(key, value)
	}
	words := codec.Words{First: first, Second: second | uint64(n)<<56}
	if f.mergesInPlace && f.table.IsNear() {
		// A key that is in the table has nothing pending, so the order holds.
		if total, ok := f.table.AtHome(words); ok {
			f.seen++
			c.step.Combined++
			if base := f.flat.Base(value); f.flat.Merge(total, base) != 0 {
				return f.writeApart(c.Key.Append(nil, key), total, base)
			}
			return nil
		}
	}
	f.keys.AddShort(words)
	if last := f.keys.Len() - 1; f.takesWords && last < min(len(f.pending), pendingRows-1) {
		f.pending[last] = *schema.At[uint64](value)
		return nil
	}
	return f.push(value)
}

func (c *combining) acceptAny(key, value schema.Ref) error {
	w := (*Writer)(c)
	if !c.folds() {
		return w.Accept(key, value)
	}
	if c.sampling {
		w.sampleKey(key)
	}
	return c.folder.accept(key, value)
}

// folds reports whether pairs go to the folder. One with no table is still needed to make totals, and to keep the order of
// what waits in it.
func (c *combining) folds() bool {
	f := c.folder
	return f != nil && (f.table != nil || f.add != nil || f.keys.Len() > 0)
}

func (c *combining) AcceptBatch(b *batch.Batch) error {
	const worthABatch = 8
	if len(b.Rows) < worthABatch {
		for _, row := range b.Rows {
			c.step.Task.Place = b.Places[row]
			if err := c.Accept(b.Keys.At(row), b.Values.At(row)); err != nil {
				return err
			}
		}
		return nil
	}
	w := (*Writer)(c)
	for c.sizes.wait < len(b.Rows) {
		row := b.Rows[c.sizes.wait]
		w.sampleSize(b.Keys.At(row), b.Values.At(row))
	}
	c.sizes.wait -= len(b.Rows)
	if !c.folds() {
		return w.AcceptBatch(b)
	}
	for i := 0; c.sampling && i < len(b.Rows); i++ {
		w.sampleKey(b.Keys.At(b.Rows[i]))
	}
	return c.folder.acceptBatch(b)
}
