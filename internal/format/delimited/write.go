package delimited

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/samber/lo"
	"golang.org/x/text/transform"

	"github.com/mr2/mr2/internal/base/byteset"
	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/json"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// NewFormat returns the format that writes these columns.
func NewFormat(d Dialect, style text.Style, columns []dataset.Column) (dataset.Format, error) {
	var err error
	switch {
	case len(columns) == 0:
		err = errors.New("there are no columns to write")
	case d.Syntax == Lines && len(columns) > 1:
		err = fmt.Errorf("lines hold one column, and there are %d; stage.NewValuesMapper drops a key", len(columns))
	case d.Syntax == JSON:
		err = distinctMembers(jsonParts(columns))
	case d.Header:
		err = dataset.DistinctNames(columns)
	}
	if d.Syntax == Lines {
		d.Separator = "\n"
	}
	return dataset.Format{
		Need: pool.Need{Buffers: 1, Heap: d.Compression.writeHeap},
		NewEncoder: func(step *task.Step) dataset.Encoder {
			return NewEncoder(d, style, columns, step.Task.Buffer(), step.Task.AllowRecord)
		},
	}, err
}

// NewEncoder returns an encoder that writes through buffer, and asks before it holds a row larger than that.
func NewEncoder(d Dialect, style text.Style, columns []dataset.Column, buffer []byte, allowRecord func(size int) error) dataset.Encoder {
	e := &encoder{
		Dialect:     d,
		style:       style,
		columns:     columns,
		allowRecord: allowRecord,
		buffer:      buffer,
		terminator:  cmp.Or(d.Terminator, "\n"),
	}
	for _, c := range columns {
		e.isPlain = append(e.isPlain, isPlain(&d, &style, c.Type.NonNull()))
	}
	e.special = byteset.Of((d.Separator + "\n")[0], e.terminator[0], '\r', '"')
	if d.Syntax == JSON {
		e.json = json.LineEncoder{Style: &e.style, Parts: jsonParts(columns)}
	} else if style.NumberLayout == "" {
		e.quick = newQuickWriter(&d, columns)
	}
	return e
}

// isPlain reports whether t is a number, a date or a time, none of which could be mistaken for a delimiter or NULL.
func isPlain(d *Dialect, style *text.Style, t *schema.Type) bool {
	const digits = "0123456789"
	usual := t.Layout == "" && (t.Logical == schema.Plain || t.Logical == schema.Date)
	return usual && (t.IsNumber() || t.Kind == schema.Time) && style.NumberLayout == "" &&
		(style.TimeLayout == "" || t.Kind != schema.Time && t.Logical != schema.Date) &&
		!strings.ContainsAny(d.Separator+d.Terminator, digits+"+-.:eTZNaInf") && !strings.ContainsAny(d.Null, digits+"aI")
}

type encoder struct {
	Dialect
	style       text.Style
	columns     []dataset.Column
	allowRecord func(size int) error
	terminator  string
	// isPlain marks the columns that never need quotes.
	isPlain []bool
	// special holds the bytes that may need quoting.
	special *byteset.Set
	quick   *quickWriter // nil if the rows do not suit one
	json    json.LineEncoder
	// carefulRows is how many more are checked one at a time.
	carefulRows int

	bases                  dataset.Bases
	buffer, pending, field []byte
	out                    io.Writer
	closers                []io.Closer // outermost first
	compressor             compressor
	// hasWritten is set once the file has its first bytes.
	hasWritten bool
}

func (e *encoder) Begin(file io.Writer) (err error) {
	e.out, e.closers, e.pending = file, e.closers[:0], e.buffer[:0]
	e.hasWritten = false
	if e.Compression.newWriter != nil {
		if e.compressor == nil {
			if e.compressor, err = e.Compression.newWriter(); err != nil {
				return err
			}
		}
		if err := e.compressor.begin(file); err != nil {
			return err
		}
		e.out, e.closers = e.compressor, append(e.closers, e.compressor)
	}
	if e.Charset != nil {
		converter := transform.NewWriter(e.out, e.Charset.NewEncoder())
		e.out, e.closers = converter, append([]io.Closer{converter}, e.closers...)
	}
	for i := 0; e.Header && i < len(e.columns); i++ {
		if e.pending, err = e.appendText(e.pending, []byte(e.columns[i].Name), false); err != nil {
			return fmt.Errorf("in the header: %w", err)
		}
		e.pending = e.endField(e.pending, i)
	}
	return nil
}

