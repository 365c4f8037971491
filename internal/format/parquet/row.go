package parquet

import (
	"math"
	"slices"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go/format"

	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
)

// rowField is a column of the rows that are written. The usual values of the commonest types are added without its shredder.
type rowField struct {
	kind   fieldKind
	side   uint8
	scale  int8
	offset uintptr
	chunk  *chunkWriter
	// limit is the least that a decimal's digits cannot be.
	limit    int64
	shredder *shredder
	// path leads to it from the row, through structs that cannot be NULL.
	path []string
	// Of the strings in the latest batch, size is the bytes of all and longest is at least those of one.
	size, longest int
}

type fieldKind uint8

const (
	otherField fieldKind = iota
	wordField
	int32Field
	decimalField
	stringField
)

// addFields adds a column that lies in an outer field, or each of its own if it is a struct that cannot be NULL.
func (e *encoder) addFields(outer rowField, s *shredder) {
	f := rowField{side: outer.side, offset: outer.offset + s.Offset, chunk: &e.chunks[s.first], shredder: s}
	f.path = append(slices.Clip(outer.path), s.Field.Name)
	if s.put != nil || s.Type.Kind != schema.Struct {
		f.chooseKind()
		e.fields = append(e.fields, f)
		return
	}
	for _, child := range s.children {
		e.addFields(f, child)
	}
}

// blame names the field in an error, which may be nil.
func (f *rowField) blame(err error) error {
	for i := len(f.path) - 1; i >= 0 && err != nil; i-- {
		err = text.InColumn(f.path[i], err)
	}
	return err
}

func (f *rowField) chooseKind() {
	s, t := f.shredder, f.shredder.Type
	isInteger := t.Kind == schema.Int && (t.Logical == schema.Plain && t.Bits == 0 || t.Logical == schema.Date)
	switch {
	case s.put == nil || s.allowsNull || s.Definition > 0:
	case t.Size == 8 && (isInteger && s.Physical == format.Int64 || t.Kind == schema.Float && t.Bits == 0 && s.Physical == format.Double):
		f.kind = wordField
	case t.Size == 4 && isInteger:
		f.kind = int32Field
	case t.Kind == schema.Decimal && s.Meaning == decimalMeaning && s.isInteger():
		f.kind, f.scale, f.limit = decimalField, int8(s.Scale), int64(math.Pow10(s.Precision))
	case t.Kind == schema.String && t.Logical == schema.Plain:
		f.kind = stringField
	}
}

func (e *encoder) addRow(row *dataset.Bases) error {
	for i := range e.fields {
		f := &e.fields[i]
		c, r := f.chunk, row[f.side&1].Add(f.offset)
		switch f.kind {
		case wordField:
			c.addWord(*schema.At[int64](r))
		case int32Field:
			c.addWord(int64(*schema.At[int32](r)))
		case stringField:
			if !c.addBytes(schema.ViewBytes(r.Text())) && !utf8.ValidString(r.Text()) {
				return f.blame(notUTF8(schema.ViewBytes(r.Text())))
			}
		case decimalField:
			d := schema.At[schema.DecimalWords](r)
			if digits := int64(d.Low); d.Scale == f.scale && d.High == digits>>63 && -f.limit < digits && digits < f.limit {
				c.addWord(digits)
				break
			}
			fallthrough
		default:
			if err := f.shredder.shred(e.chunks, r, 0); err != nil {
				return f.blame(err)
			}
			continue
		}
		e.pending += 8
	}
	return nil
}
