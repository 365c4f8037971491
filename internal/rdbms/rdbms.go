// Package rdbms reads and writes SQL databases. Statements that any of them takes go through
// database/sql, and a Driver moves the rows, each kind in its own fastest way.
package rdbms

import (
	"context"
	"database/sql"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/task"
)

// DB is one database.
type DB struct {
	SQL *sql.DB
	Dialect
	Driver Driver

	// identifying guards product, and the Dialect that follows from it, until they are known.
	identifying sync.Mutex
	product     product
}

// Dialect is how a database writes names and parameters.
type Dialect struct {
	// Quote stands around a name. Placeholder is followed by a parameter's number, unless it is "?".
	Quote, Placeholder string
}

// Identifier quotes a name.
func (d Dialect) Identifier(name string) string {
	return d.Quote + strings.ReplaceAll(name, d.Quote, d.Quote+d.Quote) + d.Quote
}

func (d Dialect) quoteAll(names []string) []string {
	return lo.Map(names, func(name string, _ int) string { return d.Identifier(name) })
}

// List quotes some names.
func (d Dialect) List(names []string) string { return strings.Join(d.quoteAll(names), ", ") }

// Parameter returns the nth, from 1.
func (d Dialect) Parameter(n int) string {
	if d.Placeholder == "?" {
		return "?"
	}
	return d.Placeholder + strconv.Itoa(n)
}

// Table is a table's name. Its Schema may be empty.
type Table struct{ Schema, Name string }

func (t Table) String() string { return strings.TrimPrefix(t.Schema+"."+t.Name, ".") }

// Qualified quotes a table's name.
func (d Dialect) Qualified(t Table) string {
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

// with returns the query with its parameters as a product needs them.
func (q Query) with(p product) Query {
	return Query{q.Text, lo.Map(q.Args, func(arg any, _ int) any { return p.argument(arg) })}
}

// Column is a column of a query's result.
type Column struct {
	Name string
	// Type is that of a record that holds it, as in a schema string. Declared is the catalog's, for a column that is written.
	Type, Declared string
	// Detail is the driver's own.
	Detail [3]int64
	// IsKey is set for those of an upsert's key.
	IsKey bool
}

// IsOmitted reports whether a Loader stages NULL for the column. A deletion, whose row's number is negative, has only its key.
func (c *Column) IsOmitted(rowNumber int64) bool { return rowNumber < 0 && !c.IsKey }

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

// Ranges returns those between some bounds on a key, the first with the NULL keys. bound writes bound i as a range's parameter n.
func Ranges(key string, bounds int, bound func(i, n int) (text string, args []any)) []Range {
	ranges := make([]Range, bounds+1)
	for i := range ranges {
		r := &ranges[i]
		var conditions []string
		add := func(operator string, at int) {
			text, args := bound(at, len(r.Args)+1)
			conditions = append(conditions, key+operator+text)
			r.Args = append(r.Args, args...)
		}
		if i > 0 {
			add(" >= ", i-1)
		}
		if i < bounds {
			add(" < ", i)
		}
		r.Condition = strings.Join(conditions, " AND ")
		if i == 0 && bounds > 0 {
			r.Condition += " OR " + key + " IS NULL"
		}
	}
	return ranges
}

// Driver moves the rows of one kind of database.
type Driver interface {
	// IsShared reports whether other processes can read its ranges and load its tables.
	IsShared() bool
	Describe(ctx context.Context, q Query) ([]Column, error)
	// Snapshot begins a job's reading of some queries.
	Snapshot(ctx context.Context, queries []Query) (Snapshot, error)
	// Read passes on a range's rows, which have these columns.
	Read(q Query, r Range, columns []Column, rows *Rows) error
	// NewLoader returns what inserts rows into a table that has the columns of from, as described, and then a batch's number and the row's.
	NewLoader(step *task.Step, table string, from []dataset.Column, columns []Column, batch int64) (Loader, error)
}

// Snapshot is what a job sees of a database.
type Snapshot interface {
	// Name is empty if each statement sees its own moment.
	Name() string
	// Cut returns up to n ranges of a key column, or with none just one.
	Cut(ctx context.Context, q Query, key *Column, n int) ([]Range, error)
	// Share runs statements that see it, on a pool of the same database, and commits them.
	Share(ctx context.Context, db *sql.DB, run func(Querier) error) error
	Close()
}

// Packer is a Driver that can stage rows in chunks, each with many of them in the form that it loads fastest.
type Packer interface {
	// ChunkTable returns nil if to unpack chunks into table would not mean the same as to insert their rows.
	ChunkTable(ctx context.Context, staged, table string, from []dataset.Column, columns []Column) (ChunkTable, error)
}

// ChunkTable is a staging table of chunks, with a BatchColumn.
type ChunkTable interface {
	// Creation returns the statements that make it.
	Creation() []string
	NewLoader(step *task.Step, batch int64) Loader
	// Unpack adds the rows of the chunks that meet the condition kept, in the connection's transaction.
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
