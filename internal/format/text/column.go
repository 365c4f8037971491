package text

import (
	"fmt"
	"strings"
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

// InColumn names the column of err, which may be nil.
func InColumn(name string, err error) error {
	if err == nil {
		return nil
	}
	return &ColumnError{Column: name, Err: err}
}

// Match returns the position of the name that stands for a column, or -1. Case
// and surrounding spaces never count. Spaces, hyphens and underscores inside
// count only if some name matches with them, so "Order ID" finds OrderID.
func Match(column string, names []string) (int, error) {
	for _, fold := range []func(string) string{strings.TrimSpace, loosely} {
		found, want := -1, fold(column)
		for i, name := range names {
			if !strings.EqualFold(fold(name), want) {
				continue
			}
			if found >= 0 {
				return 0, fmt.Errorf("both %q and %q stand for the column %q", names[found], name, column)
			}
			found = i
		}
		if found >= 0 {
			return found, nil
		}
	}
	return -1, nil
}

func loosely(name string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(" \t\u00a0-_", r) {
			return -1
		}
		return r
	}, name)
}
