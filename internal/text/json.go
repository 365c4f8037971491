package text

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/codec"
)

// AppendJSON writes any value. NaN and the infinities, which JSON lacks, are
// strings; bytes are base64.
func (s *Style) AppendJSON(dst []byte, t *codec.Type, r codec.Ref) (_ []byte, err error) {
	if t.IsNull(r) {
		return append(dst, "null"...), nil
	}
	switch t, r, _ = t.Deref(r); t.Kind {
	case codec.Bytes:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), *r.Bytes()), '"'), nil
	case codec.Struct:
		dst = append(dst, '{')
		for i := 0; i < len(t.Fields) && err == nil; i++ {
			dst, err = s.AppendMember(dst, i, t.Fields[i], r)
		}
		return append(dst, '}'), err
	case codec.Array, codec.Slice:
		dst = append(dst, '[')
		for i := 0; i < t.Len(r) && err == nil; i++ {
			dst, err = s.AppendJSON(comma(dst, i), t.Elem, t.Index(r, i))
		}
		return append(dst, ']'), err
	case codec.Map:
		dst = append(dst, '{')
		for i, entry := range t.Entries(r) {
			if dst, err = s.appendQuoted(comma(dst, i), t.Key, entry.Key); err == nil {
				dst, err = s.AppendJSON(append(dst, ':'), t.Elem, entry.Value)
			}
			if err != nil {
				return dst, err
			}
		}
		return append(dst, '}'), nil
	case codec.String, codec.Time:
		return s.appendQuoted(dst, t, r)
	case codec.Float:
		if v := t.Float(r); math.IsNaN(v) || math.IsInf(v, 0) {
			return s.appendQuoted(dst, t, r)
		}
	}
	return s.Append(dst, t, r)
}

// AppendMember writes the field of the struct at base as member i of an object.
func (s *Style) AppendMember(dst []byte, i int, f codec.Field, base codec.Ref) (_ []byte, err error) {
	if dst, err = jsontext.AppendQuote(comma(dst, i), f.Name); err == nil {
		dst, err = s.AppendJSON(append(dst, ':'), f.Type, base.Add(f.Offset))
	}
	return dst, InColumn(f.Name, err)
}

func comma(dst []byte, i int) []byte {
	if i > 0 {
		return append(dst, ',')
	}
	return dst
}

func (s *Style) appendQuoted(dst []byte, t *codec.Type, r codec.Ref) (_ []byte, err error) {
	var plain []byte
	switch {
	case t.IsNull(r):
		return dst, errors.New("a map's key is NULL, which JSON cannot hold")
	case t.Kind == codec.String:
		plain = codec.ViewBytes(r.Text())
	default:
		if plain, err = s.Append(nil, t, r); err != nil {
			return dst, err
		}
	}
	if dst, err = jsontext.AppendQuote(dst, plain); err != nil {
		return dst, fmt.Errorf("%s is not valid UTF-8, which JSON cannot hold", Quote(plain))
	}
	return dst, nil
}

// ColumnError is an error in one column of a row.
type ColumnError struct {
	Column string
	// Number counts from 1, and is 0 where columns have no order.
	Number int
	Err    error
}

func (e *ColumnError) Error() string {
	if e.Number > 0 {
		return fmt.Sprintf("column %d (%s): %v", e.Number, e.Column, e.Err)
	}
	return fmt.Sprintf("column %q: %v", e.Column, e.Err)
}

func (e *ColumnError) Unwrap() error { return e.Err }

// InColumn names the column of err, which may be nil.
func InColumn(name string, err error) error {
	if err == nil {
		return nil
	}
	return &ColumnError{Column: name, Err: err}
}

// JSONReader reads JSON values into columns. It serves one goroutine.
type JSONReader struct {
	Style   *Style
	Arena   *codec.Arena
	source  bytes.Buffer
	decoder jsontext.Decoder
	text    []byte
	// members remembers which field of a struct each name that it has met stands for.
	members map[*codec.Type]map[string]int
}

const maxRememberedNames = 1 << 12

func (s *Style) parseNested(text []byte, t *codec.Type, r codec.Ref, arena *codec.Arena) error {
	return (&JSONReader{Style: s, Arena: arena}).Read(text, t, r)
}

// Read stores the one JSON value in text at r. Unknown members are ignored, and
// an absent one is NULL where its column allows that.
func (j *JSONReader) Read(text []byte, t *codec.Type, r codec.Ref) error {
	j.source = *bytes.NewBuffer(text)
	j.decoder.Reset(&j.source)
	if err := j.read(t, r); err != nil {
		return err
	}
	if _, err := j.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("more text follows the JSON value")
	}
	return nil
}

