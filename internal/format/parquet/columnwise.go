package parquet

import (
	"cmp"
	"slices"
	"unicode/utf8"

	"github.com/mr2/mr2/internal/base/memory"
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/schema"
)

// WriteBatch implements dataset.BatchEncoder. Pages end at the same rows as with Write.
func (e *encoder) WriteBatch(b *batch.Batch) (bad int32, _ error) {
	for rest := b.Rows; len(rest) > 0; {
		if e.isFull() {
			if err := e.endPages(); err != nil {
				return rest[0], err
			}
		}
		n, err := e.addColumns(b, rest[:min(len(rest), pageRows-e.rows)])
		if err != nil {
			return rest[n], err
		} else if err := e.allowPending(); err != nil {
			return rest[n-1], err
		}
		e.rows, rest = e.rows+n, rest[n:]
	}
	return 0, nil
}

func (f *rowField) columnOf(b *batch.Batch) batch.Vector {
	if f.side == 0 {
		return b.Keys.Field(f.offset)
	}
	return b.Values.Field(f.offset)
}

// addColumns returns how many of the rows the pages had room for, or else which is the first bad one.
func (e *encoder) addColumns(b *batch.Batch, rows []int32) (n int, first error) {
	n, first = e.admit(b, rows)
	for i := range e.fields {
		f := &e.fields[i]
		var err error
		switch column := f.columnOf(b); f.kind {
		case wordField:
			addWords[int64](f.chunk, column, rows[:n])
		case int32Field:
			addWords[int32](f.chunk, column, rows[:n])
		case decimalField:
			n, err = f.addDecimals(column, rows[:n])
		case stringField:
			n, err = f.addTexts(column, rows[:n])
		case otherField:
		}
		first = cmp.Or(f.blame(err), first)
	}
	return n, first
}

// admit counts rows as pending until the pages are full, and returns their number. It shreds their columns that have no loop of
// their own, since nothing else tells the size of those.
func (e *encoder) admit(b *batch.Batch, rows []int32) (int, error) {
	fixed, size, hasOthers := 0, 0, false
	for i := range e.fields {
		f := &e.fields[i]
		switch f.kind {
		case otherField:
			hasOthers = true
		case stringField:
			f.size, f.longest = measureTexts(f.columnOf(b), rows)
			fixed, size = fixed+wordSize+lengthSize, size+f.size
		default:
			fixed += wordSize
		}
	}
	if all := e.pending + fixed*len(rows) + size; !hasOthers && all < pagesBytes {
		e.pending = all
		return len(rows), nil
	}
	for n, row := range rows {
		if e.pending >= pagesBytes {
			return n, nil
		}
		e.pending += fixed
		bases := dataset.Bases{b.Keys.At(row), b.Values.At(row)}
		for _, f := range e.unsized {
			r := bases[f.side&1].Add(f.offset)
			if f.kind == stringField {
				e.pending += len(r.Text())
			} else if err := f.shredder.shred(e.chunks, r, 0); err != nil {
				return n, f.blame(err)
			}
		}
	}
	return len(rows), nil
}

func measureTexts(column batch.Vector, rows []int32) (size, longest int) {
	for _, row := range rows {
		n := len(*batch.At[string](column, row))
		size, longest = size+n, max(longest, n)
	}
	return size, longest
}

// extend lengthens a slice by n, and returns the new part.
func extend[T any](values *[]T, n int) []T {
	start := len(*values)
	*values = slices.Grow(*values, n)[:start+n]
	return (*values)[start:][:n]
}

//go:noinline
func addWords[T int32 | int64](c *chunkWriter, column batch.Vector, rows []int32) {
	words := extend(&c.words, len(rows))[:len(rows)]
	for i, row := range rows {
		words[i] = int64(*batch.At[T](column, row))
	}
}

// addDecimals, like addTexts, returns how many rows come before a bad one.
func (f *rowField) addDecimals(column batch.Vector, rows []int32) (int, error) {
	c, start := f.chunk, len(f.chunk.words)
	if copyDigits(extend(&c.words, len(rows)), column, rows, f.scale, f.limit) {
		return len(rows), nil
	}
	c.words = c.words[:start]
	for i, row := range rows {
		if err := f.shredder.put(c, column.At(row)); err != nil {
			return i, err
		}
	}
	return len(rows), nil
}

// copyDigits reports whether all the decimals have the scale, and digits below the limit.
//
//go:noinline
func copyDigits(words []int64, column batch.Vector, rows []int32, scale int8, limit int64) bool {
	words = words[:len(rows)]
	for i, row := range rows {
		d := batch.At[schema.DecimalWords](column, row)
		digits := int64(d.Low)
		if d.Scale != scale || d.High != digits>>63 || uint64(digits+limit-1) >= uint64(2*limit-1) {
			return false
		}
		words[i] = digits
	}
	return true
}

func (f *rowField) addTexts(column batch.Vector, rows []int32) (int, error) {
	c, d := f.chunk, &f.chunk.dictionary
	for i := 0; i < len(rows); i++ {
		switch rest := rows[i:]; {
		case d.closed:
			n, err := f.appendTexts(column, rest)
			return i + n, err
		case f.longest <= memory.MaxShort && len(d.words) > 0:
			i += d.indexTexts(column, rest, f.longest)
		}
		if i == len(rows) {
			break
		}
		if value := schema.ViewBytes(column.At(rows[i]).Text()); !c.addCounted(value) && !utf8.Valid(value) {
			return i, notUTF8(value)
		}
	}
	return len(rows), nil
}

// appendTexts adds strings that get no numbers.
func (f *rowField) appendTexts(column batch.Vector, rows []int32) (int, error) {
	c, start := f.chunk, len(f.chunk.data)
	c.data = slices.Grow(c.data, f.size+lengthSize*len(rows)+memory.MaxBlock)
	c.data = c.data[:copyTexts(memory.SpanOf(c.data), start, extend(&c.words, len(rows)), column, rows)]
	if f.longest < utf8.RuneSelf && utf8.Valid(c.data[start:]) { // The lengths between them are characters too.
		return len(rows), nil
	}
	for i, row := range rows {
		if value := schema.ViewBytes(column.At(row).Text()); !utf8.Valid(value) {
			return i, notUTF8(value)
		}
	}
	return len(rows), nil
}

// copyTexts writes plain values from at, and returns their end.
func copyTexts(data memory.Span, at int, words []int64, column batch.Vector, rows []int32) int {
	words = words[:len(rows)]
	for i, row := range rows {
		value := *batch.At[string](column, row)
		data.PutWord(at, uint64(len(value)))
		at += lengthSize
		if bytes := memory.SpanOfText(value); bytes.CanReadOn(len(value)) {
			data.PutBlock(at, bytes)
		} else {
			data.PutText(at, value)
		}
		words[i], at = wordOf(at, len(value)), at+len(value)
	}
	return at
}
