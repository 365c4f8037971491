package json

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
)

// Decoder reads JSON into values. It compiles each type once, and serves one goroutine.
type Decoder struct {
	scanner
	style *text.Style
	// plain reads bare numbers, which no layout applies to.
	plain  text.Style
	arena  *schema.Arena
	nodes  map[*schema.Type]*node
	latest *node
}

// node reads the values of one type.
type node struct {
	*schema.Type
	quick  text.Quick
	elem   *node
	object *object
	// own is set if the type reads itself. parts, if set, reads what older files have in its place.
	own   bool
	parts *node
}

// NewDecoder returns a decoder whose values take their strings from arena.
func NewDecoder(s *text.Style, arena *schema.Arena) *Decoder {
	d := &Decoder{style: s, plain: *s, arena: arena, nodes: map[*schema.Type]*node{}}
	d.plain.NumberLayout = ""
	return d
}

func (d *Decoder) nodeOf(t *schema.Type) *node {
	if n := d.nodes[t]; n != nil {
		return n
	}
	n := &node{Type: t, own: t.Marshalers.Has(schema.UnmarshalsJSON) || t.Kind == schema.Marshaled && t.Logical == schema.JSON}
	n.own = n.own || t.Marshalers.Has(schema.UnmarshalsText) && t.Kind != schema.Nullable
	d.nodes[t] = n
	if t.Elem != nil {
		n.elem = d.nodeOf(t.Elem)
	} else if t.Kind == schema.Struct {
		n.object = d.newObject(t)
	} else if !n.own {
		n.quick = d.style.Quick(t, d.arena)
	}
	if t.Parts != nil {
		n.parts = d.nodeOf(t.Parts)
	} else if n.own && t.Kind != schema.Marshaled {
		bare := *t
		bare.Marshalers = 0
		n.parts = d.nodeOf(&bare)
	}
	return n
}

// Decode stores the one JSON value in text at r. Unknown members are ignored, and
// an absent one is NULL where its column allows that.
func (d *Decoder) Decode(text []byte, t *schema.Type, r schema.Ref) error {
	d.in, d.at = text, 0
	if d.latest == nil || d.latest.Type != t {
		d.latest = d.nodeOf(t)
	}
	if err := d.read(d.latest, r); err != nil {
		return err
	}
	d.peek()
	if d.at < len(d.in) {
		return errors.New("more text follows the JSON value")
	}
	return nil
}

// ParseField is the reverse of AppendField.
func (d *Decoder) ParseField(field []byte, t *schema.Type, r schema.Ref) error {
	if !t.IsScalar() {
		return d.Decode(field, t, r)
	}
	err := d.style.Parse(field, t, r, d.arena)
	if err == nil {
		return nil
	}
	// An older file may write the value by its parts: as JSON, or as bytes that are no text.
	plain := t.NonNull()
	switch {
	case plain.Kind == schema.Bytes && (!utf8.Valid(field) || bytes.ContainsFunc(field, unicode.IsControl)):
		_, r = t.Fill(r, d.arena)
		*r.Bytes(), err = d.arena.Bytes(field), nil
	case len(field) > 0 && (field[0] == '[' || field[0] == '{') && d.Decode(field, t, r) == nil:
		err = nil
	}
	return err
}

// opens reports whether a token starts the object or array that t is made of.
func opens(c byte, t *schema.Type) bool {
	return c == '{' && (t.Kind == schema.Struct || t.Kind == schema.Map) || c == '[' && (t.Kind == schema.Array || t.Kind == schema.Slice)
}

// readUsual takes a string with simple escapes or a number, where that is all that there is to do.
func (d *Decoder) readUsual(n *node, r schema.Ref) bool {
	start := d.at
	switch {
	case start >= len(d.in) || n.own:
	case d.in[start] == '"' && n.Fast == schema.FastString:
		if end := d.plainUntil(start + 1); end < len(d.in) && d.in[end] == '"' {
			d.at = end + 1
			r.SetText(d.arena.String(d.in[start+1 : end]))
			return true
		} else if d.unescapeUsual(start+1, end) {
			r.SetText(d.arena.String(d.unescaped))
			return true
		}
	case n.quick == nil:
	case d.in[start] == '"':
		if end := d.plainUntil(start + 1); end < len(d.in) && d.in[end] == '"' && n.quick(d.in[start+1:end], r) {
			d.at = end + 1
			return true
		}
	case n.Fast == schema.FastInt64 && d.readShortInteger(schema.At[int64](r)):
		return true
	case n.IsNumber() && d.skipNumber() && n.quick(d.in[start:d.at], r):
		return true
	default:
		d.at = start
	}
	return false
}

func (d *Decoder) read(n *node, r schema.Ref) error {
	c := d.peek()
	switch {
	case c == 'n' && (n.Logical != schema.JSON || n.Kind != schema.Bytes):
		return d.readNull(n, r)
	case n.own:
		return d.readOwn(c, n, r)
	case n.parts != nil && opens(c, n.parts.Type) && (n.IsScalar() || d.hasFlag()):
		return d.read(n.parts, r)
	case n.Kind == schema.Nullable:
		if c == '"' && n.IsScalar() && !n.IsString() && !n.elem.own && d.skipWord(`""`) {
			n.Clear(r)
			return nil
		}
		return d.read(n.elem, n.NewInner(r, d.arena))
	case n.IsScalar():
		return d.readScalar(c, n, r)
	case !opens(c, n.Type):
		return d.mismatch(n)
	case n.Kind == schema.Struct:
		return d.readStruct(n.object, r)
	case n.Kind == schema.Map:
		return d.readMap(n, r)
	}
	return d.readList(n, r)
}

