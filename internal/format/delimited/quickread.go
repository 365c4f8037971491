package delimited

import (
	"bytes"
	"cmp"
	"strings"
	"unicode/utf8"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/byteset"
	"github.com/mr2/mr2/internal/base/memory"
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
)

// Strings are cut from a copy of a window of the text, which a kept one pins.
// A kept record also pins those of its neighbours.
const (
	windowSize       = 14 << 10
	recordWindowSize = 6 << 10
)

// quickParser reads the usual rows: it finds the delimiters of a whole window at
// once, cuts a batch of rows, and converts them a column at a time. A row that is unusual or wrong is left to the
// general parser, which starts it again.
type quickParser struct {
	general    *delimitedParser
	columns    []quickField
	delimiters *byteset.Set
	size       int
	separator  byte
	copies     bool
	// NULL's text, of up to eight bytes, or else a length that no field has.
	nullWord, nullMask uint64
	nullSize           int
	isNumberNull       bool

	window       []byte
	text, copied memory.Span
	// marks are the places of the delimiters from at on.
	marks, places []uint16
	at            int

	// The batch: values of the row type, and the fields of each.
	values schema.Ref
	rows   []batchRow
	fields []span
	// positions and lines are those of the rows.
	positions, lines []int64
	// digits and months serve the loops.
	digits []int64
	months *[monthSlots]month
}

type quickField struct {
	offset uintptr
	fast   schema.Fast
	// parse, if set, takes the usual spelling of a column that is not fast. Some kinds of those have a loop of their own.
	parse text.Quick
	loop  loop
}

// span is where a field lies in the window, inside any quotes.
type span struct{ start, end uint16 }

type batchRow struct {
	base  schema.Ref
	start int
	// unusual leaves it to the general parser.
	unusual bool
}

// newQuickParser returns nil if the dialect does not suit one.
func newQuickParser(p *delimitedParser, h *head, records bool) *quickParser {
	if len(p.Separator) > 1 || len(p.Null) > 8 || h.decoded || p.Verbatim || p.QuotedNull || p.Backslashes || p.Terminator != "" ||
		string(h.newline) != "\n" ||
		p.MaxRecord < windowSize || len(p.columns) == 0 {
		return nil
	}
	q := &quickParser{general: p, size: windowSize, separator: (p.Separator + "\n")[0], nullSize: len(p.Null)}
	if records {
		q.size = recordWindowSize
	}
	q.delimiters = byteset.Of(q.separator, '\n', '\r', p.quote())
	q.isNumberNull = strings.ContainsAny(p.Null, "0123456789")
	q.nullMask, _ = memory.Masks(q.nullSize)
	q.nullWord = memory.SpanOf(append([]byte(p.Null), make([]byte, 8)...)).Word(0)
	for _, c := range p.columns {
		field := quickField{offset: c.Offset}
		if c.Type != nil {
			if field.fast = c.Type.Fast; field.fast == schema.NotFast || !field.fast.IsText() && p.style.NumberLayout != "" {
				field.fast, field.parse = schema.NotFast, p.style.Quick(c.Type, p.arena)
				if field.parse != nil && !q.isNumberNull {
					field.loop = loopFor(c.Type)
				}
			} else if field.fast == schema.FastInt64 && !q.isNumberNull {
				field.loop, field.parse = int64Loop, p.style.Quick(c.Type, p.arena)
			}
		}
		q.columns, q.copies = append(q.columns, field), q.copies || field.fast.IsText()
	}
	return q
}

// load takes whole lines from the start of unread, and returns how many bytes
// that is. If ok is false, they are for the general parser.
func (q *quickParser) load(unread []byte) (size int, ok bool) {
	window := unread[:max(0, min(len(unread), q.size, cap(unread)-byteset.Block))]
	window = window[:bytes.LastIndexByte(window, '\n')+1]
	if len(window) == 0 || !q.general.Binary && !utf8.Valid(window) {
		return len(window), false
	}
	if len(q.places) < len(window)+byteset.Block {
		q.places = make([]uint16, min(q.size, 2*len(window))+byteset.Block)
	}
	if q.copies {
		q.copied = memory.SpanOfText(string(window))
	}
	q.window, q.text, q.marks, q.at = window, memory.SpanOf(window), q.delimiters.Find(window, q.places), 0
	return len(window), true
}