func (e *encoder) endField(line []byte, i int) []byte {
	end := e.Separator
	if i == len(e.columns)-1 {
		end = e.terminator
	}
	if len(end) == 1 {
		return append(line, end[0])
	}
	return append(line, end...)
}

// AppendRow implements dataset.LineEncoder.
func (e *encoder) AppendRow(line []byte, row *dataset.Bases) ([]byte, error) {
	if q := e.quick; q != nil {
		if end := q.format(line, row); end >= 0 {
			return line[:end], nil
		}
	} else if e.Syntax == JSON {
		return e.json.Append(line, row)
	}
	return e.appendFields(line, row)
}

// WriteRows implements dataset.LineEncoder.
func (e *encoder) WriteRows(lines []byte) error {
	if len(lines) < len(e.buffer)/2 {
		e.pending = append(e.pending, lines...)
		return e.flushIfFull()
	}
	err := e.flush()
	e.pending = lines
	return cmp.Or(err, e.flush())
}

func (e *encoder) Write(row *dataset.Bases) (err error) {
	if e.pending, err = e.AppendRow(e.pending, row); err != nil || len(e.pending) < len(e.buffer)/2 {
		return err
	}
	return e.flushLarge()
}

// flushLarge is flushIfFull after a row of any size.
func (e *encoder) flushLarge() error {
	if len(e.pending) > 2*len(e.buffer) {
		if err := e.allowRecord(len(e.pending) - len(e.buffer)/2); err != nil {
			return err
		}
	}
	return e.flushIfFull()
}

// AppendRows implements dataset.LineEncoder.
func (e *encoder) AppendRows(lines []byte, size int, b *batch.Batch, rows []int32) (_ []byte, n int, err error) {
	// Rows with delimiters come in company, so the quick way is not tried again soon.
	const rowsAfterDoubt = 8 * batch.Max
	for size = max(size, len(lines)+1); n < len(rows) && len(lines) < size; {
		done, areInDoubt := 0, false
		if e.quick != nil && e.carefulRows == 0 {
			lines, done, areInDoubt = e.quick.formatAll(lines, size, b, rows[n:])
		}
		if done == 0 {
			e.carefulRows = lo.Ternary(areInDoubt, rowsAfterDoubt, max(0, e.carefulRows-1))
			e.bases = dataset.Bases{b.Keys.At(rows[n]), b.Values.At(rows[n])}
			if lines, err = e.AppendRow(lines, &e.bases); err != nil {
				return lines, n, err
			}
		}
		n += max(1, done)
	}
	return lines, n, nil
}

// WriteBatch implements dataset.BatchEncoder.
func (e *encoder) WriteBatch(b *batch.Batch) (bad int32, err error) {
	for rest, n := b.Rows, 0; len(rest) > 0; rest = rest[n:] {
		if e.pending, n, err = e.AppendRows(e.pending, len(e.buffer)/2, b, rest); err != nil {
			return rest[n], err
		}
		if err := e.flushLarge(); err != nil {
			return rest[n-1], err
		}
	}
	return 0, nil
}

func (e *encoder) flushIfFull() error {
	if len(e.pending) < len(e.buffer)/2 {
		return nil
	}
	return e.flush()
}

func (e *encoder) flush() error {
	// Readers drop a byte-order mark, so text that starts with that character needs one before it.
	if !e.hasWritten && bytes.HasPrefix(e.pending, []byte(utf8Mark)) {
		if _, err := io.WriteString(e.out, utf8Mark); err != nil {
			return err
		}
	}
	e.hasWritten = e.hasWritten || len(e.pending) > 0
	_, err := e.out.Write(e.pending)
	e.pending = e.buffer[:0]
	return err
}

func (e *encoder) End() error {
	err := e.flush()
	for _, closer := range e.closers {
		err = cmp.Or(err, closer.Close())
	}
	return err
}

