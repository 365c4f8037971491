// Package text converts scalars to and from the text of files, and matches the names of columns.
package text

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/mr2/mr2/internal/schema"
)

// ErrNull is the error for a NULL in a column that cannot hold one.
var ErrNull = errors.New("found NULL; a column that may be NULL must be a pointer")

// Style says how times and numbers are spelled, unless a column has a layout of its own.
// The zero Style reads ISO 8601 in UTC and writes RFC 3339.
type Style struct {
	TimeLayout, NumberLayout string
	// Millis puts three digits of milliseconds after the layout, with no point before them.
	Millis bool
	// Base64 reads bytes in that encoding.
	Base64 bool
	// NoExponent writes every digit of a float.
	NoExponent bool
	// Zone is that of times read without one, and of all times written.
	Zone *time.Location
	// OnShift, if set, is told of each time that Zone's clocks skipped or repeated.
	OnShift func(skipped bool)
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
	t, r = t.Fill(r, arena)
	trimmed := schema.View(bytes.TrimSpace(text))
	var expected string
	switch {
	case t.Logical == schema.Text || t.Kind == schema.Marshaled:
		if err := t.ParseOwn(text, r, arena); err != nil {
			return fmt.Errorf("found %s, expected a %s: %w", Quote(text), t, err)
		}
	case t.Kind == schema.String:
		r.SetText(arena.String(text))
	case t.Kind == schema.Bytes && s.Base64:
		var err error
		if *r.Bytes(), err = base64.StdEncoding.AppendDecode([]byte{}, text); err != nil {
			expected = "base64"
		}
	case t.Kind == schema.Bytes:
		*r.Bytes() = arena.Bytes(text)
	case t.Logical == schema.UUID:
		var err error
		if *schema.At[uuid.UUID](r), err = uuid.Parse(trimmed); err != nil {
			expected = "a UUID"
		}
	case t.Kind == schema.Bool:
		expected = parseBool(trimmed, r.Bool())
	case t.Kind == schema.Time || t.Logical == schema.Date:
		expected = s.parseCalendar(trimmed, t, r)
	case t.Logical == schema.Duration || t.Logical == schema.TimeOfDay:
		expected = parseDuration(trimmed, schema.At[time.Duration](r))
	case t.IsNumber():
		expected = s.parseNumber(trimmed, t, r)
	default:
		return fmt.Errorf("%s has no plain text", t)
	}
	if expected != "" && t.Logical == schema.Plain && t.Marshalers.Has(schema.UnmarshalsText) {
		expected += ", or a tag with the option text to read the type's own spelling"
	}
	if expected != "" {
		return fmt.Errorf("found %s, expected %s", Quote(text), expected)
	}
	return nil
}

func parseBool(text string, value *bool) (expected string) {
	switch strings.ToLower(text) {
	case "true", "t", "1", "yes", "y":
		*value = true
	case "false", "f", "0", "no", "n":
		*value = false
	default:
		return "true or false"
	}
	return ""
}

// Append writes a scalar that is not NULL.
func (s *Style) Append(dst []byte, t *schema.Type, r schema.Ref) ([]byte, error) {
	t, r, _ = t.Deref(r)
	switch {
	case t.Logical == schema.Text || t.Kind == schema.Marshaled:
		return t.AppendOwn(dst, r)
	case t.Kind == schema.String || t.Kind == schema.Bytes:
		return append(dst, r.Text()...), nil
	case t.Logical == schema.UUID:
		return append(dst, schema.At[uuid.UUID](r).String()...), nil
	case t.Kind == schema.Bool:
		return strconv.AppendBool(dst, *r.Bool()), nil
	case t.Logical == schema.Date:
		return s.appendDate(dst, t, r)
	case t.Kind == schema.Time:
		return s.appendTime(dst, t, *r.Time())
	case t.Logical == schema.TimeOfDay:
		return appendTimeOfDay(dst, *schema.At[time.Duration](r))
	case t.IsNumber():
		return s.appendNumber(dst, t, r)
	}
	return dst, fmt.Errorf("%s has no plain text", t)
}
