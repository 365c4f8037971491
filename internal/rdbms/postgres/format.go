package postgres

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/samber/lo"
	"github.com/shopspring/decimal"

	"github.com/mr2/mr2/internal/format/json"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
)

// formatter appends a value that is not NULL, as the server reads its type.
type formatter func(dst []byte, r schema.Ref) ([]byte, error)

// formatterOf refuses what the server would round or cut without a word. It also refuses the usual
// misfits, since only here is their line known.
func formatterOf(column columnType, t *schema.Type) formatter {
	plain, style := t.NonNull(), new(text.Style)
	if plain.Layout != "" { // That is for files.
		plain = new(*plain)
		plain.Layout = ""
	}
	present := func(format formatter) formatter { return throughNullable(t, format) }
	general := func(dst []byte, r schema.Ref) ([]byte, error) { return json.AppendField(style, dst, plain, r) }
	precision, scale, hasScale := column.sizes()
	switch {
	case column.isArray && !plain.IsScalar() && (plain.Kind == schema.Slice || plain.Kind == schema.Array):
		return present(arrayFormatter(column, plain))
	case column.isArray:
	case column.oid == pgtype.ByteaOID && plain.IsString():
		return present(func(dst []byte, r schema.Ref) ([]byte, error) {
			return hex.AppendEncode(append(dst, `\x`...), schema.ViewBytes(r.Text())), nil
		})
	case plain.Kind == schema.String && plain.Logical == schema.Plain && column.recordType() == "string":
		return present(func(dst []byte, r schema.Ref) ([]byte, error) {
			return append(dst, r.Text()...), checkText(r.Text(), column.length())
		})
	case plain.Kind == schema.Int && plain.Logical == schema.Plain && column.isInteger():
		bits := column.bits()
		return present(func(dst []byte, r schema.Ref) ([]byte, error) {
			return strconv.AppendInt(dst, plain.Int(r), 10), checkBits(plain.Int(r), bits)
		})
	case plain.Kind == schema.Time && column.oid == pgtype.DateOID:
		return present(func(dst []byte, r schema.Ref) ([]byte, error) {
			date, err := style.DateAt(plain, r)
			return append(dst, date.String()...), err
		})
	case plain.Kind == schema.Time && plain.Logical == schema.Plain && (column.oid == pgtype.TimestampOID || column.oid == pgtype.TimestamptzOID):
		unit := column.unit()
		return present(func(dst []byte, r schema.Ref) ([]byte, error) {
			return r.Time().UTC().AppendFormat(dst, time.RFC3339Nano), checkTime(*r.Time(), unit)
		})
	case plain.Logical == schema.Duration && column.oid == pgtype.IntervalOID:
		return present(func(dst []byte, r schema.Ref) ([]byte, error) {
			if d := *schema.At[time.Duration](r); d%time.Microsecond != 0 {
				return dst, fmt.Errorf("%s is finer than a microsecond: Truncate it", d)
			}
			return fmt.Append(dst, plain.Int(r)/1000, " microseconds"), nil
		})
	case hasScale:
		return present(checked(general, func(number string) bool { return fitsNumeric(number, precision, scale) }, fmt.Sprintf("numeric(%d,%d)", precision, scale)))
	case column.oid == pgtype.Float4OID && plain.Size > 4:
		return present(checked(general, fitsReal, "a real"))
	}
	return present(general)
}

// throughNullable makes a formatter of t out of one of what it holds.
func throughNullable(t *schema.Type, format formatter) formatter {
	if t.Kind != schema.Nullable {
		return format
	}
	return func(dst []byte, r schema.Ref) ([]byte, error) {
		_, r, _ = t.Deref(r)
		return format(dst, r)
	}
}

func checkBits(n int64, bits int) error {
	if n<<(64-bits)>>(64-bits) != n {
		return fmt.Errorf("%d does not fit an integer of %d bits", n, bits)
	}
	return nil
}

func checkYear(at time.Time) error {
	const first, end = -62135596800, 253402300800
	if at.Unix() < first || at.Unix() >= end {
		return fmt.Errorf("%s is outside the years 1 to 9999", at)
	}
	return nil
}

func checkTime(at time.Time, unit time.Duration) error {
	if uint32(at.Nanosecond())%uint32(unit) != 0 {
		return fmt.Errorf("%s is finer than the column's %s: Truncate it", at.Format(time.RFC3339Nano), unit)
	}
	return checkYear(at)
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

// checkText takes a length of 0 for any.
func checkText(value string, length int) error {
	if strings.IndexByte(value, 0) >= 0 || !utf8.ValidString(value) {
		return errors.New("PostgreSQL's text cannot hold a zero byte, or bytes that are not UTF-8")
	} else if length > 0 && len(value) > length && utf8.RuneCountInString(strings.TrimRight(value, " ")) > length {
		return fmt.Errorf("%s has more than %d characters", text.Quote([]byte(value)), length)
	}
	return nil
}

// fitsNumeric leaves what is no number for the server to refuse.
func fitsNumeric(number string, precision, scale int) bool {
	whole, fraction, _ := strings.Cut(strings.TrimLeft(number, "-0"), ".")
	if len(whole) <= precision-scale && len(fraction) <= scale && !strings.ContainsAny(number, "eE") {
		return true
	}
	d, err := decimal.NewFromString(number)
	if err != nil {
		return true
	}
	return max(d.Exponent(), -d.Exponent()) < text.MaxDecimalDigits && d.Round(int32(scale)).Equal(d) && d.Abs().LessThan(decimal.New(1, int32(precision-scale)))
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
