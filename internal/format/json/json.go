// Package json converts values to and from JSON.
package json

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
)

// Append writes any value. NaN and the infinities, which JSON lacks, are
// strings; bytes are base64.
func Append(s *text.Style, dst []byte, t *schema.Type, r schema.Ref) (_ []byte, err error) {
	if t.IsNull(r) {
		return append(dst, "null"...), nil
	}
	switch t, r, _ = t.Deref(r); t.Kind {
	case schema.Bytes:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), *r.Bytes()), '"'), nil
	case schema.Struct:
		dst = append(dst, '{')
		for i := 0; i < len(t.Fields) && err == nil; i++ {
			dst, err = AppendMember(s, dst, i, t.Fields[i], r)
		}
		return append(dst, '}'), err
	case schema.Array, schema.Slice:
		dst = append(dst, '[')
		for i := 0; i < t.Len(r) && err == nil; i++ {
			dst, err = Append(s, comma(dst, i), t.Elem, t.Index(r, i))
		}
		return append(dst, ']'), err
	case schema.Map:
		dst = append(dst, '{')
		for i, entry := range t.Entries(r) {
			if dst, err = appendQuoted(s, comma(dst, i), t.Key, entry.Key); err == nil {
				dst, err = Append(s, append(dst, ':'), t.Elem, entry.Value)
			}
			if err != nil {
				return dst, err
			}
		}
		return append(dst, '}'), nil
	case schema.String, schema.Time:
		return appendQuoted(s, dst, t, r)
	case schema.Float:
		if v := t.Float(r); math.IsNaN(v) || math.IsInf(v, 0) {
			return appendQuoted(s, dst, t, r)
		}
	}
	return s.Append(dst, t, r)
}

// AppendMember writes the field of the struct at base as member i of an object.
func AppendMember(s *text.Style, dst []byte, i int, f schema.Field, base schema.Ref) (_ []byte, err error) {
	if dst, err = jsontext.AppendQuote(comma(dst, i), f.Name); err == nil {
		dst, err = Append(s, append(dst, ':'), f.Type, base.Add(f.Offset))
	}
	return dst, text.InColumn(f.Name, err)
}

func comma(dst []byte, i int) []byte {
	if i > 0 {
		return append(dst, ',')
	}
	return dst
}

func appendQuoted(s *text.Style, dst []byte, t *schema.Type, r schema.Ref) (_ []byte, err error) {
	var plain []byte
	switch {
	case t.IsNull(r):
		return dst, errors.New("a map's key is NULL, which JSON cannot hold")
	case t.Kind == schema.String:
		plain = schema.ViewBytes(r.Text())
	default:
		if plain, err = AppendField(s, nil, t, r); err != nil {
			return dst, err
		}
	}
	if dst, err = jsontext.AppendQuote(dst, plain); err != nil {
		return dst, fmt.Errorf("%s is not valid UTF-8, which JSON cannot hold", text.Quote(plain))
	}
	return dst, nil
}

// Reader reads JSON values into columns. It serves one goroutine.
type Reader struct {
	Style   *text.Style
	Arena   *schema.Arena
	source  bytes.Buffer
	decoder jsontext.Decoder
	text    []byte
	// members remembers which field of a struct each name that it has met stands for.
	members map[*schema.Type]map[string]int
}

const maxRememberedNames = 1 << 12

// ParseField stores the text of a field that is not NULL: plain for a scalar, and else JSON.
func ParseField(s *text.Style, field []byte, t *schema.Type, r schema.Ref, arena *schema.Arena) error {
	if t.IsScalar() {
		return s.Parse(field, t, r, arena)
	}
	return (&Reader{Style: s, Arena: arena}).Read(field, t, r)
}

// AppendField is the reverse of ParseField.
func AppendField(s *text.Style, dst []byte, t *schema.Type, r schema.Ref) ([]byte, error) {
	if t.IsScalar() {
		return s.Append(dst, t, r)
	}
	return Append(s, dst, t, r)
}

// Read stores the one JSON value in plain at r. Unknown members are ignored, and
// an absent one is NULL where its column allows that.
func (j *Reader) Read(plain []byte, t *schema.Type, r schema.Ref) error {
	j.source = *bytes.NewBuffer(plain)
	j.decoder.Reset(&j.source)
	if err := j.read(t, r); err != nil {
		return err
	}
	if _, err := j.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("more text follows the JSON value")
	}
	return nil
}

