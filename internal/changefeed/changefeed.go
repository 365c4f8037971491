// Package changefeed has what the option DeleteWhen means in every store: a boolean field that marks a row as the deletion of its key.
package changefeed

import (
	"fmt"
	"slices"

	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
)

// Flag is the field that marks deletions. The zero value marks none.
type Flag struct{ column *dataset.Column }

// CutFlag takes the named field out of a sink's columns, and returns those that are stored. An empty name takes none.
func CutFlag(columns []dataset.Column, name string) (Flag, []dataset.Column, error) {
	if name == "" {
		return Flag{}, columns, nil
	}
	i, err := text.FieldNamed(name, dataset.FieldsOf(columns))
	switch {
	case err != nil:
		return Flag{}, nil, fmt.Errorf("the option DeleteWhen: %w", err)
	case i < 0:
		return Flag{}, nil, fmt.Errorf("the option DeleteWhen: the rows have no field %q", name)
	case columns[i].Type.NonNull().Kind != schema.Bool:
		return Flag{}, nil, fmt.Errorf("the option DeleteWhen: the field %q is %s, and must be a boolean", name, columns[i].Type)
	}
	return Flag{&columns[i]}, slices.Concat(columns[:i], columns[i+1:]), nil
}

// IsSet reports whether a pair is a deletion. NULL is false.
func (f Flag) IsSet(pair *dataset.Bases) bool {
	if f.column == nil {
		return false
	}
	_, value, ok := f.column.Type.Deref(f.column.In(pair))
	return ok && *value.Bool()
}
