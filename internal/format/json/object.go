package json

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
)

// object reads the members of a struct. It expects them in the order that it last saw, which one comparison confirms.
type object struct {
	members []member
	// start leads to the name that came first, and names holds those that were met.
	start name
	names map[string]*name
	// round counts the objects read.
	round int
	// byFields, if set, reads the struct by the names of its columns, as older files have it.
	byFields *object
}

type member struct {
	schema.Member
	node *node
	// isRenamed is set if byFields does not know its name.
	isRenamed bool
	// seen is the last round that had it.
	seen int
}

// name is a member's name as the input writes it, up to its colon.
type name struct {
	raw string
	// words are its first bytes, under masks.
	words, masks [2]uint64
	member       *member // nil if it is not wanted
	// isField is set if only byFields knows it.
	isField bool
	next    *name
}

const maxNames, maxNameSize = 1 << 12, 256

func (d *Decoder) newObject(t *schema.Type) *object {
	o := &object{names: map[string]*name{}}
	for _, m := range t.Members {
		o.members = append(o.members, member{Member: m, node: d.nodeOf(m.Type)})
	}
	// A field that no member covers is hidden from JSON.
	fields := lo.Filter(t.Fields, func(f schema.Field, _ int) bool {
		return slices.ContainsFunc(t.Members, func(m schema.Member) bool {
			return f.Offset == m.Start() || m.Via == nil && f.Offset-m.Offset < m.Type.Size
		})
	})
	if !slices.EqualFunc(fields, t.Members, func(f schema.Field, m schema.Member) bool {
		return !m.Tagged && m.Via == nil &&
			f.Name == m.Name
	}) {
		o.byFields = d.newObject(schema.StructOf(t.Go, lo.Map(fields, func(f schema.Field, _ int) schema.Field {
			f.Alias = ""
			return f
		})))
		for i := range o.members {
			field, _ := o.byFields.find(o.members[i].Name)
			o.members[i].isRenamed = field == nil
		}
	}
	return o
}

// find goes by the very name, then by any case, and for a member that no json tag names by text.Match's rule.
func (o *object) find(plain string) (*member, error) {
	for _, equal := range []func(a, b string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
		if i := slices.IndexFunc(o.members, func(m member) bool { return equal(m.Name, plain) }); i >= 0 {
			return &o.members[i], nil
		}
	}
	i, err := text.FieldNamed(plain, lo.Map(o.members, func(m member, _ int) schema.Field { return m.Field }))
	if err != nil || i < 0 || o.members[i].Tagged {
		return nil, err
	}
	return &o.members[i], nil
}

func newName(raw []byte) *name {
	var padded, mask [16]byte
	copy(mask[:], bytes.Repeat([]byte{0xFF}, copy(padded[:], raw)))
	word := binary.LittleEndian.Uint64
	return &name{raw: string(raw), words: [2]uint64{word(padded[:]), word(padded[8:])}, masks: [2]uint64{word(mask[:]), word(mask[8:])}}
}

// skipName takes a name that comes next, with no space before it or its comma.
func (d *Decoder) skipName(n *name, isFirst bool) bool {
	rest := d.in[min(d.at, len(d.in)):]
	if !isFirst {
		if len(rest) == 0 || rest[0] != ',' {
			return false
		}
		rest = rest[1:]
	}
	if len(n.raw) <= 16 && len(rest) >= 16 {
		if binary.LittleEndian.Uint64(rest)&n.masks[0] != n.words[0] || binary.LittleEndian.Uint64(rest[8:])&n.masks[1] != n.words[1] {
			return false
		}
	} else if len(rest) < len(n.raw) || string(rest[:len(n.raw)]) != n.raw {
		return false
	}
	d.at = len(d.in) - len(rest) + len(n.raw)
	return true
}

// nextName takes the name after previous.
func (d *Decoder) nextName(o *object, previous *name) (*name, error) {
	d.peek()
	if previous.next != nil && d.skipWord(previous.next.raw) {
		return previous.next, nil
	}
	start := d.at
	plain, err := d.name()
	if err != nil {
		return nil, err
	} else if previous.next = o.names[string(d.in[start:d.at])]; previous.next != nil {
		return previous.next, nil
	}
	found := newName(d.in[start:d.at])
	if found.member, err = o.find(string(plain)); found.member == nil && o.byFields != nil {
		field, _ := o.byFields.find(string(plain))
		found.isField = field != nil
	}
	if err == nil && len(o.names) < maxNames && len(plain) < maxNameSize {
		o.names[found.raw], previous.next = found, found
	}
	return found, err
}

func (d *Decoder) readStruct(o *object, r schema.Ref) error {
	start := d.at
	seen, hasFields, err := d.readMembers(o, r)
	if err != nil || seen == len(o.members) {
		return err
	}
	if hasFields {
		d.at = start
		if d.readStruct(o.byFields, r) == nil {
			return nil
		}
		d.at = start
		_, _, _ = d.readMembers(o, r) // It has succeeded once.
	}
	for i := range o.members {
		m := &o.members[i]
		switch {
		case m.seen == o.round || m.Via != nil:
		case m.Optional || m.Type.AllowsNull():
			m.Type.Clear(r.Add(m.Offset))
		default:
			return text.InColumn(m.Name,
				errors.New("it is missing; a column that may be absent must be a pointer, or be tagged omitempty or optional"))
		}
	}
	return nil
}

// readMembers returns how many members the object had, and whether it is one for byFields.
func (d *Decoder) readMembers(o *object, r schema.Ref) (seen int, hasFields bool, _ error) {
	d.at, o.round = d.at+1, o.round+1
	for i := 0; o.byFields != nil && i < len(o.members); i++ {
		if via := o.members[i].Via; via != nil {
			via[0].Type.Clear(r.Add(via[0].Offset))
		}
	}
	renamed := false
	for i, current := 0, &o.start; ; i++ {
		var err error
		if current.next != nil && d.skipName(current.next, i == 0) {
			current = current.next
		} else if more, err := d.more(i, '}'); !more {
			return seen, hasFields && !renamed, err
		} else if current, err = d.nextName(o, current); err != nil {
			return 0, false, err
		}
		m := current.member
		switch {
		case m == nil:
			_, err = d.value()
			hasFields = hasFields || current.isField
		case m.seen == o.round:
			err = text.InColumn(m.Name, errors.New("two members stand for it"))
		default:
			m.seen, seen, renamed = o.round, seen+1, renamed || m.isRenamed
			if m.Via != nil || m.Quoted || !d.readUsual(m.node, r.Add(m.Offset)) {
				err = text.InColumn(m.Name, d.readMember(m, r))
			}
		}
		if err != nil {
			return 0, false, err
		}
	}
}

func (d *Decoder) readMember(m *member, r schema.Ref) error {
	for _, via := range m.Via {
		if inner, ok := via.Type.Inner(r.Add(via.Offset)); ok {
			r = inner
		} else {
			r = via.Type.NewInner(r.Add(via.Offset), d.arena)
		}
	}
	r = r.Add(m.Offset)
	switch {
	case m.Optional && !m.Type.AllowsNull() && !m.node.own && d.peek() == 'n' && d.skipWord("null"):
		m.Type.Clear(r)
		return nil
	case m.Quoted && m.Type.IsString() && d.peek() == '"' && bytes.HasPrefix(d.in[d.at:], []byte(`"\"`)):
		inner, err := d.text()
		if err == nil {
			inner, err = jsontext.AppendUnquote(nil, inner)
		}
		return cmp.Or(err, d.style.Parse(inner, m.Type, r, d.arena))
	}
	return d.read(m.node, r)
}
