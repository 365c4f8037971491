package scalar

import (
	"bytes"
	"database/sql/driver"
	"fmt"
	"math/bits"
	"strconv"
	"strings"
)

// ParseDecimal reads a number such as -1234.50 or 1.5e-3, and keeps its scale.
// The error for one that does not fit wraps [ErrOverflow].
func ParseDecimal(text string) (Decimal, error) {
	number, exponent, valid := text, int64(0), true
	if i := strings.IndexAny(text, "eE"); i >= 0 {
		var err error
		exponent, err = strconv.ParseInt(text[i+1:], 10, 32)
		number, valid = text[:i], err == nil
	}
	number, negative := strings.CutPrefix(number, "-")
	if !negative {
		number = strings.TrimPrefix(number, "+")
	}
	whole, fraction, _ := strings.Cut(number, ".")
	// The zeros at the end wait, since there may be more of them than fit.
	m, zeros, fits := uint128{}, 0, true
	for _, part := range [...]string{whole, fraction} {
		for _, digit := range []byte(part) {
			zeros, valid = zeros+1, valid && digit-'0' <= 9
			if digit != '0' && fits {
				m, fits = m.shifted(zeros)
				m, zeros = m.plus(uint64(digit-'0')), 0
			}
		}
	}
	if !valid || len(whole)+len(fraction) == 0 {
		return Decimal{}, fmt.Errorf("scalar: %.60q is not a decimal such as -1234.50", text)
	}
	writtenScale := int64(len(fraction)) - exponent
	if m == (uint128{}) && fits {
		return NewDecimal(0, int(min(max(writtenScale, 0), MaxDigits))), nil
	}
	for scale, least := min(max(writtenScale, 0), MaxDigits), writtenScale-int64(zeros); fits && scale >= max(0, least); scale-- {
		if digits, ok := m.shifted(int(min(scale-least, MaxDigits))); ok {
			return signed(digits, negative, int(scale)), nil
		}
	}
	return Decimal{}, fmt.Errorf("%w: %.60q", ErrOverflow, text)
}

// MustParseDecimal is [ParseDecimal] for a constant. It panics on an error.
func MustParseDecimal(text string) Decimal {
	d, err := ParseDecimal(text)
	if err != nil {
		panic(err)
	}
	return d
}

// String returns every digit of d's scale, or "overflow".
func (d Decimal) String() string {
	text, err := d.MarshalText()
	if err != nil {
		return "overflow"
	}
	return string(text)
}

// AppendText implements [encoding.TextAppender].
func (d Decimal) AppendText(dst []byte) ([]byte, error) {
	if d.scale < 0 {
		return dst, ErrOverflow
	} else if d.high < 0 {
		dst = append(dst, '-')
	}
	var digits [MaxDigits + 1]byte
	m, first, point := d.magnitude(), len(digits), len(digits)-d.Scale()
	upper, word := uint64(0), m.low
	if m.high != 0 {
		upper, word = bits.Div64(m.high, m.low, tenTo(wordDigits))
	}
	for word|upper != 0 || first >= point {
		first--
		digits[first], word = '0'+byte(word%10), word/10
		if first == len(digits)-wordDigits && upper != 0 {
			upper, word = 0, upper
		}
	}
	dst = append(dst, digits[first:point]...)
	if d.scale > 0 {
		dst = append(append(dst, '.'), digits[point:]...)
	}
	return dst, nil
}

// MarshalText implements [encoding.TextMarshaler].
func (d Decimal) MarshalText() ([]byte, error) { return d.AppendText(nil) }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Decimal) UnmarshalText(text []byte) (err error) {
	*d, err = ParseDecimal(string(text))
	return err
}

// MarshalJSON writes a number.
func (d Decimal) MarshalJSON() ([]byte, error) { return d.AppendText(nil) }

// UnmarshalJSON reads a number, with or without quotes. A null changes nothing.
func (d *Decimal) UnmarshalJSON(text []byte) error {
	if string(text) == "null" {
		return nil
	}
	return d.UnmarshalText(bytes.Trim(text, `"`))
}

// Value implements [driver.Valuer], as text.
func (d Decimal) Value() (driver.Value, error) { return d.String(), d.Err() }

// Scan implements [database/sql.Scanner]. A float is taken as its shortest text.
func (d *Decimal) Scan(value any) (err error) {
	if text, ok := value.([]byte); ok {
		return d.UnmarshalText(text)
	}
	*d, err = ParseDecimal(fmt.Sprint(value))
	return err
}