func (j *JSONReader) read(t *codec.Type, r codec.Ref) error {
	kind, want := j.decoder.PeekKind(), t.NonNull().Kind
	opens := kind == '{' && (want == codec.Struct || want == codec.Map) || kind == '[' && (want == codec.Array || want == codec.Slice)
	if !opens {
		return j.readScalar(t, r)
	}
	_, err := j.decoder.ReadToken()
	switch t, r = t.Fill(r); {
	case err != nil:
	case t.Kind == codec.Struct:
		err = j.readStruct(t, r)
	case t.Kind == codec.Map:
		err = j.readMap(t, r)
	default:
		err = j.readList(t, r)
	}
	if err == nil {
		_, err = j.decoder.ReadToken()
	}
	return syntaxError(err)
}

func syntaxError(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the line ends inside a JSON value; JSON Lines has one whole value on each line")
	}
	return err
}

func (j *JSONReader) unquote(quoted []byte) (_ []byte, err error) {
	j.text, err = jsontext.AppendUnquote(j.text[:0], quoted)
	return j.text, err
}

func (j *JSONReader) readScalar(t *codec.Type, r codec.Ref) error {
	value, err := j.decoder.ReadValue()
	if err != nil {
		return syntaxError(err)
	}
	want := t.NonNull().Kind
	switch kind := value.Kind(); {
	case kind == 'n' && t.AllowsNull():
		t.SetNull(r)
		return nil
	case kind == 'n' && want != codec.Struct:
		return ErrNull
	case kind == '"' && t.IsScalar():
		text, err := j.unquote(value)
		if err == nil && want == codec.Bytes {
			text, err = base64.StdEncoding.AppendDecode(nil, text)
		}
		if err != nil {
			return err
		}
		if len(text) == 0 && t.Kind == codec.Nullable && want != codec.String && want != codec.Bytes {
			t.SetNull(r)
			return nil
		}
		return j.Style.Parse(text, t, r, j.Arena)
	case (kind == '0' || kind == 't' || kind == 'f') && t.IsScalar() && want != codec.Bytes:
		return j.Style.Parse(value, t, r, j.Arena)
	case want == codec.Struct || want == codec.Map:
		return fmt.Errorf("found %s, expected a JSON object", Quote(value))
	}
	return fmt.Errorf("found %s, expected %s", Quote(value), t)
}

func (j *JSONReader) readName() ([]byte, error) {
	quoted, err := j.decoder.ReadValue()
	if err != nil {
		return nil, err
	}
	return j.unquote(quoted)
}

func (j *JSONReader) fieldOf(t *codec.Type, name []byte) (int, error) {
	if i, ok := j.members[t][string(name)]; ok {
		return i, nil
	}
	i, err := Match(string(name), lo.Map(t.Fields, func(f codec.Field, _ int) string { return f.Name }))
	if j.members == nil {
		j.members = map[*codec.Type]map[string]int{}
	}
	if j.members[t] == nil {
		j.members[t] = map[string]int{}
	}
	if err == nil && len(j.members[t]) < maxRememberedNames && len(name) < 256 {
		j.members[t][string(name)] = i
	}
	return i, err
}

func (j *JSONReader) readStruct(t *codec.Type, r codec.Ref) error {
	seen := make([]bool, len(t.Fields))
	for j.decoder.PeekKind() != '}' {
		name, err := j.readName()
		if err != nil {
			return err
		}
		i, err := j.fieldOf(t, name)
		switch {
		case err != nil:
		case i < 0:
			err = j.decoder.SkipValue()
		case seen[i]:
			err = InColumn(t.Fields[i].Name, errors.New("two members stand for it"))
		default:
			seen[i] = true
			err = InColumn(t.Fields[i].Name, j.read(t.Fields[i].Type, r.Add(t.Fields[i].Offset)))
		}
		if err != nil {
			return err
		}
	}
	for i, f := range t.Fields {
		if !seen[i] && !f.Type.AllowsNull() {
			return InColumn(f.Name, errors.New("it is missing; a column that may be absent must be a pointer"))
		} else if !seen[i] {
			f.Type.SetNull(r.Add(f.Offset))
		}
	}
	return nil
}

func (j *JSONReader) readMap(t *codec.Type, r codec.Ref) error {
	t.Make(r, 0)
	for entry := t.NewEntry(); j.decoder.PeekKind() != '}'; t.Put(r, entry) {
		name, err := j.readName()
		if err == nil {
			err = j.Style.Parse(name, t.Key, entry.Key, j.Arena)
		}
		if err == nil {
			err = j.read(t.Elem, entry.Value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (j *JSONReader) readList(t *codec.Type, r codec.Ref) error {
	next, finish := t.Refill(r)
	for j.decoder.PeekKind() != ']' {
		if err := j.read(t.Elem, next()); err != nil {
			return err
		}
	}
	return finish()
}
