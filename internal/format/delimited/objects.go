package delimited

import (
	"fmt"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/json"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
)

// object is what a pair's key or value adds to a line of JSON: its members, or those that it spells itself.
type object struct {
	side    int
	members []schema.Member
	own     *schema.Type
}

func objectsOf(columns []dataset.Column) []object {
	return lo.Map(lo.PartitionBy(columns, func(c dataset.Column) int { return c.Side }), func(columns []dataset.Column, _ int) object {
		o, shape := object{side: columns[0].Side}, columns[0].Shape
		if json.IsOwnObject(shape.Root, schema.MarshalsJSON) {
			o.own = shape.Root
		} else {
			o.members = shape.Only(dataset.FieldsOf(columns)).Members
		}
		return o
	})
}

func distinctMembers(objects []object) error {
	return dataset.DistinctNames(lo.FlatMap(objects, func(o object, _ int) []dataset.Column {
		distinct := lo.UniqBy(o.members, func(m schema.Member) string { return strings.ToLower(m.Name) })
		return lo.Map(distinct, func(m schema.Member, _ int) dataset.Column { return dataset.Column{Field: m.Field} })
	}))
}

func (e *encoder) appendObject(line []byte, row *dataset.Bases) (_ []byte, err error) {
	line = append(line, '{')
	for _, o := range e.objects {
		if o.own == nil {
			line, err = json.AppendMembers(&e.style, line, o.members, row[o.side])
		} else if e.field, err = o.own.AppendJSON(e.field[:0], row[o.side]); err == nil && e.field[0] != '{' {
			err = fmt.Errorf("a row spells itself as %s, which is no JSON object", text.Quote(e.field))
		} else if err == nil && len(e.field) > len("{}") {
			line = append(json.Separate(line), e.field[1:len(e.field)-1]...)
		}
		if err != nil {
			return line, err
		}
	}
	return append(line, '}', '\n'), nil
}
