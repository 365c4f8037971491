package text

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/schema"
)

// ColumnError is an error in one column of a row.
type ColumnError struct {
	Column string
	// Number counts from 1, and is 0 where columns have no order.
	Number int
	Err    error
}

func (e *ColumnError) Error() string {
	if e.Number > 0 {
		return fmt.Sprintf("column %d (%s): %v", e.Number, e.Column, e.Err)
	}
	return fmt.Sprintf("column %q: %v", e.Column, e.Err)
}

func (e *ColumnError) Unwrap() error { return e.Err }

// InColumn names the column of err, which may be nil. One inside it makes a path, such as user.tags[2].
func InColumn(name string, err error) error {
	if err == nil {
		return nil
	}
	return AtColumn(name, 0, err)
}

// AtColumn is InColumn for a column with a number.
func AtColumn(name string, number int, err error) *ColumnError {
	if inner, ok := err.(*ColumnError); ok { //nolint:errorlint // A wrapped one has more to say.
		if name != "" && !strings.HasPrefix(inner.Column, "[") {
			name += "."
		}
		return &ColumnError{Column: name + inner.Column, Number: number, Err: inner.Err}
	}
	return &ColumnError{Column: name, Number: number, Err: err}
}

// InElement is InColumn for element i of a list.
func InElement(i int, err error) error {
	if err == nil {
		return nil
	}
	return AtColumn(fmt.Sprintf("[%d]", i), 0, err)
}

// Match returns the position of the name that stands for a column, or -1. Case
// and surrounding spaces never count. Spaces, hyphens and underscores inside
// count only if some name matches with them, so "Order ID" finds OrderID.
func Match(column string, names []string) (int, error) { return NewFinder(names).match(column) }

// Finder is Match for many columns.
type Finder struct {
	names []string
	// byLoose has the positions of the names that are loosely the same.
	byLoose map[string][]int
}

// NewFinder returns the finder of some names.
func NewFinder(names []string) Finder {
	return Finder{names, lo.GroupBy(lo.Range(len(names)), func(i int) string { return Loosely(names[i]) })}
}

func (f Finder) match(column string) (int, error) {
	found := f.byLoose[Loosely(column)]
	if closer := lo.Filter(found, func(i, _ int) bool {
		return strings.EqualFold(strings.TrimSpace(f.names[i]), strings.TrimSpace(column))
	}); len(closer) > 0 {
		found = closer
	}
	if len(found) > 1 {
		return 0, fmt.Errorf("both %q and %q stand for the column %q", f.names[found[0]], f.names[found[1]], column)
	}
	return lo.FirstOr(found, -1), nil
}

// Loosely returns what is left of a name without its case, spaces, hyphens and underscores.
func Loosely(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '-' || r == '_' {
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, name)
}

// Find matches a field, which may go by its alias.
func (f Finder) Find(field schema.Field) (int, error) {
	i, err := f.match(field.Name)
	if err == nil && i < 0 && field.Alias != "" {
		return f.match(field.Alias)
	}
	return i, err
}

// FieldNamed returns the position of the field that a name stands for, or -1.
func FieldNamed(name string, fields []schema.Field) (int, error) {
	i, err := Match(name, lo.Map(fields, func(f schema.Field, _ int) string { return f.Name }))
	if err == nil && i < 0 && Loosely(name) != "" {
		return Match(name, lo.Map(fields, func(f schema.Field, _ int) string { return f.Alias }))
	}
	return i, err
}

// MarkOptional tells how to read files that lack a column.
const MarkOptional = "if files may lack it, tag it `mr2:\",optional\"` or name it in files.Optional"
