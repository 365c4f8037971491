package postgres

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/samber/lo"
	"github.com/shopspring/decimal"

	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/json"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/rdbms"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// formatter appends a value that is not NULL, as the server reads its type.
type formatter func(dst []byte, r schema.Ref) ([]byte, error)

type copier struct {
	*driver
	step       *task.Step
	conn       *pgx.Conn // nil until there are rows to send
	table      string
	from       []dataset.Column
	columns    []rdbms.Column
	formatters []formatter
	// batch is the number's text, between its tabs.
	batch        string
	lines, value []byte
}

func (d *driver) NewLoader(step *task.Step, table string, from []dataset.Column, columns []rdbms.Column, batch int64) (rdbms.Loader, error) {
	c := &copier{driver: d, step: step, table: table, from: from, columns: columns, batch: strconv.FormatInt(batch, 10) + "\t"}
	for i, column := range columns {
		c.formatters = append(c.formatters, formatterOf(unpack(column.Detail), from[i].Type))
	}
	return c, nil
}

func (c *copier) Add(row *dataset.Bases, number int64) (err error) {
	lines := c.lines
	for i, format := range c.formatters {
		start, r := len(lines), c.from[i].In(row)
		if c.from[i].Type.IsNull(r) {
			lines = append(lines, "\\N\t"...)
			continue
		} else if lines, err = format(lines, r); err != nil {
			return text.InColumn(c.columns[i].Name, err)
		}
		lines = append(c.escape(lines, start), '\t')
	}
	if c.lines = append(strconv.AppendInt(append(lines, c.batch...), number, 10), '\n'); len(c.lines) >= rdbms.BatchBytes {
		return c.Flush()
	}
	return nil
}

// escape rewrites the value from start on, if COPY would take any of it for its own.
func (c *copier) escape(lines []byte, start int) []byte {
	if !slices.ContainsFunc(lines[start:], func(b byte) bool { return b == '\\' || b <= '\r' }) {
		return lines
	}
	c.value, lines = append(c.value[:0], lines[start:]...), lines[:start]
	for _, b := range c.value {
		if special := strings.IndexByte("\\\t\n\r", b); special >= 0 {
			lines = append(lines, '\\', `\tnr`[special])
		} else {
			lines = append(lines, b)
		}
	}
	return lines
}

func (c *copier) Flush() (err error) {
	ctx := c.step.Task.Context
	if len(c.lines) == 0 {
		return nil
	} else if c.conn == nil {
		if c.conn, err = c.connect(ctx, "SET TimeZone = UTC"); err != nil {
			return err
		}
	}
	_, err = c.conn.PgConn().CopyFrom(ctx, bytes.NewReader(c.lines), "COPY "+c.table+" FROM STDIN")
	c.step.BytesOut, c.lines = c.step.BytesOut+int64(len(c.lines)), c.lines[:0]
	return explained(err)
}

func (c *copier) Close() {
	if c.conn != nil {
		hangUp(c.conn)
		c.conn = nil
	}
}

