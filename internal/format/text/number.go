package text

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	"github.com/shopspring/decimal"

	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/scalar"
)

// MaxDecimalDigits bounds the digits and exponent of shopspring's decimal, whose cost grows faster than their length.
const MaxDecimalDigits = 10_000

func (s *Style) parseNumber(text string, t *schema.Type, r schema.Ref) (expected string) {
	if layout := cmp.Or(t.Layout, s.NumberLayout); layout != "" {
		return parseInLayout(text, layout, t, r)
	}
	expected = parsePlainNumber(text, t, r)
	if expected != "" && strings.HasPrefix(text, minusSign) {
		text = "-" + text[len(minusSign):]
		expected = parsePlainNumber(text, t, r)
	}
	if expected != "" && money.MatchString(text) {
		expected += `; files.NumberLayout, or a column's own layout, reads amounts, given a layout such as "1.234,5 €" or "$1,234.5"`
	} else if expected != "" && groupedNumber.MatchString(text) && !isOnlyTooExact(text, t) {
		expected += `; files.NumberLayout, or a column's own layout, reads numbers such as "1.234,5" and "1,234.5"`
	}
	return expected
}

// isOnlyTooExact reports whether a decimal's one point is likelier to have too many digits after it than to group thousands.
func isOnlyTooExact(text string, t *schema.Type) bool {
	return t.Scale > 0 && strings.Count(text, ".") == 1 && !strings.Contains(text, ",")
}

var groupedNumber = regexp.MustCompile(`^[-+]?\d+([,' \x{A0}\x{202F}]\d|\.\d{3}([.,]|$))`)

func parsePlainNumber(text string, t *schema.Type, r schema.Ref) (expected string) {
	switch t.Kind {
	case schema.Int:
		if v, err := strconv.ParseInt(wholePart(text), 10, 64); err != nil || !t.SetInt(r, v) {
			return "an integer that fits " + t.Go.Kind().String()
		} else if !FitsBits(v, t) {
			return "an integer that fits " + t.String()
		}
	case schema.Uint:
		if v, err := strconv.ParseUint(strings.TrimPrefix(wholePart(text), "+"), 10, 64); err != nil || !t.SetUint(r, v) {
			return "an integer that fits " + t.Go.Kind().String()
		}
	case schema.Float:
		size := 8 * int(t.Size)
		if t.Bits != 0 {
			size = 32
		}
		v, err := strconv.ParseFloat(text, size)
		t.SetFloat(r, v)
		if err != nil {
			return "a number such as -1234.5"
		}
	default:
		return parseDecimal(text, t, r)
	}
	return ""
}

// FitsBits reports whether v is in the range that an integer column declares, if it does.
func FitsBits(v int64, t *schema.Type) bool {
	if t.Unsigned {
		return v>>t.Bits == 0
	}
	return t.Bits == 0 || v>>(t.Bits-1) == v>>63
}

// wholePart drops the fraction of a number such as 7.0. Three zeros could be thousands.
func wholePart(number string) string {
	if whole, fraction, _ := strings.Cut(number, "."); fraction == "0" || fraction == "00" {
		return whole
	}
	return number
}

func parseDecimal(text string, t *schema.Type, r schema.Ref) (expected string) {
	if t.Kind == schema.BigDecimal && (t.Precision == 0 || t.Precision > scalar.MaxDigits) {
		var err error
		if len(text) <= MaxDecimalDigits {
			if *r.BigDecimal(), err = decimal.NewFromString(text); err == nil && inDecimalRange(*r.BigDecimal()) {
				return ""
			}
		}
		return fmt.Sprintf("a decimal such as -1234.50, of up to %d digits", MaxDecimalDigits)
	}
	d, err := scalar.ParseDecimal(text)
	if err != nil {
		return fmt.Sprintf("a decimal such as -1234.50, of up to %d digits", scalar.MaxDigits)
	} else if !StoreDecimal(d, t, r) {
		return fmt.Sprintf("a decimal that fits DECIMAL(%d,%d)", t.Precision, t.Scale)
	}
	return ""
}

// StoreDecimal stores d in either kind of decimal, and reports whether it fits what the column declares.
func StoreDecimal(d scalar.Decimal, t *schema.Type, r schema.Ref) (ok bool) {
	if t.Precision != 0 && t.Precision <= scalar.MaxDigits {
		if d, ok = Fit(d, t.Precision, t.Scale); !ok {
			return false
		}
	}
	if t.Kind == schema.BigDecimal {
		*r.BigDecimal() = schema.Big(d)
	} else {
		*r.Decimal() = d
	}
	return true
}

// Fit returns d at a scale, and reports whether that is exact and within a precision.
func Fit(d scalar.Decimal, precision, scale int) (scalar.Decimal, bool) {
	exact := d
	if d.Scale() != scale {
		if d = d.Round(scale); d.Err() != nil || exact.Scale() > scale && !d.Equal(exact) {
			return exact, false
		}
	}
	high, low := d.Abs().Digits()
	if precision < len(powersOfTen) {
		return d, high == 0 && low < uint64(powersOfTen[precision])
	}
	return d, scalar.NewDecimal128(high, low, 0).Round(scalar.MaxDigits-precision).Err() == nil
}

