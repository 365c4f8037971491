package table

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/internal/warehouse"
	"github.com/mr2/mr2/scalar"
)

// columnTypeOf names the column type that holds a Go type, or returns "".
func columnTypeOf(t *schema.Type) string {
	switch t = t.NonNull(); {
	case t.Logical == schema.Date:
		return "datetime"
	case t.Logical == schema.Text || t.Kind > schema.BigDecimal && t.IsScalar():
		return "string"
	}
	return map[schema.Kind]string{
		schema.Bool: "boolean", schema.Int: "bigint", schema.Uint: "bigint", schema.Float: "double", schema.String: "string",
		schema.Bytes: "string", schema.Time: "datetime", schema.Decimal: "decimal", schema.BigDecimal: "decimal",
	}[t.Kind]
}

// conversion makes a table's rows of a sink's pairs.
type conversion struct {
	key, value *schema.Shape
	// from has the pair's column for each of the row's.
	from []dataset.Column
	// asText is the first column that is a partition's value.
	asText int
	to     *schema.Columns
}

// newConversion matches the pairs to columns, of which those from asText on take any value's text.
func newConversion(pairs task.Pairs, t *warehouse.Table, columns []warehouse.Column) (c *conversion, err error) {
	c = &conversion{asText: len(t.Columns)}
	if c.key, c.value, err = pairs.Shapes(); err != nil {
		return nil, err
	}
	given := dataset.Columns(c.key, c.value, (*schema.Shape).Flat)
	describe := func() string {
		return fmt.Sprintf("table %s takes (%s), and is given (%s)", t.Name, lo.Must(warehouse.SchemaOf(columns)), strings.Trim(c.key.String()+","+c.value.String(), ","))
	}
	if len(given) != len(columns) {
		return nil, errors.New(describe())
	}
	if c.from, err = c.arrange(given, namesOf(columns)); err != nil {
		return nil, fmt.Errorf("%s: %w", describe(), err)
	}
	for i, from := range c.from {
		if (i < c.asText || !from.Type.IsScalar()) && columnTypeOf(from.Type) != columns[i].Type {
			return nil, fmt.Errorf("%s: column %q is %s, not %s", describe(), columns[i].Name, columns[i].Type, from.Type)
		}
	}
	c.to, err = warehouse.SchemaOf(asText(columns, c.asText))
	return c, err
}

// asText makes strings of the columns from first on.
func asText(columns []warehouse.Column, first int) []warehouse.Column {
	return lo.Map(columns, func(c warehouse.Column, i int) warehouse.Column {
		if i >= first {
			c.Type = "string"
		}
		return c
	})
}

// arrange goes by name if every name is a column's, and else by position, unless a name says otherwise.
func (c *conversion) arrange(given []dataset.Column, names []string) ([]dataset.Column, error) {
	arranged := make([]dataset.Column, len(given))
	var unnamed []dataset.Column
	var misplaced error
	byName := true
	for i, column := range given {
		if [...]*schema.Shape{c.key, c.value}[column.Side].IsScalar {
			unnamed = append(unnamed, column)
			continue
		}
		place, err := text.Match(column.Name, names)
		if err != nil || place < 0 || arranged[place].Type != nil {
			byName = false
			continue
		}
		if arranged[place] = column; place != i {
			misplaced = fmt.Errorf("%q is column %d there and %d here", column.Name, place+1, i+1)
		}
	}
	if !byName {
		return given, misplaced
	}
	for i := range arranged {
		if arranged[i].Type == nil {
			arranged[i], unnamed = unnamed[0], unnamed[1:]
		}
	}
	return arranged, nil
}

// newConsumer passes each pair's row to next, which may not keep it.
func (c *conversion) newConsumer(next func(row *schema.Row) error) task.ConsumerFunc {
	row := schema.NewRow(c.to)
	var bases dataset.Bases
	return func(key, value schema.Ref) error {
		bases[0], bases[1] = c.key.Base(key), c.value.Base(value)
		for i := range c.from {
			if err := store(row.Cell(i), c.from[i].Type, c.from[i].In(&bases), i >= c.asText); err != nil {
				return text.InColumn(c.to.Names[i], err)
			}
		}
		return next(&row)
	}
}

func store(cell *schema.Cell, t *schema.Type, r schema.Ref, asText bool) error {
	if t.IsNull(r) {
		*cell = schema.Cell{}
		return nil
	}
	switch t, r, _ = t.Deref(r); {
	case t.Kind == schema.String && t.Logical != schema.Text:
		cell.SetText(r.Text())
	case asText || t.Kind == schema.Bytes || t.Logical == schema.Text || t.Kind > schema.BigDecimal:
		spelled, err := new(text.Style).Append(nil, t, r)
		cell.SetText(schema.View(spelled))
		return err
	case t.Kind == schema.Int && t.Logical == schema.Date:
		schema.SetBoxed(cell, schema.At[scalar.Date](r).Time())
	case t.Kind == schema.Int:
		schema.SetScalar(cell, t.Int(r))
	case t.Kind == schema.Uint:
		if schema.SetScalar(cell, int64(t.Uint(r))); t.Uint(r) > math.MaxInt64 {
			return fmt.Errorf("%d does not fit a bigint", t.Uint(r))
		}
	case t.Kind == schema.Float:
		schema.SetScalar(cell, t.Float(r))
	case t.Kind == schema.Bool:
		schema.SetScalar(cell, *r.Bool())
	case t.Kind == schema.Time:
		schema.SetBoxed(cell, *r.Time())
	case t.Kind == schema.Decimal:
		schema.SetBoxed(cell, schema.Big(*r.Decimal()))
		return r.Decimal().Err()
	default:
		schema.SetBoxed(cell, *r.BigDecimal())
	}
	return nil
}
