package ocf

import (
	"fmt"
	"math/big"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/samber/lo"
	"github.com/shopspring/decimal"

	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/scalar"
)

// scalar stores the usual pairs of types directly. Any other goes through its text, which is exact or is refused.
func (d *decoder) scalar(n *node, t *schema.Type) (decode, error) {
	meaning, unit := n.meaning()
	isInteger := n.kind == "int" || n.kind == "long"
	isBinary := n.kind == "bytes" || n.kind == "fixed"
	switch {
	case t.Logical == schema.Text || t.Kind == schema.Marshaled:
	case isInteger && t.Kind == schema.Int && (t.Logical == schema.Plain || t.Logical == schema.Date && meaning == isDate):
		return func(r schema.Ref) error {
			if v := d.long(); !t.SetInt(r, v) || !text.FitsBits(v, t) {
				return fmt.Errorf("%d does not fit %s", v, t)
			}
			return nil
		}, nil
	case (meaning == isInstant || meaning == isLocalTime) && t.Kind == schema.Time && t.Logical == schema.Plain:
		return func(r schema.Ref) error {
			*r.Time() = text.FromEpoch(d.long(), unit)
			if meaning == isLocalTime {
				*r.Time() = d.style.InZone(*r.Time())
			}
			return nil
		}, nil
	case t.Kind == schema.Float && (n.kind == "float" || n.kind == "double" && t.Size == 8 && t.Bits == 0):
		return func(r schema.Ref) error {
			t.SetFloat(r, d.float(n.kind))
			return nil
		}, nil
	case n.kind == "boolean" && t.Kind == schema.Bool:
		return func(r schema.Ref) error {
			*r.Bool() = d.boolean()
			return nil
		}, nil
	case n.kind == "string" && t.Kind == schema.String:
		return func(r schema.Ref) error {
			s := d.bytes()
			if !utf8.Valid(s) {
				return fmt.Errorf("%s is not UTF-8", text.Quote(s))
			}
			r.SetText(d.arena.String(s))
			return nil
		}, nil
	case isBinary && meaning == isPlain && !t.IsString():
		return nil, mismatch(n, t)
	}
	appendText, style := d.formatter(n), d.style
	if n.kind != "string" && (!isInteger || meaning != isPlain || t.Kind != schema.Time) { // A layout may say what a bare number counts.
		style, t = &d.plain, new(*t)
		t.Layout = ""
	}
	quick := style.Quick(t, d.arena)
	return func(r schema.Ref) (err error) {
		if d.formatted, err = appendText(d.formatted[:0]); err != nil || quick != nil && len(d.formatted) > 0 && quick(d.formatted, r) {
			return err
		}
		return style.Parse(d.formatted, t, r, d.arena)
	}, nil
}

// formatter returns what appends the text of the next value.
func (d *decoder) formatter(n *node) func(dst []byte) ([]byte, error) {
	meaning, unit := n.meaning()
	return func(dst []byte) ([]byte, error) {
		switch {
		case meaning == isDate:
			days := d.long()
			if days != int64(int32(days)) {
				return dst, fmt.Errorf("%d days are no date", days)
			}
			return scalar.Date(days).AppendText(dst)
		case meaning == isClock:
			units := d.long()
			if units < 0 || units > int64(24*time.Hour/unit) {
				return dst, fmt.Errorf("%d units of %s are no time of day", units, unit)
			}
			clock := time.Duration(units) * unit
			return time.Time{}.Add(clock).AppendFormat(fmt.Appendf(dst, "%02d", clock/time.Hour), ":04:05.999999999"), nil
		case meaning == isInstant:
			return text.FromEpoch(d.long(), unit).AppendFormat(dst, time.RFC3339Nano), nil
		case meaning == isLocalTime:
			return text.FromEpoch(d.long(), unit).AppendFormat(dst, "2006-01-02T15:04:05.999999999"), nil
		case meaning == isDecimal:
			return appendDecimal(dst, d.binary(n), n.scale)
		case meaning == isUUID && n.kind == "fixed":
			id, err := uuid.FromBytes(d.binary(n))
			return append(dst, id.String()...), err
		}
		switch n.kind {
		case "boolean":
			return strconv.AppendBool(dst, d.boolean()), nil
		case "int", "long":
			return strconv.AppendInt(dst, d.long(), 10), nil
		case "float", "double":
			return strconv.AppendFloat(dst, d.float(n.kind), 'f', -1, lo.Ternary(n.kind == "float", 32, 64)), nil
		case "enum":
			if i := d.choice(len(n.symbols)); i >= 0 {
				dst = append(dst, n.symbols[i]...)
			}
			return dst, nil
		}
		return append(dst, d.binary(n)...), nil
	}
}

// appendDecimal formats digits that are in two's complement, with the highest byte first.
func appendDecimal(dst, digits []byte, scale int) ([]byte, error) {
	isNegative := len(digits) > 0 && digits[0] >= 0x80
	if len(digits) <= 8 && scale <= scalar.MaxDigits {
		n := lo.Ternary[int64](isNegative, -1, 0)
		for _, b := range digits {
			n = n<<8 | int64(b)
		}
		return scalar.NewDecimal(n, scale).AppendText(dst)
	} else if len(digits) > text.MaxDecimalDigits || scale > text.MaxDecimalDigits {
		return dst, fmt.Errorf("a decimal is past the limit of %d digits", text.MaxDecimalDigits)
	}
	n := new(big.Int).SetBytes(digits)
	if isNegative {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(digits))))
	}
	return append(dst, decimal.NewFromBigInt(n, int32(-scale)).StringFixed(int32(scale))...), nil
}