func (e *encoder) appendFields(line []byte, row *dataset.Bases) (_ []byte, err error) {
	for i := range e.columns {
		c := &e.columns[i]
		r, fast := c.In(row), c.Type.Fast
		switch {
		case fast == schema.FastString:
			line, err = e.appendText(line, schema.ViewBytes(r.Text()), false)
		case fast == schema.FastInt64 && e.isPlain[i]:
			line = strconv.AppendInt(line, *schema.At[int64](r), 10)
		case c.Type.IsNull(r):
			line = append(line, e.Null...)
			if e.Syntax == Lines {
				err = errors.New("a line cannot hold NULL")
			}
		case fast == schema.FastStringCell:
			line, err = e.appendText(line, schema.ViewBytes(r.Text()), e.Syntax != Lines)
		case fast == schema.FastInt64Cell && e.isPlain[i]:
			line = strconv.AppendInt(line, schema.Scalar[int64](schema.At[schema.Cell](r)), 10)
		case e.isPlain[i]:
			line, err = e.style.Append(line, c.Type, r)
		default:
			line, err = e.appendOther(line, c.Type, r)
		}
		if err != nil {
			return line, text.AtColumn(c.Name, i+1, err)
		}
		line = e.endField(line, i)
	}
	return line, nil
}

func (e *encoder) appendOther(line []byte, t *schema.Type, r schema.Ref) (_ []byte, err error) {
	if e.field, err = json.AppendField(&e.style, e.field[:0], t, r); err != nil {
		return line, err
	}
	if plain := t.NonNull(); !t.IsString() && plain.Logical != schema.Text && plain.Kind != schema.Marshaled {
		return e.appendCarefully(line, e.field, t.AllowsNull()) // A negative number is no formula.
	}
	return e.appendText(line, e.field, t.AllowsNull() && e.Syntax != Lines)
}

func (e *encoder) appendText(line, field []byte, nullable bool) ([]byte, error) {
	if e.Verbatim {
		return append(line, field...), nil
	}
	if e.Spreadsheet && len(field) > 0 && strings.IndexByte("=+-@\t\r", field[0]) >= 0 {
		field = append([]byte{'\''}, field...)
	}
	return e.appendCarefully(line, field, nullable)
}

func (e *encoder) appendCarefully(line, field []byte, nullable bool) ([]byte, error) {
	if written := append(line, field...); len(field) > 0 && len(field) != len(e.Null) &&
		cap(written)-len(written) >= byteset.Block && e.special.Count(written[len(line):]) == 0 {
		return written, nil
	}
	// The end of a field and the start of a long delimiter could form a delimiter too early.
	collides := func(delimiter string) bool {
		if len(delimiter) == 1 {
			return bytes.IndexByte(field, delimiter[0]) >= 0
		}
		return strings.Index(string(field)+delimiter, delimiter) < len(field)
	}
	breaks := collides(e.Separator) || collides(e.terminator) || e.Terminator == "" && bytes.IndexByte(field, '\r') >= 0
	looksNull := string(field) == e.Null
	switch {
	case e.Backslashes && (breaks || looksNull || bytes.ContainsAny(field, "\"\r\n")):
		return append(append(append(line, '"'), strings.ReplaceAll(strings.ReplaceAll(string(field), `\`, `\\`), `"`, `\"`)...), '"'), nil
	case e.Syntax == CSV && (breaks || looksNull || bytes.ContainsAny(field, "\"\r\n")):
		return append(append(append(line, '"'), bytes.ReplaceAll(field, []byte(`"`), []byte(`""`))...), '"'), nil
	case breaks:
		return line, fmt.Errorf("%s holds the separator or a line break, which plain text cannot; CSV can", text.Quote(field))
	case looksNull && nullable && e.Null != "":
		return line, fmt.Errorf("%s would read back as NULL; choose another text for NULL", text.Quote(field))
	}
	return append(line, field...), nil
}

func distinctMembers(parts []json.Part) error {
	return dataset.DistinctNames(lo.FlatMap(parts, func(p json.Part, _ int) []dataset.Column {
		distinct := lo.UniqBy(p.Members, func(m schema.Member) string { return strings.ToLower(m.Name) })
		return lo.Map(distinct, func(m schema.Member, _ int) dataset.Column { return dataset.Column{Field: m.Field} })
	}))
}

func jsonParts(columns []dataset.Column) []json.Part {
	sides := lo.PartitionBy(columns, func(c dataset.Column) int { return c.Side })
	return lo.Map(sides, func(columns []dataset.Column, _ int) json.Part {
		return json.NewPart(columns[0].Side, columns[0].Shape, dataset.FieldsOf(columns))
	})
}
