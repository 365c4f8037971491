// Package database reads any database of database/sql through [Use], and writes SQLite, PostgreSQL, MySQL and DuckDB.
// Package postgres has PostgreSQL at full speed.
//
// Columns go with fields as a header's do in package files. A slice, a map or a nested struct is JSON,
// or in PostgreSQL an array where the column is one. Names of tables and columns are always quoted,
// so a table's has its exact case.
package database

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/base/option"
	"github.com/mr2/mr2/internal/rdbms"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/pipeline"
)

// DB is a database. It holds nothing that needs closing, and jobs may share it.
type DB opaque.Box[*rdbms.DB]

// Dialect is how a database writes names and parameters. The zero value suits all that can be written, which are recognized.
type Dialect struct {
	// Quote stands around a name. The default is the standard's, a double quote.
	Quote string
	// Placeholder is "?" by default. Any other, such as "$", is followed by the parameter's number.
	Placeholder string
}

// Use returns a database of any driver. Each running task may take one connection for its source and one for its sink.
// A job that reads and writes one SQLite file needs its WAL mode, and jobs that share one need a busy timeout.
func Use(db *sql.DB, dialect Dialect) DB {
	inner := &rdbms.DB{SQL: db, Dialect: rdbms.Dialect{Quote: cmp.Or(dialect.Quote, `"`), Placeholder: cmp.Or(dialect.Placeholder, "?")}}
	inner.Driver = &rdbms.Portable{DB: inner}
	return DB(opaque.Wrap(inner))
}

type settings struct {
	reading rdbms.Reading
	writing rdbms.Writing
	columns *schema.Columns
}

const (
	forQuery option.Use = 1 << iota
	forRead
	forWrite
)

// Option adjusts a source or a sink. One that does not apply to it is a fault of the plan.
type Option opaque.Box[*option.Option[settings]]

func configure(db DB, u option.Use, table string, options []Option) (*settings, error) {
	inner := opaque.Open(db)
	s := &settings{
		reading: rdbms.Reading{DB: inner, Table: rdbms.Table{Name: table}},
		writing: rdbms.Writing{DB: inner, Table: rdbms.Table{Name: table}},
	}
	var faults []error
	if inner == nil || inner.SQL == nil {
		faults = append(faults, errors.New("the database is a zero value"))
	}
	if u != forQuery && table == "" {
		faults = append(faults, errors.New("the table's name is empty"))
	}
	_, err := option.Apply(s, u, options)
	faults = append(faults, err)
	if s.writing.DeleteWhen != "" && s.writing.Key == nil {
		faults = append(faults, errors.New("the option DeleteWhen needs Upsert, which names the key"))
	}
	return s, errors.Join(faults...)
}

// Args binds the parameters of a [Query].
func Args(args ...any) Option {
	args = slices.Clone(args)
	return Option(option.New("Args", forQuery, func(s *settings) error {
		s.reading.Query.Args = args
		return nil
	}))
}

// Ranges has up to n tasks read at once, each a range of a column's values. The column should have an index.
// Integers are cut evenly between the least and the greatest, and other types by their ranks.
// On PostgreSQL all see one snapshot. Elsewhere each sees the rows of the moment when it begins.
func Ranges(column string, n int) Option {
	const most = 10_000
	return Option(option.New("Ranges", forQuery|forRead, func(s *settings) error {
		s.reading.Key, s.reading.Ranges = column, n
		if column == "" || n < 1 || n > most {
			return fmt.Errorf("the option Ranges needs a column, and from 1 to %d ranges", most)
		}
		return nil
	}))
}

// Schema gives the columns of records, as files.Schema does, in place of those that the database reports.
func Schema(columns string) Option {
	return Option(option.New("Schema", forQuery|forRead|forWrite, func(s *settings) (err error) {
		s.columns, err = schema.Parse(columns)
		return err
	}))
}

// InSchema names the database's schema that a table is in.
func InSchema(name string) Option {
	return Option(option.New("InSchema", forRead|forWrite, func(s *settings) error {
		s.reading.Table.Schema, s.writing.Table.Schema = name, name
		return nil
	}))
}

// Replace deletes the rows that the table has. It is refused if that would cascade to a table that the job does not replace.
// If the job reads the table too, the rows need all of its columns, and a change by another client is job.ErrConflict.
func Replace() Option {
	return Option(option.New("Replace", forWrite, func(s *settings) error {
		s.writing.Replaces = true
		return nil
	}))
}

// Upsert updates the rows that have the same key columns, and inserts the others. Of several with
// one key the last wins. A NULL in the key fails the job. If the job reads the table too,
// another client's change to a value that it overwrites is job.ErrConflict.
func Upsert(key ...string) Option {
	key = slices.Clone(key)
	return Option(option.New("Upsert", forWrite, func(s *settings) error {
		s.writing.Key = key
		if len(key) == 0 {
			return errors.New("the option Upsert names no column")
		}
		return nil
	}))
}

// DeleteWhen makes a row of an [Upsert] delete its key if a boolean field is true. That field is not stored.
// A deletion that would cascade to rows of another table is refused.
func DeleteWhen(field string) Option {
	return Option(option.New("DeleteWhen", forWrite, func(s *settings) error {
		s.writing.DeleteWhen = field
		if field == "" {
			return errors.New("the option DeleteWhen names no field")
		}
		return nil
	}))
}

// Query streams the rows of a SELECT. A T that is no struct or record takes its one column.
func Query[T any](db DB, query string, options ...Option) pipeline.Source[T] {
	s, fault := configure(db, forQuery, "", options)
	s.reading.Query.Text = query
	if query == "" {
		fault = errors.Join(fault, errors.New("the query is empty"))
	}
	return newSource[T]("query", s, fault)
}

// Read streams the columns of a table that T has.
func Read[T any](db DB, table string, options ...Option) pipeline.Source[T] {
	s, fault := configure(db, forRead, table, options)
	return newSource[T]("read table "+s.reading.Table.String(), s, fault)
}

func newSource[T any](name string, s *settings, fault error) pipeline.Source[T] {
	source := &task.Source{Name: name, Row: reflect.TypeFor[T](), Schema: s.columns, Fault: fault}
	if fault == nil {
		s.reading.Source(source)
	}
	return pipeline.Source[T](opaque.Wrap(source))
}

// Write appends to a table, which must exist. The columns that the rows lack get their defaults,
// and computed ones their own values.
//
// Rows go to a staging table, and one transaction publishes those of all the job's sinks on this DB, with
// its idempotency key. Until then the old rows are whole, whatever fails. That needs the right to create
// tables in the table's schema, where mr2_staging lists the staging tables and mr2_ledger has the keys.
func Write(db DB, table string, options ...Option) pipeline.Sink {
	s, fault := configure(db, forWrite, table, options)
	sink := &task.Sink{Name: "write table " + s.writing.Table.String(), Schema: s.columns, Fault: fault}
	if fault == nil {
		s.writing.Sink(sink)
	}
	return pipeline.Sink(opaque.Wrap(sink))
}
