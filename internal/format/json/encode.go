// Package json converts values to and from JSON, with the meaning that encoding/json gives to tags and marshalers.
package json

import (
	"bytes"
	"cmp"
	"encoding/base64"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
)

// Append writes any value. NaN and the infinities, which JSON lacks, are strings.
func Append(s *text.Style, dst []byte, t *schema.Type, r schema.Ref) (_ []byte, err error) {
	for ; t.Kind == schema.Nullable && !t.Marshalers.Has(schema.MarshalsJSON); t = t.Elem {
		var ok bool
		if r, ok = t.Inner(r); !ok {
			return append(dst, "null"...), nil
		}
	}
	switch {
	case t.Marshalers.Has(schema.MarshalsJSON) || t.Logical == schema.JSON && t.Kind == schema.Marshaled:
		return t.AppendJSON(dst, r)
	case t.Marshalers.Has(schema.MarshalsText) || t.Logical == schema.Text:
		return quoteFrom(len(dst))(t.AppendText(dst, r))
	case t.IsNull(r):
		return append(dst, "null"...), nil
	case t.IsScalar():
		return appendScalar(s, dst, t, r)
	case t.Kind == schema.Struct:
		dst, err = appendMembers(s, append(dst, '{'), t.Members, r)
		return append(dst, '}'), err
	case t.Kind == schema.Map:
		return appendMap(s, dst, t, r)
	}
	dst = append(dst, '[')
	for i := 0; i < t.Len(r) && err == nil; i++ {
		dst, err = Append(s, separate(dst), t.Elem, t.Index(r, i))
	}
	return append(dst, ']'), err
}

// separate adds a comma, unless an object or an array has just begun.
func separate(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '{' || last == '[' {
		return dst
	}
	return append(dst, ',')
}

func isNumberText(t *schema.Type) bool { return t.Go == reflect.TypeFor[stdjson.Number]() }

func appendScalar(s *text.Style, dst []byte, t *schema.Type, r schema.Ref) ([]byte, error) {
	switch {
	case t.Logical == schema.JSON:
		out := bytes.NewBuffer(dst)
		if err := stdjson.Compact(out, schema.ViewBytes(cmp.Or(r.Text(), "null"))); err != nil || !utf8.ValidString(r.Text()) {
			return dst, fmt.Errorf("%s is not valid JSON", text.Quote(schema.ViewBytes(r.Text())))
		}
		return out.Bytes(), nil
	case isNumberText(t):
		number, err := stdjson.Marshal(stdjson.Number(r.Text()))
		return append(dst, number...), err
	case t.Kind == schema.String:
		return appendQuoted(dst, r.Text())
	case t.Kind == schema.Bytes:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), *r.Bytes()), '"'), nil
	case t.Kind == schema.Time || t.Logical == schema.Date:
		if text.EpochUnit(t.Layout) != 0 || t.Layout == "" && text.EpochUnit(s.TimeLayout) != 0 {
			return s.Append(dst, t, r)
		}
	case t.Kind == schema.Float && (math.IsNaN(t.Float(r)) || math.IsInf(t.Float(r), 0)):
	case t.Kind == schema.Bool || t.IsNumber() && t.Logical != schema.TimeOfDay && cmp.Or(t.Layout, s.NumberLayout) == "":
		return s.Append(dst, t, r)
	}
	return quoteFrom(len(dst))(s.Append(dst, t, r))
}

func appendQuoted(dst []byte, plain string) ([]byte, error) {
	dst, err := jsontext.AppendQuote(dst, plain)
	if err != nil {
		return dst, fmt.Errorf("%s is not valid UTF-8, which JSON cannot hold", text.Quote([]byte(plain)))
	}
	return dst, nil
}

// quoteFrom returns what makes a JSON string of the text that was appended from start on.
func quoteFrom(start int) func([]byte, error) ([]byte, error) {
	return func(dst []byte, err error) ([]byte, error) {
		if err != nil {
			return dst, err
		}
		end := len(dst)
		dst, err = appendQuoted(dst, schema.View(dst[start:]))
		return append(dst[:start], dst[end:]...), err
	}
}