var powersOfTen = [...]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

// FitAt is Fit for either kind of decimal at r.
func FitAt(t *schema.Type, r schema.Ref, precision, scale int) (d scalar.Decimal, err error) {
	if t.Kind == schema.Decimal {
		d, err = *r.Decimal(), r.Decimal().Err()
	} else if err = checkDecimalRange(*r.BigDecimal()); err == nil {
		d = schema.Small(*r.BigDecimal())
	}
	d, ok := Fit(d, precision, scale)
	if err == nil && !ok {
		err = fmt.Errorf("%s does not fit DECIMAL(%d,%d)", lo.Must(appendDecimal(nil, &schema.Type{Kind: t.Kind}, r)), precision, scale)
	}
	return d, err
}

func inDecimalRange(d decimal.Decimal) bool {
	return d.Exponent() >= -MaxDecimalDigits && d.Exponent() <= MaxDecimalDigits
}

func checkDecimalRange(d decimal.Decimal) error {
	if !inDecimalRange(d) {
		return fmt.Errorf("a decimal's exponent of %d is past the limit of %d", d.Exponent(), MaxDecimalDigits)
	}
	return nil
}

func appendDecimal(dst []byte, t *schema.Type, r schema.Ref) ([]byte, error) {
	if t.Precision != 0 && t.Precision <= scalar.MaxDigits {
		d, err := FitAt(t, r, t.Precision, t.Scale)
		if err != nil {
			return dst, err
		}
		return d.AppendText(dst)
	} else if t.Kind == schema.Decimal {
		return r.Decimal().AppendText(dst)
	} else if err := checkDecimalRange(*r.BigDecimal()); err != nil {
		return dst, err
	} else if d, ok := schema.Short(*r.BigDecimal()); ok {
		return d.AppendText(dst)
	}
	return append(dst, r.BigDecimal().StringFixed(max(0, -r.BigDecimal().Exponent()))...), nil
}

func (s *Style) appendNumber(dst []byte, t *schema.Type, r schema.Ref) (_ []byte, err error) {
	start, layout := len(dst), cmp.Or(t.Layout, s.NumberLayout)
	switch t.Kind {
	case schema.Int:
		dst = strconv.AppendInt(dst, t.Int(r), 10)
	case schema.Uint:
		dst = strconv.AppendUint(dst, t.Uint(r), 10)
	case schema.Float:
		v, notation, size := t.Float(r), byte('f'), 8*int(t.Size)
		if magnitude := math.Abs(v); !s.NoExponent && layout == "" && magnitude != 0 && (magnitude < 1e-6 || magnitude >= 1e21) {
			notation = 'g'
		}
		if t.Bits != 0 && float64(float32(v)) == v {
			size = 32
		}
		dst = strconv.AppendFloat(dst, v, notation, -1, size)
	default:
		dst, err = appendDecimal(dst, t, r)
	}
	if layout != "" {
		dst = localize(dst[:start], string(dst[start:]), layout)
	}
	return dst, err
}

// localize appends a plain number in a layout.
func localize(dst []byte, number, layout string) []byte {
	group, point, _ := schema.ParseNumberLayout(layout) // The plan has checked it.
	before, _, after := schema.CutCurrency(layout)
	number, isNegative := strings.CutPrefix(number, "-")
	if isNegative {
		dst = append(dst, '-')
	}
	dst = append(dst, before...)
	whole, fraction, hasPoint := strings.Cut(number, ".")
	for i, digit := range []byte(whole) {
		dst = append(dst, digit)
		if digit-'0' <= 9 && i < len(whole)-1 && (len(whole)-1-i)%3 == 0 {
			dst = append(dst, group...)
		}
	}
	if hasPoint {
		dst = append(append(dst, point...), fraction...)
	}
	return append(dst, after...)
}

// delocalize reverses localize. Groups must lie as thousands do, or as India's lakhs, or else the mark might be a point.
func delocalize(number, layout string) (plain string, ok bool) {
	group, point, _ := schema.ParseNumberLayout(layout)
	if group != "" && strings.TrimSpace(group) == "" {
		number, group = strings.ReplaceAll(strings.ReplaceAll(number, "\u00a0", " "), "\u202f", " "), " "
	}
	whole, fraction, _ := strings.Cut(number, point)
	if group != "" && strings.Contains(whole, group) {
		groups := strings.Split(whole, group)
		first, middle, last := strings.TrimLeft(groups[0], "+-"), groups[1:len(groups)-1], groups[len(groups)-1]
		if first == "" || first[0] == '0' || len(first) > 3 || len(last) != 3 ||
			slices.ContainsFunc(middle, func(g string) bool { return len(g) != 2 && len(g) != 3 }) {
			return "", false
		}
		whole = strings.Join(groups, "")
	}
	if fraction != "" {
		return whole + "." + fraction, true
	}
	return whole, !strings.Contains(whole, ".")
}
