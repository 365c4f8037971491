// Package rdbms reads and writes SQL databases. Statements that any of them takes go through
// database/sql, and a Driver moves the rows, each kind in its own fastest way.
package rdbms

import (
	"context"
	"database/sql"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/task"
)

// DB is one database.
type DB struct {
	SQL *sql.DB
	Dialect
	Driver Driver
}

// Dialect is how a database spells what the standard leaves open.
type Dialect struct {
	// Quote stands around a name. Placeholder is followed by a parameter's number, unless it is "?".
	Quote, Placeholder string
	// Staging stands between CREATE and TABLE for a table that need not survive a crash.
	Staging string
	// Lock, if set, is a statement that waits until no other transaction has run it with the same text as its parameter.
	Lock string
	// UpdatesFrom is set if UPDATE takes a FROM.
	UpdatesFrom bool
}

// Identifier quotes a name.
func (d Dialect) Identifier(name string) string {
	return d.Quote + strings.ReplaceAll(name, d.Quote, d.Quote+d.Quote) + d.Quote
}

// List quotes some names.
func (d Dialect) List(names []string) string {
	return strings.Join(lo.Map(names, func(name string, _ int) string { return d.Identifier(name) }), ", ")
}

// Parameter spells the nth, from 1.
func (d Dialect) Parameter(n int) string {
	if d.Placeholder == "?" {
		return "?"
	}
	return d.Placeholder + strconv.Itoa(n)
}

// Table is a table's name. Its Schema may be empty.
type Table struct{ Schema, Name string }

func (t Table) String() string { return strings.TrimPrefix(t.Schema+"."+t.Name, ".") }

// Spell quotes a table's name.
func (d Dialect) Spell(t Table) string {
	if t.Schema == "" {
		return d.Identifier(t.Name)
	}
	return d.Identifier(t.Schema) + "." + d.Identifier(t.Name)
}

// Query is a statement with its parameters.
type Query struct {
	Text string
	Args []any
}

// Nested returns the text in parentheses, on lines of its own so that a comment ends.
func (q Query) Nested() string { return "(\n" + strings.TrimRight(q.Text, "; \t\r\n") + "\n)" }

// Column is a column of a query's result.
type Column struct {
	Name string
	// Type is that of a record that holds it, as a schema string spells it.
	Type string
	// Detail is the driver's own.
	Detail [3]int64
}

// Range is the rows of a query that one task reads.
type Range struct {
	// Condition is empty for all rows. Args follow the query's.
	Condition string
	Args      []any
	// Snapshot names what all ranges see, if they do. Such a range is plain data.
	Snapshot string
}

// Of returns the query of the range.
func (r Range) Of(q Query) Query {
	if r.Condition == "" {
		return q
	}
	return Query{"SELECT * FROM " + q.Nested() + " q WHERE " + r.Condition, slices.Concat(q.Args, r.Args)}
}

// Ranges returns those between some bounds on a key, the first with the NULL keys. bound spells bound i as a range's parameter n.
func Ranges(key string, bounds int, bound func(i, n int) (spelled string, args []any)) []Range {
	ranges := make([]Range, bounds+1)
	for i := range ranges {
		var conditions []string
		add := func(format string, at int) {
			spelled, args := bound(at, len(ranges[i].Args)+1)
			conditions, ranges[i].Args = append(conditions, key+format+spelled), append(ranges[i].Args, args...)
		}
		if i > 0 {
			add(" >= ", i-1)
		}
		if i < bounds {
			add(" < ", i)
		}
		if ranges[i].Condition = strings.Join(conditions, " AND "); i == 0 && bounds > 0 {
			ranges[i].Condition += " OR " + key + " IS NULL"
		}
	}
	return ranges
}

// Driver is what differs between kinds of database.
type Driver interface {
	// IsShared reports whether other processes can read its ranges and load its tables.
	IsShared() bool
	Describe(ctx context.Context, q Query) ([]Column, error)
	// Cut returns up to n ranges of a key column, or with none just one.
	Cut(job *task.Job, q Query, key *Column, n int) ([]Range, error)
	// Read passes on a range's rows, which have these columns.
	Read(q Query, r Range, columns []Column, rows *Rows) error
	// NewLoader returns what inserts rows into a table that has the columns of from, as described, and then a batch's number and the row's.
	NewLoader(step *task.Step, table string, from []dataset.Column, columns []Column, batch int64) (Loader, error)
}

// Packer is a Driver that can stage rows in parcels, each with many of them in the form that it loads fastest.
type Packer interface {
	// ParcelTable returns nil if to unpack parcels into table would not mean the same as to insert their rows.
	ParcelTable(ctx context.Context, staged, table string, from []dataset.Column, columns []Column) (ParcelTable, error)
}

// ParcelTable is a staging table of parcels, with a BatchColumn.
type ParcelTable interface {
	// Creation returns the statements that make it.
	Creation() []string
	NewLoader(step *task.Step, batch int64) Loader
	// Unpack adds the rows of the parcels that meet the condition kept, in the connection's transaction.
	Unpack(ctx context.Context, conn *sql.Conn, kept string) (rows int64, _ error)
}

// Loader takes one attempt's rows. Those that it has sent stay, even if the attempt fails.
type Loader interface {
	Add(row *dataset.Bases, number int64) error
	Flush() error
	Close()
}

// BatchBytes is about how much a Loader sends at a time.
const BatchBytes = 1 << 20

// Evenly returns the bounds that cut the integers from least to greatest into up to n ranges.
func Evenly(least, greatest int64, n int) (bounds []int64) {
	step := (uint64(greatest)-uint64(least))/uint64(n) + 1
	for i := uint64(1); i < uint64(n) && i*step <= uint64(greatest)-uint64(least); i++ {
		bounds = append(bounds, least+int64(i*step))
	}
	return bounds
}
