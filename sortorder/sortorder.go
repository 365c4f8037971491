// Package sortorder names the key columns that a shuffle sorts by, and the
// direction of each.
//
// Keys sort by the named columns, then by the other key columns ascending.
// NULL is the smallest value. Strings compare as bytes, false precedes true,
// times compare as instants and decimals as numbers. The two zeros of a float
// are one key, and all NaNs are one key above +Inf. Records with equal keys
// keep their input order.
package sortorder

// Column is a key column with a direction.
//
// Names ignore case. A scalar key has the one column "key". A field of a nested
// struct is "Outer.Inner", and "Outer" stands for all of its fields.
type Column struct {
	name       string
	descending bool
}

// Asc sorts by the named column, smallest first.
func Asc(name string) Column { return Column{name: name} }

// Desc sorts by the named column, largest first.
func Desc(name string) Column { return Column{name: name, descending: true} }

// Name returns the column's name.
func (c Column) Name() string { return c.name }

// Descending reports whether the largest value comes first.
func (c Column) Descending() bool { return c.descending }

// String returns the column as an ORDER BY clause would write it.
func (c Column) String() string {
	if c.descending {
		return c.name + " desc"
	}
	return c.name + " asc"
}
