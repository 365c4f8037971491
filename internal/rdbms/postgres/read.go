package postgres

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/rdbms"
	"github.com/mr2/mr2/internal/schema"
)

// parser stores a value that is not NULL.
type parser func(value []byte, r schema.Ref) error

type rowReader struct {
	*rdbms.Rows
	parsers   []parser
	values    [][]byte
	unescaped []byte
}

func newRowReader(columns []rdbms.Column, rows *rdbms.Rows) *rowReader {
	r := &rowReader{Rows: rows, parsers: make([]parser, len(columns))}
	for i, f := range rows.Fields {
		if f.Type != nil {
			r.parsers[i] = r.parserOf(unpack(columns[i].Detail), f.Type)
		}
	}
	return r
}

// Write takes one row of COPY's text format, as the server sends each in a message of its own.
func (r *rowReader) Write(line []byte) (int, error) {
	size, isEscaped := len(line), bytes.IndexByte(line, '\\') >= 0
	r.values, r.unescaped = r.values[:0], r.unescaped[:0]
	for rest, more := bytes.TrimSuffix(line, []byte("\n")), true; more; {
		value := rest
		tab := bytes.IndexByte(rest, '\t')
		if more = tab >= 0; more {
			value, rest = rest[:tab], rest[tab+1:]
		}
		if isEscaped && bytes.IndexByte(value, '\\') >= 0 {
			value = r.unescape(value)
		}
		r.values = append(r.values, value)
	}
	return size, r.send(r.values, size)
}

// unescape returns nil for NULL.
func (r *rowReader) unescape(value []byte) []byte {
	if string(value) == `\N` {
		return nil
	}
	start := len(r.unescaped)
	for i := 0; i < len(value); i++ {
		c := value[i]
		if c == '\\' && i+1 < len(value) {
			i++
			c = value[i]
			if control := strings.IndexByte("bfnrtv", c); control >= 0 {
				c = "\b\f\n\r\t\v"[control]
			}
		}
		r.unescaped = append(r.unescaped, c)
	}
	return r.unescaped[start:]
}

func (r *rowReader) send(values [][]byte, size int) error {
	base, err := r.Begin(size)
	if err != nil || len(values) != len(r.parsers) {
		return cmp.Or(err, errors.New("the query's columns have changed since the job began"))
	}
	for i, parse := range r.parsers {
		f := &r.Fields[i]
		if parse == nil {
			continue
		} else if err := store(values[i], parse, f.Type, base.Add(f.Offset)); err != nil {
			return text.InColumn(f.Name, err)
		}
	}
	return r.End()
}

func store(value []byte, parse parser, t *schema.Type, r schema.Ref) error {
	if value != nil {
		return parse(value, r)
	} else if !t.AllowsNull() {
		return text.ErrNull
	}
	t.Clear(r)
	return nil
}

func (r *rowReader) parserOf(column columnType, t *schema.Type) parser {
	plain, arena := t.NonNull(), &r.Step.Task.Arena
	general := func(value []byte, at schema.Ref) error { return r.Values.ParseField(value, t, at) }
	switch {
	case column.isArray && !plain.IsScalar() && (plain.Kind == schema.Slice || plain.Kind == schema.Array):
		elements := &arrayParser{arena: arena}
		parse := elements.list(t, func(t *schema.Type) parser { return r.parserOf(column.element(), t) }, column)
		return func(value []byte, at schema.Ref) error {
			elements.rest = value
			if !bytes.HasPrefix(value, []byte("{")) {
				return fmt.Errorf("found %s, an array whose indexes do not start at 1", text.Quote(value))
			}
			return parse(at)
		}
	case column.isArray:
	case column.oid == pgtype.ByteaOID && plain.IsString():
		return func(value []byte, at schema.Ref) error {
			decoded, err := hex.AppendDecode([]byte{}, bytes.TrimPrefix(value, []byte(`\x`)))
			return cmp.Or(err, new(text.Style).Parse(decoded, t, at, arena))
		}
	case column.oid == pgtype.TimestamptzOID && plain.Kind == schema.Time && plain.Logical == schema.Plain:
		quick := new(text.Style).Quick(lo.Must(schema.Compile(plain.Go)), arena)
		return func(value []byte, at schema.Ref) (err error) {
			if _, at = t.Fill(at, arena); quick(value, at) {
				*at.Time() = at.Time().UTC()
				return nil
			}
			*at.Time(), err = parseInstant(schema.View(value))
			return err
		}
	case plain.Kind == schema.String && plain.Logical != schema.Text:
		return func(value []byte, at schema.Ref) error {
			_, at = t.Fill(at, arena)
			at.SetText(arena.String(value))
			return nil
		}
	}
	if quick := new(text.Style).Quick(t, arena); quick != nil {
		return func(value []byte, at schema.Ref) error {
			if quick(value, at) {
				return nil
			}
			return general(value, at)
		}
	}
	return general
}