func appendMap(s *text.Style, dst []byte, t *schema.Type, r schema.Ref) (_ []byte, err error) {
	dst = append(dst, '{')
	for _, entry := range t.Entries(r) {
		dst = separate(dst)
		switch {
		case t.Key.IsNull(entry.Key):
			err = errors.New("a map's key is NULL, which JSON cannot hold")
		case t.Key.Marshalers.Has(schema.MarshalsText) && t.Key.Kind != schema.String:
			dst, err = quoteFrom(len(dst))(t.Key.AppendText(dst, entry.Key))
		default:
			dst, err = quoteFrom(len(dst))(AppendField(s, dst, t.Key, entry.Key))
		}
		if err == nil {
			dst, err = Append(s, append(dst, ':'), t.Elem, entry.Value)
		}
		if err != nil {
			return dst, err
		}
	}
	return append(dst, '}'), nil
}

// appendMembers adds members of the struct at base to an object that has begun.
func appendMembers(s *text.Style, dst []byte, members []schema.Member, base schema.Ref) (_ []byte, err error) {
	for i := range members {
		m, r, ok := &members[i], base, true
		for j := 0; j < len(m.Via) && ok; j++ {
			r, ok = m.Via[j].Type.Inner(r.Add(m.Via[j].Offset))
		}
		if !ok {
			continue
		} else if r = r.Add(m.Offset); m.OmitEmpty && isEmpty(m.Type, r) || m.OmitZero && isZero(m.Type, r) {
			continue
		}
		if dst, err = appendQuoted(separate(dst), m.Name); err == nil {
			start := len(dst) + 1
			if dst, err = Append(s, append(dst, ':'), m.Type, r); m.Quoted && !m.Type.IsNull(r) && err == nil &&
				(dst[start] != '"' || m.Type.IsString()) {
				dst, err = quoteFrom(start)(dst, nil)
			}
		}
		if err != nil {
			return dst, text.InColumn(m.Name, err)
		}
	}
	return dst, nil
}

// isEmpty is the test of omitempty. A wrapper that is NULL counts as a pointer would.
func isEmpty(t *schema.Type, r schema.Ref) bool {
	switch t.Kind {
	case schema.Bool, schema.Int, schema.Uint, schema.Float:
		return t.Uint(r) == 0
	case schema.String, schema.Bytes, schema.Slice, schema.Array:
		return t.Kind == schema.Array && t.Size == 0 || t.Kind != schema.Array && r.Text() == ""
	case schema.Map:
		return t.Reflect(r).Len() == 0
	}
	return t.IsNull(r)
}

func isZero(t *schema.Type, r schema.Ref) bool {
	value := t.Reflect(r)
	if value.Kind() != reflect.Pointer {
		value = value.Addr()
	} else if value.IsNil() {
		return true
	}
	if own, ok := value.Interface().(interface{ IsZero() bool }); ok {
		return own.IsZero()
	}
	return t.Reflect(r).IsZero()
}

// AppendField writes a field of delimited text that is not NULL: plain for a scalar, and else JSON.
func AppendField(s *text.Style, dst []byte, t *schema.Type, r schema.Ref) ([]byte, error) {
	if t.IsScalar() {
		return s.Append(dst, t, r)
	}
	return Append(s, dst, t, r)
}

// ownStart returns the first byte of a zero value's own JSON, or 0 if it has none.
func ownStart(t *schema.Type) byte {
	defer func() { _ = recover() }() // A marshaler need not expect a zero value.
	marshaled, _ := t.AppendJSON(nil, schema.New(t.Go))
	return lo.FirstOrEmpty(marshaled)
}

// isOwnObject reports whether a row is a whole JSON object by one of its marshalers.
func isOwnObject(row *schema.Type, by schema.Marshalers) bool {
	return row.Marshalers.Has(by) && (row.Kind == schema.Struct || row.Kind == schema.Marshaled) &&
		(ownStart(row) == '{' || row.Kind == schema.Struct && !row.Marshalers.Has(schema.MarshalsJSON))
}
