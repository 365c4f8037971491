package postgres

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
)

// The server loads COPY's binary format in about half the time of its text.
const (
	binaryHeader  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	binaryTrailer = "\xff\xff"
	binaryNull    = "\xff\xff\xff\xff"
	jsonbVersion  = 1
	// epochDay is 2000-01-01, from which the server counts.
	epochDay    = 10957
	epochMicros = epochDay * int64(24*time.Hour/time.Microsecond)
)

// binaryFormatterOf returns nil unless t is the natural type for the column. It refuses what formatterOf does.
func binaryFormatterOf(column columnType, t *schema.Type) formatter {
	plain, asText := t.NonNull(), formatterOf(column, t.NonNull())
	var format formatter
	oid := column.oid
	switch {
	case column.isArray:
	case oid == pgtype.TextOID || oid == pgtype.VarcharOID || oid == pgtype.BPCharOID || oid == pgtype.JSONOID:
		format = asText
	case oid == pgtype.JSONBOID:
		format = func(dst []byte, r schema.Ref) ([]byte, error) { return asText(append(dst, jsonbVersion), r) }
	case oid == pgtype.DateOID && plain.Logical != schema.Text && (plain.Logical == schema.Date || plain.Kind == schema.Time):
		style := new(text.Style)
		format = func(dst []byte, r schema.Ref) ([]byte, error) {
			date, err := style.DateAt(plain, r)
			return binary.BigEndian.AppendUint32(dst, uint32(date-epochDay)), cmp.Or(err, checkYear(date.Time()))
		}
	case oid == pgtype.UUIDOID && plain.Logical == schema.UUID && plain.Kind != schema.String,
		oid == pgtype.BoolOID && plain.Logical == schema.Plain && plain.Kind == schema.Bool:
		format = func(dst []byte, r schema.Ref) ([]byte, error) { return append(dst, plain.Memory(r)...), nil }
	case plain.Logical != schema.Plain:
	case oid == pgtype.ByteaOID && plain.IsString():
		format = func(dst []byte, r schema.Ref) ([]byte, error) { return append(dst, r.Text()...), nil }
	case column.isInteger() && plain.Kind == schema.Int:
		bits := column.bits()
		format = func(dst []byte, r schema.Ref) ([]byte, error) {
			n := plain.Int(r)
			return binary.BigEndian.AppendUint64(dst, uint64(n)<<(64-bits))[:len(dst)+bits/8], checkBits(n, bits)
		}
	case oid == pgtype.Float8OID && plain.Kind == schema.Float && plain.Size == 8:
		format = func(dst []byte, r schema.Ref) ([]byte, error) {
			return binary.BigEndian.AppendUint64(dst, math.Float64bits(plain.Float(r))), nil
		}
	case oid == pgtype.Float4OID && plain.Kind == schema.Float && plain.Size == 4:
		format = func(dst []byte, r schema.Ref) ([]byte, error) {
			return binary.BigEndian.AppendUint32(dst, math.Float32bits(*schema.At[float32](r))), nil
		}
	case (oid == pgtype.TimestampOID || oid == pgtype.TimestamptzOID) && plain.Kind == schema.Time:
		unit := column.unit()
		format = func(dst []byte, r schema.Ref) ([]byte, error) {
			return binary.BigEndian.AppendUint64(dst, uint64(r.Time().UnixMicro()-epochMicros)), checkTime(*r.Time(), unit)
		}
	case oid == pgtype.NumericOID && (plain.Kind == schema.Decimal || plain.Kind == schema.BigDecimal):
		var formatted []byte
		format = func(dst []byte, r schema.Ref) (_ []byte, err error) {
			if formatted, err = asText(formatted[:0], r); err != nil {
				return dst, err
			}
			return appendNumeric(dst, schema.View(formatted))
		}
	}
	if format == nil {
		return nil
	}
	return throughNullable(t, format)
}

// appendNumeric writes the likes of -12.5 in digits of base 10,000, after their count, the first one's weight, a sign and the scale.
func appendNumeric(dst []byte, number string) ([]byte, error) {
	const places, negative = 4, 0x4000
	unsigned, isNegative := strings.CutPrefix(number, "-")
	whole, fraction, _ := strings.Cut(unsigned, ".")
	before, after := (len(whole)+places-1)/places, (len(fraction)+places-1)/places
	header := [...]int{before + after, before - 1, 0, len(fraction)}
	if isNegative {
		header[2] = negative
	}
	for _, field := range header {
		dst = binary.BigEndian.AppendUint16(dst, uint16(field))
	}
	digit, filled := 0, places*before-len(whole)
	for _, part := range [...]string{whole, fraction, "000"[:places*after-len(fraction)]} {
		for _, c := range []byte(part) {
			if c-'0' > 9 {
				return dst, fmt.Errorf("%s is not a plain number", text.Quote([]byte(number)))
			} else if digit, filled = 10*digit+int(c-'0'), filled+1; filled == places {
				dst, digit, filled = binary.BigEndian.AppendUint16(dst, uint16(digit)), 0, 0
			}
		}
	}
	return dst, nil
}
