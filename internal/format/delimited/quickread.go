package delimited

import (
	"bytes"
	"unicode/utf8"

	"github.com/mr2/mr2/internal/base/byteset"
	"github.com/mr2/mr2/internal/base/memory"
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
// once, and then only cuts. A row that is unusual or wrong is left to the
// general parser, which starts it again.
type quickParser struct {
	general    *delimitedParser
	columns    []quickField
	others     []int // the columns that general must convert
	delimiters *byteset.Set
	size       int
	separator  byte
	copies     bool
	// NULL's text, of up to eight bytes, or else a length that no field has.
	nullWord, nullMask uint64
	nullSize           int

	window       []byte
	text, copied memory.Span
	// marks are the places of the delimiters from at on.
	marks, places []uint16
	at            int
}

type quickField struct {
	offset uintptr
	fast   schema.Fast
	parse  text.Quick // may be nil
	// start and end are where the field of the latest row lies, if it is not fast.
	start, end int32
	quoted     bool
}

// newQuickParser returns nil if the dialect does not suit one.
func newQuickParser(p *delimitedParser, h *head, records bool) *quickParser {
	if len(p.Separator) > 1 || len(p.Null) > 8 || h.decoded || p.Verbatim || p.QuotedNull || p.Backslashes || p.Terminator != "" || string(h.newline) != "\n" ||
		p.MaxRecord < windowSize || len(p.columns) == 0 {
		return nil
	}
	q := &quickParser{general: p, size: windowSize, separator: (p.Separator + "\n")[0], nullSize: len(p.Null)}
	if records {
		q.size = recordWindowSize
	}
	q.delimiters = byteset.Of(q.separator, '\n', '\r', p.quote())
	q.nullMask, _ = memory.Masks(q.nullSize)
	q.nullWord = memory.SpanOf(append([]byte(p.Null), make([]byte, 8)...)).Word(0)
	for i, c := range p.columns {
		field := quickField{offset: c.Offset}
		if c.Type != nil {
			if field.fast = c.Type.Fast; field.fast == schema.NotFast || !field.fast.IsText() && p.style.NumberLayout != "" {
				field.fast, field.parse, q.others = schema.NotFast, p.style.Quick(c.Type, p.arena), append(q.others, i)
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
	if len(q.places) < len(window) {
		q.places = make([]uint16, min(q.size, 2*len(window)))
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

// cut fills the fast columns of the next row and returns the mark of its newline, or -1.
// The window ends with one, so the marks cannot run out before it is met.
func (q *quickParser) cut(base schema.Ref) int {
	line, marks, start, next := q.text, q.marks, q.at, 0
	for i := range q.columns {
		c, end := &q.columns[i], int(marks[next])
		after, quoted := end, false
		if line.Byte(end) == '"' {
			for line.Byte(int(marks[next+1])) == q.separator {
				next++
			}
			if end != start || line.Byte(int(marks[next+1])) != '"' || marks[next+2] != marks[next+1]+1 {
				return -1
			}
			start, end, after, next, quoted = start+1, int(marks[next+1]), int(marks[next+2]), next+2, true
		}
		if delimiter := line.Byte(after); i < len(q.columns)-1 {
			if next++; delimiter != q.separator {
				return -1
			}
		} else if delimiter != '\n' {
			if next++; delimiter != '\r' || line.Byte(after+1) != '\n' {
				return -1
			}
		}
		switch r, n := base.Add(c.offset), end-start; {
		case c.fast == schema.FastString:
			*schema.At[string](r) = q.copied.Text(start, n)
		case c.fast == schema.NotFast:
			c.start, c.end, c.quoted = int32(start), int32(end), quoted
		case n == q.nullSize && line.Word(start)&q.nullMask == q.nullWord && !quoted:
			if c.fast == schema.FastInt64 { // A new record's cells are NULL already.
				return -1
			}
		case c.fast == schema.FastStringCell:
			*schema.At[string](r) = q.copied.Text(start, n)
		default:
			var negative int
			if line.Byte(start) == '-' {
				negative = 1
			}
			start, n = start+negative, n-negative
			v, bad := text.EightDigits(line.Word(start), (n-1)&7+1)
			if n > 8 {
				low, lowBad := text.EightDigits(line.Word(end-8), 8)
				v, bad = v*1e8+low, bad|lowBad
			}
			if bad != 0 || uint(n-1) >= 16 {
				return -1
			} else if signed := int64(v) ^ -int64(negative) + int64(negative); c.fast == schema.FastInt64 {
				*schema.At[int64](r) = signed
			} else {
				schema.SetScalar(schema.At[schema.Cell](r), signed)
			}
		}
		start = after + 1
	}
	return next
}

func (q *quickParser) convertOthers(base schema.Ref) bool {
	for _, i := range q.others {
		c := &q.columns[i]
		field, r := q.window[c.start:c.end], base.Add(c.offset)
		if c.parse != nil && (len(field) != q.nullSize || string(field) != q.general.Null) && c.parse(field, r) {
			continue
		} else if q.general.store(field, c.quoted, &q.general.columns[i], r) != nil {
			return false
		}
	}
	return true
}

// readQuickly sends rows that start before end, until the window ends or one is unusual.
func (r *reader) readQuickly(q *quickParser, end int64) (err error) {
	step, s := r.step, &r.scanner
	first, origin, rowSize := q.at, s.offset-int64(q.at), len(q.window)*len(q.columns)/len(q.marks)
	r.linesPassed = s.lines
	for limit := int(min(int64(len(q.window)), end-origin)); q.at < limit; r.linesPassed++ {
		base := r.filler.Begin(rowSize)
		last := q.cut(base)
		if last < 0 || q.others != nil && !q.convertOthers(base) {
			break
		}
		r.position = origin + int64(q.at)
		q.at, q.marks = int(q.marks[last])+1, q.marks[last+1:]
		if err = step.Send(schema.RefOf(&r.position), r.filler.Row); err != nil {
			break
		}
	}
	s.advance(q.at - first)
	s.lines, step.BytesIn = r.linesPassed, step.BytesIn+int64(q.at-first)
	return err
}