func (j *Reader) read(t *schema.Type, r schema.Ref) error {
	kind, want := j.decoder.PeekKind(), t.NonNull().Kind
	opens := kind == '{' && (want == schema.Struct || want == schema.Map) || kind == '[' && (want == schema.Array || want == schema.Slice)
	if !opens {
		return j.readScalar(t, r)
	}
	_, err := j.decoder.ReadToken()
	switch t, r = t.Fill(r); {
	case err != nil:
	case t.Kind == schema.Struct:
		err = j.readStruct(t, r)
	case t.Kind == schema.Map:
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

func (j *Reader) unquote(quoted []byte) (_ []byte, err error) {
	j.text, err = jsontext.AppendUnquote(j.text[:0], quoted)
	return j.text, err
}

func (j *Reader) readScalar(t *schema.Type, r schema.Ref) error {
	value, err := j.decoder.ReadValue()
	if err != nil {
		return syntaxError(err)
	}
	want := t.NonNull().Kind
	switch kind := value.Kind(); {
	case kind == 'n' && t.AllowsNull():
		t.SetNull(r)
		return nil
	case kind == 'n' && want != schema.Struct:
		return text.ErrNull
	case kind == '"' && t.IsScalar():
		plain, err := j.unquote(value)
		if err == nil && want == schema.Bytes {
			plain, err = base64.StdEncoding.AppendDecode(nil, plain)
		}
		if err != nil {
			return err
		}
		if len(plain) == 0 && t.Kind == schema.Nullable && want != schema.String && want != schema.Bytes {
			t.SetNull(r)
			return nil
		}
		return j.Style.Parse(plain, t, r, j.Arena)
	case (kind == '0' || kind == 't' || kind == 'f') && t.IsScalar() && want != schema.Bytes:
		return j.Style.Parse(value, t, r, j.Arena)
	case want == schema.Struct || want == schema.Map:
		return fmt.Errorf("found %s, expected a JSON object", text.Quote(value))
	}
	return fmt.Errorf("found %s, expected %s", text.Quote(value), t)
}

func (j *Reader) readName() ([]byte, error) {
	quoted, err := j.decoder.ReadValue()
	if err != nil {
		return nil, err
	}
	return j.unquote(quoted)
}

func (j *Reader) fieldOf(t *schema.Type, name []byte) (int, error) {
	if i, ok := j.members[t][string(name)]; ok {
		return i, nil
	}
	i, err := text.Match(string(name), lo.Map(t.Fields, func(f schema.Field, _ int) string { return f.Name }))
	if j.members == nil {
		j.members = map[*schema.Type]map[string]int{}
	}
	if j.members[t] == nil {
		j.members[t] = map[string]int{}
	}
	if err == nil && len(j.members[t]) < maxRememberedNames && len(name) < 256 {
		j.members[t][string(name)] = i
	}
	return i, err
}

func (j *Reader) readStruct(t *schema.Type, r schema.Ref) error {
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
			err = text.InColumn(t.Fields[i].Name, errors.New("two members stand for it"))
		default:
			seen[i] = true
			err = text.InColumn(t.Fields[i].Name, j.read(t.Fields[i].Type, r.Add(t.Fields[i].Offset)))
		}
		if err != nil {
			return err
		}
	}
	for i, f := range t.Fields {
		if !seen[i] && !f.Type.AllowsNull() {
			return text.InColumn(f.Name, errors.New("it is missing; a column that may be absent must be a pointer"))
		} else if !seen[i] {
			f.Type.SetNull(r.Add(f.Offset))
		}
	}
	return nil
}

func (j *Reader) readMap(t *schema.Type, r schema.Ref) error {
	t.Make(r, 0)
	for entry := t.NewEntry(); j.decoder.PeekKind() != '}'; t.Put(r, entry) {
		name, err := j.readName()
		if err == nil {
			err = ParseField(j.Style, name, t.Key, entry.Key, j.Arena)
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

func (j *Reader) readList(t *schema.Type, r schema.Ref) error {
	next, finish := t.Refill(r)
	for j.decoder.PeekKind() != ']' {
		if err := j.read(t.Elem, next()); err != nil {
			return err
		}
	}
	return finish()
}
