package json

import (
	"fmt"

	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
)

// Part is what a pair's key or value adds to a line of JSON: its members, or those that its own method writes.
type Part struct {
	// Side is 0 for the key, and 1 for the value.
	Side    int
	Members []schema.Member
	own     *schema.Type
}

// NewPart returns the part that has some of a shape's fields.
func NewPart(side int, shape *schema.Shape, fields []schema.Field) Part {
	if isOwnObject(shape.Root, schema.MarshalsJSON) {
		return Part{Side: side, own: shape.Root}
	}
	return Part{Side: side, Members: shape.Only(fields).Members}
}

// LineEncoder writes pairs as JSON Lines.
type LineEncoder struct {
	Style   *text.Style
	Parts   []Part
	scratch []byte
}

// Append appends a pair as one object, and a line break.
func (e *LineEncoder) Append(line []byte, pair *[2]schema.Ref) (_ []byte, err error) {
	line = append(line, '{')
	for _, p := range e.Parts {
		if p.own == nil {
			line, err = appendMembers(e.Style, line, p.Members, pair[p.Side])
		} else {
			line, err = e.appendOwn(line, p.own, pair[p.Side])
		}
		if err != nil {
			return line, err
		}
	}
	return append(line, '}', '\n'), nil
}

func (e *LineEncoder) appendOwn(line []byte, t *schema.Type, value schema.Ref) (_ []byte, err error) {
	e.scratch, err = t.AppendJSON(e.scratch[:0], value)
	switch {
	case err != nil:
		return line, err
	case e.scratch[0] != '{':
		return line, fmt.Errorf("a row marshals itself as %s, which is no JSON object", text.Quote(e.scratch))
	case len(e.scratch) == len("{}"):
		return line, nil
	}
	return append(separate(line), e.scratch[1:len(e.scratch)-1]...), nil
}

// RowType returns the type that a line is decoded as, given the fields that it fills, and whether that is by the type's own method.
func RowType(shape *schema.Shape, fields []schema.Field) (_ *schema.Type, isOwn bool) {
	isOwn = isOwnObject(shape.Root, schema.UnmarshalsJSON)
	if isOwn || shape.Root.Kind == schema.Map || shape.Root.IsAny() {
		return shape.Root, isOwn
	}
	return shape.Only(fields), false
}