// parseInstant reads a time in the session's zone, whose offset has hours and may have minutes and seconds.
func parseInstant(value string) (time.Time, error) {
	offset := value[max(0, strings.LastIndexAny(value, "+-")):]
	at, err := time.Parse("2006-01-02 15:04:05-07:00:00"[:min(len(time.DateTime)+len(offset), len(time.DateTime+"-07:00:00"))], value)
	if err != nil {
		return at, fmt.Errorf("found %q, expected a time in the years 1 to 9999", value)
	}
	return at.UTC(), nil
}

// arrayParser reads the likes of {{1,NULL},{"a \" b",c}}.
type arrayParser struct {
	arena     *schema.Arena
	rest      []byte
	unescaped []byte
}

// list returns what takes one pair of braces.
func (p *arrayParser) list(t *schema.Type, scalar func(*schema.Type) parser, column columnType) func(at schema.Ref) error {
	elem := t.NonNull().Elem
	var inner func(schema.Ref) error
	if kind := elem.NonNull().Kind; !elem.IsScalar() && (kind == schema.Slice || kind == schema.Array) && !column.isJSON() {
		inner = p.list(elem, scalar, column)
	}
	parse := scalar(elem)
	return func(at schema.Ref) (err error) {
		t, at := t.Fill(at, p.arena)
		p.rest = p.rest[1:]
		if t.Kind == schema.Slice {
			t.Make(at, 0, p.arena)
		}
		n := 0
		for ; !bytes.HasPrefix(p.rest, []byte("}")); n++ {
			if p.rest = bytes.TrimPrefix(p.rest, []byte(",")); len(p.rest) == 0 {
				return errors.New("the array is not closed")
			} else if (p.rest[0] == '{') != (inner != nil) {
				return fmt.Errorf("the array has another number of dimensions than %s", t)
			} else {
				element := t.Element(at, n, p.arena)
				if inner != nil {
					err = inner(element)
				} else {
					err = store(p.next(), parse, elem, element)
				}
			}
			if err != nil {
				return text.InElement(n, err)
			}
		}
		p.rest = p.rest[1:]
		return t.CheckLen(n)
	}
}

// next returns nil for NULL.
func (p *arrayParser) next() []byte {
	if p.rest[0] != '"' {
		end := bytes.IndexAny(p.rest, ",}")
		if end < 0 {
			end = len(p.rest)
		}
		value := p.rest[:end]
		p.rest = p.rest[end:]
		if string(value) == "NULL" {
			return nil
		}
		return value
	}
	i := 1
	for p.unescaped = slices.Grow(p.unescaped[:0], 1); i < len(p.rest) && p.rest[i] != '"'; i++ {
		if p.rest[i] == '\\' && i+1 < len(p.rest) {
			i++
		}
		p.unescaped = append(p.unescaped, p.rest[i])
	}
	p.rest = p.rest[min(i+1, len(p.rest)):]
	return p.unescaped
}
