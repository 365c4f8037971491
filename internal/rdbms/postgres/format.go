package postgres

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/convert"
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
	switch {
	case column.isArray && !plain.IsScalar() && (plain.Kind == schema.Slice || plain.Kind == schema.Array):
		return present(arrayFormatter(column, plain))
	case column.isArray:
	case column.oid == pgtype.ByteaOID && plain.IsString():
		return present(func(dst []byte, r schema.Ref) ([]byte, error) {
			return hex.AppendEncode(append(dst, `\x`...), schema.ViewBytes(r.Text())), nil
		})
	case plain.Kind == schema.String && plain.Logical == schema.Plain && column.recordType() == "string" && checkOf(column, plain) == nil:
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
	case plain.Kind == schema.Time && plain.Logical == schema.Plain &&
		(column.oid == pgtype.TimestampOID || column.oid == pgtype.TimestamptzOID):
		unit := column.unit()
		return present(func(dst []byte, r schema.Ref) ([]byte, error) {
			return r.Time().UTC().AppendFormat(dst, time.RFC3339Nano), checkTime(*r.Time(), unit)
		})
	case plain.Logical == schema.Duration && column.oid == pgtype.IntervalOID:
		unit := column.unit()
		return present(func(dst []byte, r schema.Ref) ([]byte, error) {
			if d := *schema.At[time.Duration](r); d%unit != 0 {
				return dst, fmt.Errorf("%s is finer than the column keeps", d)
			}
			return fmt.Append(dst, plain.Int(r)/1000, " microseconds"), nil
		})
	}
	if check := checkOf(column, plain); check != nil && !column.isArray {
		return present(checked(general, check))
	}
	return present(general)
}

// checkOf returns what refuses the text of a value that the column would round or cut, or nil.
func checkOf(column columnType, t *schema.Type) func(value string) error {
	const moneyDigits = 19
	if precision, scale, ok := column.sizes(); ok {
		return func(value string) error { return convert.CheckDecimal(value, precision, scale) }
	}
	oid := column.oid
	switch {
	case oid == moneyOID:
		plain := strings.NewReplacer("$", "", ",", "")
		return func(value string) error {
			return convert.CheckDecimal(plain.Replace(value), moneyDigits, int(column.modifier))
		}
	case oid == pgtype.Float4OID && t.Kind == schema.Float && t.Size > 4:
		return convert.CheckFloat32
	case oid == pgtype.Float4OID && t.Kind != schema.Float:
		return func(value string) error { return convert.CheckFloat(value, 32) }
	case oid == pgtype.Float8OID && t.Kind != schema.Float:
		return func(value string) error { return convert.CheckFloat(value, 64) }
	case oid == pgtype.TimestampOID || oid == pgtype.TimeOID:
		return func(value string) error { return convert.CheckTime(value, column.secondDigits(), false) }
	case oid == pgtype.TimestamptzOID || oid == pgtype.TimetzOID || oid == pgtype.IntervalOID:
		return func(value string) error { return convert.CheckTime(value, column.secondDigits(), true) }
	case oid == pgtype.DateOID:
		return convert.CheckDate
	}
	return nil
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

func checked(format formatter, check func(value string) error) formatter {
	return func(dst []byte, r schema.Ref) ([]byte, error) {
		start := len(dst)
		dst, err := format(dst, r)
		if err != nil {
			return dst, err
		}
		return dst, check(schema.View(dst[start:]))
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

func arrayFormatter(column columnType, t *schema.Type) formatter {
	kind := t.Elem.NonNull().Kind
	isNested := !t.Elem.IsScalar() && (kind == schema.Slice || kind == schema.Array) && !column.isJSON()
	element := formatterOf(lo.Ternary(isNested, column, column.element()), t.Elem)
	var formatted []byte
	return func(dst []byte, r schema.Ref) (_ []byte, err error) {
		dst = append(dst, '{')
		for i := 0; i < t.Len(r) && err == nil; i++ {
			if i > 0 {
				dst = append(dst, ',')
			}
			if t.Elem.IsNull(t.Index(r, i)) {
				dst = append(dst, "NULL"...)
			} else {
				formatted, err = element(formatted[:0], t.Index(r, i))
				if isNested {
					dst = append(dst, formatted...)
				} else {
					dst = append(dst, '"')
					for _, b := range formatted {
						if b == '"' || b == '\\' {
							dst = append(dst, '\\')
						}
						dst = append(dst, b)
					}
					dst = append(dst, '"')
				}
			}
			err = text.InElement(i, err)
		}
		return append(dst, '}'), err
	}
}
