// Package text converts scalars to and from the text of files, and matches the names of columns.
package text

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/mr2/mr2/internal/schema"
)

// MaxDecimalDigits bounds a decimal's digits and exponent, whose cost grows faster than their length.
const MaxDecimalDigits = 10_000

// ErrNull is the error for a NULL in a column that cannot hold one.
var ErrNull = errors.New("found NULL; a column that may be NULL must be a pointer")

// Style says how times are spelled. The zero Style reads ISO 8601 in UTC and writes RFC 3339.
type Style struct {
	TimeLayout string
	// Millis puts three digits of milliseconds after the layout, with no point before them.
	Millis bool
	// NoExponent writes every digit of a float.
	NoExponent bool
	// Zone is that of times read without one, and of all times written.
	Zone *time.Location
}

var isoLayouts = []string{
	time.RFC3339, time.DateTime, time.DateOnly, "2006-01-02T15:04:05", "2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z07",
	"2006-01-02T15:04:05Z0700", "2006-01-02 15:04:05 Z0700", "2006-01-02 15:04", "2006-01-02T15:04", "2006-1-2",
	"2006/1/2", "2006/1/2 15:04:05", "2006/1/2 15:04", "2 Jan 2006", "2-Jan-2006", "Jan 2, 2006", "2 January 2006", "January 2, 2006",
	"2 Jan 2006 15:04:05", "2-Jan-2006 15:04:05", "Jan 2, 2006 15:04:05",
}

// Quote shows a piece of input in a message.
func Quote(text []byte) string {
	const longest = 120
	if len(text) > longest {
		return fmt.Sprintf("%q...", text[:longest])
	}
	return fmt.Sprintf("%q", text)
}

// Parse stores a scalar that is not NULL. Spaces around anything but a string do not count.
func (s *Style) Parse(text []byte, t *schema.Type, r schema.Ref, arena *schema.Arena) error {
	t, r = t.Fill(r)
	trimmed := schema.View(bytes.TrimSpace(text))
	var expected string
	switch t.Kind {
	case schema.String:
		r.SetText(arena.String(text))
	case schema.Bytes:
		*r.Bytes() = arena.Bytes(text)
	case schema.Int:
		if v, err := strconv.ParseInt(wholePart(trimmed), 10, 64); err != nil || !t.SetInt(r, v) {
			expected = "an integer that fits " + t.Go.Kind().String()
		}
	case schema.Uint:
		if v, err := strconv.ParseUint(strings.TrimPrefix(wholePart(trimmed), "+"), 10, 64); err != nil || !t.SetUint(r, v) {
			expected = "an integer that fits " + t.Go.Kind().String()
		}
	case schema.Float:
		v, err := strconv.ParseFloat(trimmed, 8*int(t.Size))
		if t.SetFloat(r, v); err != nil {
			expected = "a number such as -1234.5"
		}
	case schema.Bool:
		switch strings.ToLower(trimmed) {
		case "true", "t", "1", "yes", "y":
			*r.Bool() = true
		case "false", "f", "0", "no", "n":
			*r.Bool() = false
		default:
			expected = "true or false"
		}
	case schema.Time:
		expected = s.parseTime(strings.Clone(trimmed), r.Time()) // A parsed zone keeps a piece of the text.
	case schema.Decimal:
		if !parseDecimal(trimmed, r.Decimal()) {
			expected = fmt.Sprintf("a decimal such as -1234.50, of up to %d digits", MaxDecimalDigits)
		}
	}
	if expected != "" {
		return fmt.Errorf("found %s, expected %s", Quote(text), expected)
	}
	return nil
}

// wholePart drops the fraction of a number such as 7.0. Three zeros could be thousands.
func wholePart(number string) string {
	if whole, fraction, _ := strings.Cut(number, "."); fraction == "0" || fraction == "00" {
		return whole
	}
	return number
}

