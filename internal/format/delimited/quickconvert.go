package delimited

import (
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
)

// A batch stays in the first cache.
const batchRows, batchBytes = 128, 16 << 10

// grow makes the batch as large as it may be, unless that is more than rows.
func (q *quickParser) grow(shape *schema.Shape, rows int) {
	if rows = max(1, min(rows, batchRows, batchBytes/max(int(shape.Go.Size()), 16*len(q.columns)))); rows > len(q.rows) {
		q.values, q.rows, q.fields = schema.NewVector(shape.Go, rows), make([]batchRow, rows), make([]span, rows*len(q.columns))
		q.positions, q.lines, q.digits = make([]int64, rows), make([]int64, rows), make([]int64, rows)
		for i := range q.rows {
			q.rows[i].base = q.values.Add(uintptr(i) * shape.Go.Size())
		}
	}
}

// convert fills one column of the batch.
func (q *quickParser) convert(column int, rows []batchRow) {
	c, fields := &q.columns[column], q.fields[column:]
	switch {
	case q.general.columns[column].Type == nil:
	case c.fast.IsText():
		q.convertTexts(c, fields, rows)
	case c.loop == dateLoop:
		q.convertDates(column, fields, rows)
	case c.loop != noLoop:
		q.convertNumbers(column, fields, rows)
	case c.fast != schema.NotFast:
		q.convertIntegers(c, fields, rows)
	default:
		for i := range rows {
			q.convertAny(column, fields[i*len(q.columns)], &rows[i])
		}
	}
}

func (q *quickParser) isQuoted(f span) bool {
	return f.start > 0 && q.window[f.start-1] == '"' && q.general.Syntax == CSV
}

func (q *quickParser) isNull(f span) bool {
	return int(f.end-f.start) == q.nullSize && q.text.Word(int(f.start))&q.nullMask == q.nullWord && !q.isQuoted(f)
}

// convertTexts, like convertIntegers, leaves a NULL alone, since a new record's cells are NULL already.
func (q *quickParser) convertTexts(c *quickField, fields []span, rows []batchRow) {
	copied, width, offset := q.copied, len(q.columns), c.offset
	for i := range rows {
		if f := fields[i*width]; c.fast == schema.FastString || !q.isNull(f) {
			*schema.At[string](rows[i].base.Add(offset)) = copied.Text(int(f.start), int(f.end-f.start))
		}
	}
}

func (q *quickParser) convertIntegers(c *quickField, fields []span, rows []batchRow) {
	line, width, offset := q.text, len(q.columns), c.offset
	for i := range rows {
		f := fields[i*width]
		if c.fast == schema.FastInt64Cell && q.isNull(f) {
			continue
		}
		var negative int
		if line.Byte(int(f.start)) == '-' {
			negative = 1
		}
		start, n := int(f.start)+negative, int(f.end-f.start)-negative
		v, bad := text.EightDigits(line.Word(start), (n-1)&7+1)
		if n > 8 {
			low, lowBad := text.EightDigits(line.Word(int(f.end)-8), 8)
			v, bad = v*1e8+low, bad|lowBad
		}
		signed := int64(v) ^ -int64(negative) + int64(negative)
		if bad != 0 || uint(n-1) >= 16 || q.isNumberNull && q.isNull(f) {
			rows[i].unusual = true
		} else if c.fast == schema.FastInt64 {
			*schema.At[int64](rows[i].base.Add(offset)) = signed
		} else {
			schema.SetScalar(schema.At[schema.Cell](rows[i].base.Add(offset)), signed)
		}
	}
}

func (q *quickParser) convertAny(column int, f span, row *batchRow) {
	c := &q.columns[column]
	field, r := q.window[f.start:f.end], row.base.Add(c.offset)
	if c.parse == nil || q.isNull(f) || !c.parse(field, r) {
		row.unusual = row.unusual || q.general.store(field, q.isQuoted(f), &q.general.columns[column], r) != nil
	}
}