// skipTo moves on to a line that starts inside the window.
func (q *quickParser) skipTo(at int) {
	for q.at = at; int(q.marks[0]) < at; {
		q.marks = q.marks[1:]
	}
}

// cutRows finds the fields of as many rows as a batch holds, and returns their number. It stops before a row that starts
// past the limit, or that it cannot cut.
func (q *quickParser) cutRows(limit int) int {
	width, misses := len(q.columns), 0
	for n := 0; n < len(q.rows); n++ {
		if misses < maxMisses {
			plain := q.cutPlainRows(n, limit)
			n, misses = n+plain, lo.Ternary(plain == 0, misses+1, 0)
		}
		if n == len(q.rows) {
			break
		}
		q.rows[n].start, q.rows[n].unusual = q.at, false
		if q.at >= limit || !q.cut(q.fields[n*width:][:width]) {
			return n
		}
	}
	return len(q.rows)
}

// After maxMisses rows with quotes, the rest of their batch is expected to have them too.
const maxMisses = 3

// cut finds the fields of the next row and moves past it, or reports false.
// The window ends with a newline, so the marks cannot run out before one is met.
func (q *quickParser) cut(fields []span) bool {
	line, marks, start, next := q.text, q.marks, q.at, 0
	for i := range fields {
		end := int(marks[next])
		after := end
		if line.Byte(end) == '"' {
			for line.Byte(int(marks[next+1])) == q.separator {
				next++
			}
			if end != start || line.Byte(int(marks[next+1])) != '"' || marks[next+2] != marks[next+1]+1 {
				return false
			}
			start, end, after, next = start+1, int(marks[next+1]), int(marks[next+2]), next+2
		}
		delimiter := line.Byte(after)
		if i < len(fields)-1 {
			next++
			if delimiter != q.separator {
				return false
			}
		} else if delimiter != '\n' {
			next++
			if delimiter != '\r' || line.Byte(after+1) != '\n' {
				return false
			}
		}
		fields[i], start = span{uint16(start), uint16(end)}, after+1
	}
	q.at, q.marks = int(marks[next])+1, marks[next+1:]
	return true
}

// readQuickly sends rows that start before end, until the window ends or one cannot be cut.
func (r *reader) readQuickly(q *quickParser, end int64) error {
	step, s, width := r.step, &r.scanner, len(q.columns)
	first, origin, rowSize := q.at, s.offset-int64(q.at), len(q.window)*width/len(q.marks)
	limit, size, more := int(min(int64(len(q.window)), end-origin)), r.target.Shape.Go.Size(), true
	q.grow(r.target.Shape, len(q.marks)/width)
	for r.linesPassed = s.lines; more; {
		n := q.cutRows(limit)
		more = n == len(q.rows)
		rows := q.rows[:n]
		for i := 0; i < n && !r.filler.Plain; i++ {
			rows[i].base = r.filler.BeginAt(q.values.Add(uintptr(i)*size), rowSize)
		}
		for i := 0; i < width && n > 0; i++ {
			q.convert(i, rows)
		}
		if err := r.sendQuick(q, rows, origin); err != nil {
			return err
		}
	}
	s.advance(q.at - first)
	s.lines, step.BytesIn = r.linesPassed, step.BytesIn+int64(q.at-first)
	return nil
}

// sendQuick sends a batch whose window starts at origin. Between its runs of usual rows, the general parser takes the others.
func (r *reader) sendQuick(q *quickParser, rows []batchRow, origin int64) (err error) {
	values := batch.Vector{First: q.values, Stride: r.target.Shape.Go.Size()}
	for from := 0; from < len(rows) && err == nil; {
		to := from
		positions, lines, firstLine := q.positions[:len(rows)], q.lines[:len(rows)], r.linesPassed-int64(from)
		for ; to < len(rows) && !rows[to].unusual; to++ {
			positions[to], lines[to] = origin+int64(rows[to].start), firstLine+int64(to)
		}
		if to > from {
			err = cmp.Or(r.flush(), r.send(values, q.positions, q.lines, batch.Range(from, to)))
		} else {
			r.position, to = origin+int64(rows[from].start), from+1
			record, _, _ := bytes.Cut(q.window[rows[from].start:], []byte("\n"))
			err = r.deliver(q.general.parse, bytes.TrimSuffix(record, []byte("\r")))
		}
		if err == nil {
			r.linesPassed, from = r.linesPassed+int64(to-from), to
		}
	}
	return err
}
