package delimited

import (
	"strings"

	"github.com/mr2/mr2/internal/base/byteset"
	"github.com/mr2/mr2/internal/base/digits"
	"github.com/mr2/mr2/internal/base/memory"
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/schema"
)

const (
	lowBits  = 0x0101010101010101
	highBits = 0x80 * lowBits
)

// quickWriter writes rows of strings and integers. It looks for delimiters in a short string as it copies that,
// and in a long one by counting those of the whole line. If it finds any, the general code starts again.
type quickWriter struct {
	columns    []quickColumn
	delimiters *byteset.Set
	// separators and quotes have that byte in each of their own.
	separators, quotes uint64
	// onlyControls is set if no delimiter is printable, as in TSV.
	onlyControls bool
	// A string of NULL's size and first byte might be NULL's text.
	nullSize  int
	nullFirst byte
}

type quickColumn struct {
	offset     uintptr
	fast       schema.Fast
	side, ends byte
}

// newQuickWriter returns nil if the dialect or a column does not suit one.
func newQuickWriter(d *Dialect, columns []dataset.Column) *quickWriter {
	if len(d.Separator) != 1 || d.Terminator != "" || d.Spreadsheet || d.Verbatim || d.Backslashes ||
		strings.ContainsAny(d.Null, "0123456789") || strings.ContainsAny(d.Separator, "-0123456789") {
		return nil
	}
	q := &quickWriter{nullSize: len(d.Null), nullFirst: (d.Null + "\n")[0]}
	q.delimiters = byteset.Of(d.Separator[0], '\n', '\r', d.quote())
	q.separators, q.quotes = uint64(d.Separator[0])*lowBits, uint64(d.quote())*lowBits
	q.onlyControls = max(d.Separator[0], d.quote()) <= '\r'
	for _, c := range columns {
		if c.Type.Fast == schema.NotFast {
			return nil
		}
		q.columns = append(q.columns, quickColumn{c.Offset, c.Type.Fast, byte(c.Side), d.Separator[0]})
	}
	q.columns[len(columns)-1].ends = '\n'
	return q
}

// format writes a row behind line and returns its end, or -1.
func (q *quickWriter) format(line []byte, row *dataset.Bases) int {
	end, isSuspect := q.formatUnchecked(line, row)
	if isSuspect && q.delimiters.Count(line[len(line):end]) != len(q.columns) {
		return -1
	}
	return end
}

// formatAll writes rows behind lines until those have a size, and returns how many. It counts their delimiters together,
// since reading a line that has just been written stalls. If there are too many, it writes none, and the rows are in doubt.
func (q *quickWriter) formatAll(lines []byte, size int, b *batch.Batch, rows []int32) (_ []byte, n int, areInDoubt bool) {
	start, needsCount := len(lines), false
	for ; n < len(rows) && len(lines) < size; n++ {
		end, isSuspect := q.formatUnchecked(lines, &dataset.Bases{b.Keys.At(rows[n]), b.Values.At(rows[n])})
		if end < 0 {
			break
		}
		lines, needsCount = lines[:end], needsCount || isSuspect
	}
	if !needsCount || q.delimiters.Count(lines[start:]) == n*len(q.columns) {
		return lines, n, false
	}
	return lines[:start], 0, true
}

// formatUnchecked is format that leaves it to its caller to count the delimiters of a suspect line.
func (q *quickWriter) formatUnchecked(line []byte, row *dataset.Bases) (end int, isSuspect bool) {
	out, at, limit := memory.SpanOf(line), len(line), cap(line)-memory.MaxBlock-memory.Slack
	var suspects uint64
	for _, c := range q.columns {
		r := row[c.side&1].Add(c.offset)
		if c.fast.IsText() {
			text, n := memory.SpanOfText(r.Text()), len(r.Text())
			if at+n > limit || text.IsNil() || n == q.nullSize && (n == 0 || text.Byte(0) == q.nullFirst) {
				return -1, false
			}
			if !text.CanReadOn(n) {
				out.PutText(at, r.Text())
				suspects = highBits
			} else if n <= 16 {
				first, second := text.Peek(0), text.Peek(8)
				inFirst, inSecond := memory.Masks(n)
				out.PutWord(at, first)
				out.PutWord(at+8, second)
				suspects |= q.suspects(first)&inFirst | q.suspects(second)&inSecond
			} else {
				out.PutBlock(at, text)
				suspects = highBits
			}
			at += n
		} else {
			v := *schema.At[int64](r)
			if c.fast == schema.FastInt64Cell {
				v = schema.Scalar[int64](schema.At[schema.Cell](r))
				if schema.At[schema.Cell](r).IsNull() {
					return -1, false
				}
			}
			size := uint64(v ^ v>>63 - v>>63)
			if at > limit || size >= 1e16 {
				return -1, false
			}
			out.PutByte(at, '-')
			at -= int(v >> 63)
			if size < 1e8 {
				at = digits.Put(out, at, digits.Eight(size))
			} else {
				at = digits.Put(out, at, digits.Eight(size/1e8)) + 8
				out.PutWord(at-8, digits.Eight(size%1e8)|digits.Zeros)
			}
		}
		out.PutByte(at, c.ends)
		at++
	}
	return at, suspects&highBits != 0
}

// suspects sets the high bit of each byte that is a delimiter, and of some others.
func (q *quickWriter) suspects(word uint64) uint64 {
	controls := (word - ('\r'+1)*lowBits) &^ word
	if q.onlyControls {
		return controls
	}
	separators, quotes := word^q.separators, word^q.quotes
	return controls | (separators-lowBits)&^separators | (quotes-lowBits)&^quotes
}
