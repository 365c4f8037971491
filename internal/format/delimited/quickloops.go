package delimited

import (
	"bytes"
	"math"
	"time"

	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/scalar"
)

// These loops bet that a column's fields look alike. Any that does not is left to convertAny.

// loop names the one for a column.
type loop uint8

const (
	noLoop loop = iota
	floatLoop
	decimalLoop
	int32Loop
	int64Loop
	dateLoop
)

func loopFor(t *schema.Type) loop {
	switch {
	case t.Kind == schema.Float:
		return floatLoop
	case t.Kind == schema.Decimal:
		return decimalLoop
	case t.Kind == schema.Int && t.Logical == schema.Date:
		return dateLoop
	case t.Kind == schema.Int && t.Size == 4 && t.Bits == 0 && !t.Unsigned:
		return int32Loop
	}
	return noLoop
}

// convertNumbers bets that the numbers have as many decimals as the first.
func (q *quickParser) convertNumbers(column int, fields []span, rows []batchRow) {
	c, t, width, digits := &q.columns[column], q.general.columns[column].Type, len(q.columns), q.digits[:len(rows)]
	scale, most := 0, maxNumber
	switch {
	case c.loop == int32Loop:
		most = len("999999999")
	case c.loop == decimalLoop && t.Precision > 0:
		scale, most = t.Scale, t.Precision
	case c.loop != int64Loop:
		_, fraction, _ := bytes.Cut(q.window[fields[0].start:fields[0].end], []byte("."))
		scale = len(fraction)
	}
	readDigits(q.window, fields, width, digits, scale, most)
	for i := storeNumbers(c, digits, scale, rows); i < len(rows); i += storeNumbers(c, digits[i:], scale, rows[i:]) {
		q.convertAny(column, fields[i*width], &rows[i])
		i++
	}
}

// storeNumbers returns how many come before the first that has noDigits.
func storeNumbers(c *quickField, digits []int64, scale int, rows []batchRow) int {
	offset, loop, power := c.offset, c.loop, math.Pow10(scale)
	rows = rows[:len(digits)]
	for i, n := range digits {
		switch r := rows[i].base.Add(offset); {
		case n == noDigits:
			return i
		case loop == int64Loop:
			*schema.At[int64](r) = n
		case loop == floatLoop:
			*schema.At[float64](r) = float64(n) / power // Both are exact, so it is rounded once.
		case loop == int32Loop:
			*schema.At[int32](r) = int32(n)
		default:
			d := schema.At[schema.DecimalWords](r)
			d.Low, d.High, d.Scale = uint64(n), n>>63, int8(scale)
		}
	}
	return len(digits)
}

// month is one that a date has been read in.
type month struct {
	// prefix is its first eight bytes, such as "2026-01-".
	prefix uint64
	// dayZero is the day before its first.
	dayZero scalar.Date
	days    uint32
}

const (
	monthBits  = 9
	monthSlots = 1 << monthBits
)

// convertDates bets that a date's month has been met before.
func (q *quickParser) convertDates(column int, fields []span, rows []batchRow) {
	if q.months == nil {
		q.months = new([monthSlots]month)
	}
	line, width, offset, months := q.text, len(q.columns), q.columns[column].offset, q.months
	for i := range rows {
		f, date := fields[i*width], schema.At[scalar.Date](rows[i].base.Add(offset))
		prefix, tens, ones := line.Word(int(f.start)), line.Byte(int(f.start)+8)-'0', line.Byte(int(f.start)+9)-'0'
		m, day := &months[prefix*0x9E3779B97F4A7C15>>(64-monthBits)], 10*uint32(tens)+uint32(ones)
		if m.prefix == prefix && int(f.end-f.start) == len(time.DateOnly) && ones <= 9 && day-1 < m.days {
			*date = m.dayZero + scalar.Date(day)
		} else if q.columns[column].parse(q.window[f.start:f.end], schema.RefOf(date)) {
			// It has at least so many days.
			*m = month{prefix, *date - scalar.Date(day), max(28, day)}
		} else {
			q.convertAny(column, f, &rows[i])
		}
	}
}