func parseDecimal(text string, d *decimal.Decimal) bool {
	if len(text) > MaxDecimalDigits {
		return false
	}
	var err error
	*d, err = decimal.NewFromString(text)
	return err == nil && inDecimalRange(*d)
}

func inDecimalRange(d decimal.Decimal) bool {
	return d.Exponent() >= -MaxDecimalDigits && d.Exponent() <= MaxDecimalDigits
}

func (s *Style) parseTime(text string, t *time.Time) (expected string) {
	zone, layouts := time.UTC, isoLayouts
	if s.Zone != nil {
		zone = s.Zone
	}
	if s.TimeLayout != "" {
		layouts = []string{s.TimeLayout}
	}
	var millis uint64
	if s.Millis {
		cut := max(0, len(text)-3)
		var err error
		if millis, err = strconv.ParseUint(text[cut:], 10, 10); err != nil {
			return "a time that ends in three digits of milliseconds"
		}
		text = text[:cut]
	}
	for _, layout := range layouts {
		var err error
		if *t, err = time.ParseInLocation(layout, text, zone); err == nil {
			if s.Millis && t.Nanosecond() != 0 { // Go takes a fraction after the seconds in any layout.
				return "a time with one fraction of a second"
			}
			*t = t.Add(time.Duration(millis) * time.Millisecond)
			return ""
		}
	}
	if strings.Contains(s.TimeLayout, "yy") {
		return "a time in the layout " + s.TimeLayout + ", but a layout is Go's, such as 2006-01-02"
	} else if s.TimeLayout != "" {
		return "a time in the layout " + s.TimeLayout
	}
	return "a date such as 2024-01-31 or 2024-01-31T09:30:00Z; any other spelling needs a time layout, since day and month could be swapped"
}

// Append writes a scalar that is not NULL.
func (s *Style) Append(dst []byte, t *schema.Type, r schema.Ref) ([]byte, error) {
	t, r, _ = t.Deref(r)
	switch t.Kind {
	case schema.String:
		return append(dst, r.Text()...), nil
	case schema.Bytes:
		return append(dst, *r.Bytes()...), nil
	case schema.Int:
		return strconv.AppendInt(dst, t.Int(r), 10), nil
	case schema.Uint:
		return strconv.AppendUint(dst, t.Uint(r), 10), nil
	case schema.Bool:
		return strconv.AppendBool(dst, *r.Bool()), nil
	case schema.Float:
		v, format := t.Float(r), byte('f')
		if size := math.Abs(v); !s.NoExponent && size != 0 && (size < 1e-6 || size >= 1e21) {
			format = 'g'
		}
		return strconv.AppendFloat(dst, v, format, -1, 8*int(t.Size)), nil
	case schema.Time:
		return s.appendTime(dst, *r.Time())
	case schema.Decimal:
		d := *r.Decimal()
		if !inDecimalRange(d) {
			return dst, fmt.Errorf("a decimal's exponent of %d is past the limit of %d", d.Exponent(), MaxDecimalDigits)
		}
		return append(dst, d.StringFixed(max(0, -d.Exponent()))...), nil
	}
	return dst, fmt.Errorf("%s has no plain text", t)
}

func (s *Style) appendTime(dst []byte, t time.Time) ([]byte, error) {
	if s.Zone != nil {
		t = t.In(s.Zone)
	}
	if s.Millis {
		return fmt.Appendf(t.AppendFormat(dst, s.TimeLayout), "%03d", t.Nanosecond()/1e6), nil
	} else if s.TimeLayout != "" {
		return t.AppendFormat(dst, s.TimeLayout), nil
	}
	if _, offset := t.Zone(); offset%60 != 0 { // RFC 3339 has no seconds in its offsets.
		t = t.UTC()
	}
	if t.Year() < 0 || t.Year() > 9999 {
		return dst, errors.New("a time is outside the years 0 to 9999")
	}
	return t.AppendFormat(dst, time.RFC3339Nano), nil
}