// formatterOf refuses what the server would round or cut without a word.
func formatterOf(column columnType, t *schema.Type) formatter {
	plain, style := t.NonNull(), new(text.Style)
	if plain.Layout != "" { // That is for files.
		plain = new(*plain)
		plain.Layout = ""
	}
	present := func(format formatter) formatter {
		if t.Kind != schema.Nullable {
			return format
		}
		return func(dst []byte, r schema.Ref) ([]byte, error) {
			_, r, _ = t.Deref(r)
			return format(dst, r)
		}
	}
	general := func(dst []byte, r schema.Ref) ([]byte, error) { return json.AppendField(style, dst, plain, r) }
	_, scale, hasScale := column.sizes()
	switch {
	case column.isArray && !plain.IsScalar() && (plain.Kind == schema.Slice || plain.Kind == schema.Array):
		return present(arrayFormatter(column, plain))
	case column.isArray:
	case column.oid == pgtype.ByteaOID && plain.IsString():
		return present(func(dst []byte, r schema.Ref) ([]byte, error) {
			return hex.AppendEncode(append(dst, `\x`...), schema.ViewBytes(r.Text())), nil
		})
	case plain.Kind == schema.String && plain.Logical == schema.Plain && column.recordType() == "string":
		return present(func(dst []byte, r schema.Ref) ([]byte, error) { return append(dst, r.Text()...), nil })
	case plain.Kind == schema.Int && plain.Logical == schema.Plain && column.isInteger():
		return present(func(dst []byte, r schema.Ref) ([]byte, error) { return strconv.AppendInt(dst, plain.Int(r), 10), nil })
	case plain.Kind == schema.Time && column.oid == pgtype.DateOID:
		return present(func(dst []byte, r schema.Ref) ([]byte, error) {
			date, err := style.DateAt(plain, r)
			return append(dst, date.String()...), err
		})
	case plain.Kind == schema.Time && plain.Logical == schema.Plain && (column.oid == pgtype.TimestampOID || column.oid == pgtype.TimestamptzOID):
		unit := int(math.Pow10(9 - int(lo.Ternary(column.modifier < 0, 6, column.modifier))))
		return present(func(dst []byte, r schema.Ref) ([]byte, error) {
			if r.Time().Nanosecond()%unit != 0 {
				return dst, fmt.Errorf("%s is finer than the column's %s: Truncate it", r.Time().Format(time.RFC3339Nano), time.Duration(unit))
			}
			return r.Time().UTC().AppendFormat(dst, time.RFC3339Nano), nil
		})
	case plain.Logical == schema.Duration && column.oid == pgtype.IntervalOID:
		return present(func(dst []byte, r schema.Ref) ([]byte, error) {
			if d := *schema.At[time.Duration](r); d%time.Microsecond != 0 {
				return dst, fmt.Errorf("%s is finer than a microsecond: Truncate it", d)
			}
			return fmt.Append(dst, plain.Int(r)/1000, " microseconds"), nil
		})
	case hasScale:
		return present(checked(general, func(number string) bool { return fitsScale(number, scale) }, fmt.Sprint("a numeric of scale ", scale)))
	case column.oid == pgtype.Float4OID && plain.Size > 4:
		return present(checked(general, fitsReal, "a real"))
	}
	return present(general)
}

func checked(format formatter, fits func(spelled string) bool, what string) formatter {
	return func(dst []byte, r schema.Ref) ([]byte, error) {
		start := len(dst)
		dst, err := format(dst, r)
		if err == nil && !fits(schema.View(dst[start:])) {
			err = fmt.Errorf("%s does not fit %s", text.Quote(dst[start:]), what)
		}
		return dst, err
	}
}

// fitsScale leaves what is no number for the server to refuse.
func fitsScale(number string, scale int) bool {
	if _, fraction, _ := strings.Cut(number, "."); len(fraction) <= scale && !strings.ContainsAny(number, "eE") {
		return true
	}
	d, err := decimal.NewFromString(number)
	return err != nil || d.Exponent() > -text.MaxDecimalDigits && (d.Exponent() >= int32(-scale) || d.Round(int32(scale)).Equal(d))
}

// fitsReal reports whether the server would spell the same number again.
func fitsReal(number string) bool {
	f, err := strconv.ParseFloat(number, 64)
	again, _ := strconv.ParseFloat(strconv.FormatFloat(f, 'g', -1, 32), 64)
	return err != nil || math.IsNaN(f) || again == f || float64(float32(f)) == f
}

func arrayFormatter(column columnType, t *schema.Type) formatter {
	kind := t.Elem.NonNull().Kind
	isNested := !t.Elem.IsScalar() && (kind == schema.Slice || kind == schema.Array) && !column.isJSON()
	element := formatterOf(lo.Ternary(isNested, column, column.element()), t.Elem)
	var spelled []byte
	return func(dst []byte, r schema.Ref) (_ []byte, err error) {
		dst = append(dst, '{')
		for i := 0; i < t.Len(r) && err == nil; i++ {
			if i > 0 {
				dst = append(dst, ',')
			}
			if t.Elem.IsNull(t.Index(r, i)) {
				dst = append(dst, "NULL"...)
			} else if spelled, err = element(spelled[:0], t.Index(r, i)); isNested {
				dst = append(dst, spelled...)
			} else {
				dst = append(dst, '"')
				for _, b := range spelled {
					if b == '"' || b == '\\' {
						dst = append(dst, '\\')
					}
					dst = append(dst, b)
				}
				dst = append(dst, '"')
			}
			err = text.InElement(i, err)
		}
		return append(dst, '}'), err
	}
}
