//go:build cgo

package duckdb

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/duckdb/duckdb-go/v2"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/sqltext"
	"github.com/mr2/mr2/internal/engine"
	"github.com/mr2/mr2/internal/runtime/sqlplan"
	"github.com/mr2/mr2/internal/storage/local"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/internal/warehouse"
)

// Database is one in-memory database.
type Database struct {
	ctx  context.Context
	db   *sql.DB
	job  *task.Job // nil if it only describes
	note func(engine.Query)
	// tables counts those that hold a query's rows.
	tables int
}

// failed marks DuckDB's own errors, unless they come from cancellation.
func failed(ctx context.Context, err error) error {
	if err == nil {
		return nil
	} else if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return fmt.Errorf("%w: %w", sqlplan.ErrFailed, err)
}

func open(ctx context.Context, settings url.Values) (*Database, error) {
	settings.Set("autoinstall_known_extensions", "false")
	settings.Set("autoload_known_extensions", "false")
	connector, err := duckdb.NewConnector("?"+settings.Encode(), nil)
	if err != nil {
		return nil, failed(ctx, err)
	}
	d := &Database{ctx: ctx, db: sql.OpenDB(connector)}
	if _, err := d.db.ExecContext(ctx, "SET GLOBAL TimeZone = 'UTC'"); err != nil {
		return nil, errors.Join(failed(ctx, err), d.db.Close())
	}
	return d, nil
}

// openFor starts a database within a job's limits. It ends with the job.
func openFor(job *engine.Job) (database, error) {
	scratch := job.Config.ScratchDir()
	dir, remove, err := local.MakeOwnedFolder(job.Context, scratch, "mr2-sql-")
	if err != nil {
		return nil, fmt.Errorf("the scratch folder %s: %w", scratch, err)
	}
	job.Defer(remove)
	d, err := open(job.Context, url.Values{
		"memory_limit": {fmt.Sprint(job.Pool.Memory, "B")}, "threads": {strconv.Itoa(job.Pool.Workers)}, "temp_directory": {dir},
	})
	if err != nil {
		return nil, err
	}
	d.job, d.note = job.Job, job.NoteQuery
	d.db.SetMaxIdleConns(job.Pool.Workers)
	job.Defer(func() { _ = d.db.Close() }) // Nothing in it is needed any more.
	return d, nil
}

// Mentions implements warehouse.Database. It also refuses anything but one SELECT.
func (d *Database) Mentions(query string) (names []string, _ error) {
	var tree string
	if err := d.db.QueryRowContext(d.ctx, "SELECT json_serialize_sql(?::VARCHAR)::VARCHAR", query).Scan(&tree); err != nil {
		return nil, failed(d.ctx, err)
	}
	var parsed struct {
		Message    string `json:"error_message"`
		Statements []any
	}
	if err := json.Unmarshal([]byte(tree), &parsed); err != nil || len(parsed.Statements) != 1 {
		return nil, cmp.Or(err, fmt.Errorf("expected one SELECT: %s", cmp.Or(parsed.Message, "there are none, or several")))
	}
	var walk func(node any)
	walk = func(node any) {
		switch node := node.(type) {
		case []any:
			for _, child := range node {
				walk(child)
			}
		case map[string]any:
			if name, ok := node["table_name"].(string); ok {
				names = append(names, name)
			}
			walk(lo.Values(node))
		}
	}
	walk(parsed.Statements)
	slices.Sort(names)
	return names, nil
}

// withViews runs work on a connection of its own, which alone has the views.
func (d *Database) withViews(views []warehouse.View, work func(*sql.Conn) error) error {
	conn, err := d.db.Conn(d.ctx)
	if err != nil {
		return failed(d.ctx, err)
	}
	defer conn.Raw(func(any) error { return driver.ErrBadConn }) //nolint:errcheck // This is how a connection is kept from being reused.
	for _, v := range views {
		columns := lo.Map(v.Columns, func(name string, _ int) string { return sqltext.Identifier(name) })
		if _, err := conn.ExecContext(d.ctx, fmt.Sprintf("CREATE TEMP VIEW %s (%s) AS %s",
			sqltext.Identifier(v.Name), strings.Join(columns, ", "), v.Query)); err != nil {
			return fmt.Errorf("table %s: %w", v.Name, failed(d.ctx, err))
		}
	}
	return work(conn)
}

// pairs runs a statement and returns the first two columns of its rows.
func (d *Database) pairs(conn *sql.Conn, statement string, args []any) (firsts, seconds []string, _ error) {
	rows, err := conn.QueryContext(d.ctx, statement, args...)
	if err != nil {
		return nil, nil, failed(d.ctx, err)
	}
	defer rows.Close() //nolint:errcheck // Err reports the same.
	columns, err := rows.Columns()
	for err == nil && rows.Next() {
		var first, second string
		err = rows.Scan(append([]any{&first, &second}, lo.Times(len(columns)-2, func(int) any { return new(any) })...)...)
		firsts, seconds = append(firsts, first), append(seconds, second)
	}
	return firsts, seconds, failed(d.ctx, cmp.Or(err, rows.Err()))
}

func (d *Database) explain(conn *sql.Conn, query string, args []any) error {
	_, plans, err := d.pairs(conn, "EXPLAIN "+query, args)
	d.note(engine.Query{Stage: d.job.Opening, SQL: query, Plan: strings.Join(plans, "\n")})
	return err
}

// Explain implements warehouse.Database.
func (d *Database) Explain(query string, args []any) error {
	return d.withViews(nil, func(conn *sql.Conn) error { return d.explain(conn, query, args) })
}

// store keeps a query's rows in a new table, whose rowid is their order. The driver holds a whole result
// outside the memory limit, and a table can spill, so rows are then read from it in batches.
func (d *Database) store(conn *sql.Conn, query string, args []any) (table string, rows int64, _ error) {
	if err := d.explain(conn, query, args); err != nil {
		return "", 0, err
	}
	d.tables++
	table = sqltext.Identifier(fmt.Sprint("rows ", d.tables))
	err := conn.QueryRowContext(d.ctx, "CREATE TABLE "+table+" AS "+query, args...).Scan(&rows)
	return table, rows, failed(d.ctx, err)
}

// each runs a query and visits its rows, without the copies that package sql would make.
func (d *Database) each(ctx context.Context, query string, args []any, visit func([]driver.Value) error) error {
	conn, err := d.db.Conn(ctx)
	if err != nil {
		return failed(ctx, err)
	}
	defer conn.Close() //nolint:errcheck // It only goes back to the pool.
	return conn.Raw(func(raw any) error {
		named := lo.Map(args, func(arg any, i int) driver.NamedValue { return driver.NamedValue{Ordinal: i + 1, Value: arg} })
		rows, err := raw.(*duckdb.Conn).QueryContext(ctx, query, named)
		if err != nil {
			return failed(ctx, err)
		}
		defer rows.Close() //nolint:errcheck // It was only read.
		for values := make([]driver.Value, len(rows.Columns())); ; {
			if err := rows.Next(values); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return failed(ctx, err)
			}
			if err := visit(values); err != nil {
				return err
			}
		}
	})
}

// batch sizes reads by the bytes that the rows before them had.
type batch struct {
	next, end, size int64
}

const (
	firstBatch = 32
	batchBytes = 4 << 20
)

func (b *batch) read(read func(from, to int64) (bytes int64, _ error)) error {
	size := min(cmp.Or(b.size, firstBatch), b.end-b.next)
	bytes, err := read(b.next, b.next+size)
	b.next, b.size = b.next+size, max(1, min(32*size, size*batchBytes/max(1, bytes+64*size)))
	return err
}