// hasFlag reports whether the next object is a wrapper's two parts, such as {"V":[1],"Valid":true}.
func (d *Decoder) hasFlag() bool {
	start := d.at
	value, _ := d.value() // Whoever reads it reports its faults.
	d.at = start
	return bytes.HasPrefix(value, []byte(`{"V":`)) &&
		(bytes.HasSuffix(value, []byte(`,"Valid":true}`)) || bytes.HasSuffix(value, []byte(`,"Valid":false}`)))
}

func (d *Decoder) mismatch(n *node) error {
	value, err := d.value()
	if err != nil {
		return err
	} else if opens('{', n.Type) && !n.IsScalar() {
		return fmt.Errorf("found %s, expected a JSON object", text.Quote(value))
	}
	return fmt.Errorf("found %s, expected %s", text.Quote(value), n.Type)
}

func (d *Decoder) readNull(n *node, r schema.Ref) error {
	switch {
	case n.Marshalers.Has(schema.UnmarshalsJSON):
		return d.readOwn('n', n, r)
	case n.Kind == schema.Struct && !n.IsScalar() || !d.skipWord("null"):
		return d.mismatch(n)
	case !n.AllowsNull():
		return text.ErrNull
	}
	n.Clear(r)
	return nil
}

func (d *Decoder) readOwn(c byte, n *node, r schema.Ref) error {
	start := d.at
	value, err := d.value()
	if err != nil {
		return err
	} else if c == '"' && n.Logical == schema.UUID && d.plain.Parse(value[1:len(value)-1], n.Type, r, d.arena) == nil {
		return nil
	} else if err = n.ParseJSON(value, r, d.arena); err == nil {
		return nil
	}
	// Only a token of another kind than the type writes is an older file's. Else its refusal stands.
	class := func(c byte) int { return strings.IndexByte(`"{[n`, c) }
	end := d.at
	if n.parts != nil && c != 'n' && !slices.Contains([]byte{0, 'n'}, ownStart(n.Type)) && class(c) != class(ownStart(n.Type)) {
		d.at = start
		if d.read(n.parts, r) == nil {
			return nil
		}
		d.at = end
	}
	return fmt.Errorf("found %s, expected a %s: %w", text.Quote(value), n.Type, err)
}

func (d *Decoder) readScalar(c byte, n *node, r schema.Ref) (err error) {
	var plain []byte
	style, t := d.style, n.Type
	switch {
	case n.Logical == schema.JSON:
		plain, err = d.value()
	case c == '"':
		if plain, err = d.text(); n.Fast == schema.FastString && err == nil {
			r.SetText(d.arena.String(plain))
			return nil
		} else if n.Kind == schema.Bytes && err == nil {
			plain, err = base64.StdEncoding.AppendDecode(nil, plain)
		}
	case c == '{' || c == '[' || n.Kind == schema.Bytes:
		return d.mismatch(n)
	default:
		plain, err = d.value()
		if n.Layout != "" && n.Logical == schema.Plain && n.IsNumber() {
			t = new(*t)
			t.Layout = ""
		}
		style = &d.plain
	}
	if err != nil || n.quick != nil && n.quick(plain, r) {
		return err
	}
	return style.Parse(plain, t, r, d.arena)
}

func (d *Decoder) readList(n *node, r schema.Ref) error {
	d.at++
	if n.Kind == schema.Slice {
		n.Make(r, 0, d.arena)
	}
	for i := 0; ; i++ {
		if more, err := d.more(i, ']'); !more {
			return cmp.Or(err, n.CheckLen(i))
		} else if element := n.Element(r, i, d.arena); d.readUsual(n.elem, element) {
			continue
		} else if err := d.read(n.elem, element); err != nil {
			return text.InElement(i, err)
		}
	}
}

func (d *Decoder) readMap(n *node, r schema.Ref) error {
	d.at++
	n.Make(r, 0, d.arena)
	for i, entry := 0, n.NewEntry(); ; i++ {
		if more, err := d.more(i, '}'); !more {
			return err
		}
		name, err := d.name()
		switch {
		case err != nil:
		case n.Key.Marshalers.Has(schema.UnmarshalsText) && n.Key.ParseText(name, entry.Key, d.arena) == nil:
		case n.Key.IsScalar():
			err = d.plain.Parse(name, n.Key, entry.Key, d.arena)
		default:
			err = NewDecoder(d.style, d.arena).Decode(name, n.Key, entry.Key)
		}
		if err == nil {
			err = d.read(n.elem, entry.Value)
		}
		if err != nil {
			return err
		} else {
			n.Put(r, entry)
			if n.Reflect(r).Len() == i {
				return fmt.Errorf("the key %v appears twice", n.Key.Reflect(entry.Key))
			}
		}
	}
}
