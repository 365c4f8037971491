package table

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/convert"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/internal/warehouse"
)

// newConversion matches the pairs to columns, of which those after the table's own take any value's text.
func newConversion(pairs task.Pairs, t *warehouse.Table, columns []warehouse.Column) (*convert.Rows, error) {
	key, value, err := pairs.Shapes()
	if err != nil {
		return nil, err
	}
	given := dataset.Columns(key, value, fieldsFor(columns))
	misfit := fmt.Errorf("table %s takes (%s), and is given (%s)",
		t.Name, lo.Must(warehouse.SchemaOf(columns)), strings.Trim(key.String()+","+value.String(), ","))
	if len(given) != len(columns) {
		return nil, misfit
	}
	var rows *convert.Rows
	if given, err = arrange(given, namesOf(columns)); err == nil {
		rows, err = convert.NewRows(key, value, given, lo.Must(warehouse.SchemaOf(asText(columns, len(t.Columns)))), len(t.Columns))
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", misfit, err)
	}
	return rows, nil
}

// fieldsFor gives a nested struct's fields as columns, unless one of the table's is a struct.
func fieldsFor(columns []warehouse.Column) func(*schema.Shape) []schema.Field {
	if slices.ContainsFunc(columns, func(c warehouse.Column) bool { return c.Parsed().Kind == schema.Struct }) {
		return convert.Whole
	}
	return (*schema.Shape).Flat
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
func arrange(given []dataset.Column, names []string) ([]dataset.Column, error) {
	arranged := make([]dataset.Column, len(given))
	var unnamed []dataset.Column
	var misplaced error
	byName := true
	for i, column := range given {
		if column.Shape.IsScalar {
			unnamed = append(unnamed, column)
			continue
		}
		place, err := text.Match(column.Name, names)
		if err != nil || place < 0 || arranged[place].Type != nil {
			byName = false
			continue
		}
		arranged[place] = column
		if place != i {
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
