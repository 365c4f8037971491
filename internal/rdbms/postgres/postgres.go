// Package postgres is the rdbms.Driver of PostgreSQL. Values travel as text, which every type has, unless a whole row has a binary form here.
package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/sqltext"
	"github.com/mr2/mr2/internal/rdbms"
	"github.com/mr2/mr2/internal/task"
)

type driver struct{ config *pgx.ConnConfig }

// New returns a database that keeps no connection between uses.
func New(config *pgx.ConnConfig) *rdbms.DB {
	config.DefaultQueryExecMode = pgx.QueryExecModeDescribeExec
	config.RuntimeParams["client_encoding"] = "UTF8"
	db := sql.OpenDB(stdlib.GetConnector(*config))
	db.SetMaxIdleConns(0)
	return &rdbms.DB{
		SQL: db, Driver: &driver{config},
		Dialect: rdbms.Dialect{Quote: `"`, Placeholder: "$", Staging: "UNLOGGED", Lock: "SELECT pg_advisory_xact_lock(hashtextextended($1, 0))", UpdatesFrom: true},
	}
}

func (*driver) IsShared() bool { return true }

// spellings fix how values are written, and leave alone what a query means.
const spellings = "SET DateStyle = ISO; SET IntervalStyle = postgres; SET extra_float_digits = 3; SET bytea_output = hex;"

func (d *driver) connect(ctx context.Context, setup string) (*pgx.Conn, error) {
	conn, err := pgx.ConnectConfig(ctx, d.config)
	if err != nil {
		return nil, err
	} else if _, err := conn.Exec(ctx, spellings+setup); err != nil {
		hangUp(conn)
		return nil, err
	}
	return conn, nil
}

func hangUp(conn *pgx.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = conn.Close(ctx) // The socket is closed whatever it returns.
}

func (d *driver) Describe(ctx context.Context, q rdbms.Query) (columns []rdbms.Column, _ error) {
	conn, err := d.connect(ctx, "")
	if err != nil {
		return nil, err
	}
	defer hangUp(conn)
	statement, err := conn.PgConn().Prepare(ctx, "", q.Text, nil)
	if err != nil {
		return nil, err
	}
	// An array of a domain is one of the domain's own type.
	rows, _ := conn.Query(ctx, `SELECT a.oid, CASE e.typtype WHEN 'd' THEN e.typbasetype ELSE e.oid END
		FROM pg_type a JOIN pg_type e ON e.typarray = a.oid WHERE a.oid = ANY($1) AND e.typdelim = ','`,
		lo.Map(statement.Fields, func(f pgconn.FieldDescription, _ int) uint32 { return f.DataTypeOID }))
	elements := map[uint32]uint32{}
	var array, element uint32
	_, err = pgx.ForEachRow(rows, []any{&array, &element}, func() error {
		elements[array] = element
		return nil
	})
	for _, f := range statement.Fields {
		element, isArray := elements[f.DataTypeOID]
		t := columnType{cmp.Or(element, f.DataTypeOID), f.TypeModifier, isArray}
		columns = append(columns, rdbms.Column{Name: f.Name, Type: t.recordType(), Detail: t.pack()})
	}
	return columns, err
}

// snapshot is an open transaction whose view the tasks take on.
type snapshot struct {
	conn *pgx.Conn
	name string
}

const beginReading = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = 0;"

func (d *driver) snapshotOf(job *task.Job) (snapshot, error) {
	return task.Shared(job, d, func() func() (snapshot, error) {
		return sync.OnceValues(func() (s snapshot, err error) {
			if s.conn, err = d.connect(job.Context, beginReading); err != nil {
				return s, err
			}
			job.Defer(func() { hangUp(s.conn) })
			err = s.conn.QueryRow(job.Context, "SELECT pg_export_snapshot()").Scan(&s.name)
			return s, err
		})
	})()
}

func (d *driver) Cut(job *task.Job, q rdbms.Query, key *rdbms.Column, n int) ([]rdbms.Range, error) {
	s, err := d.snapshotOf(job)
	if err != nil || key == nil {
		return []rdbms.Range{{Snapshot: s.name}}, err
	}
	name := sqltext.Identifier(key.Name)
	var bounds []string
	if unpack(key.Detail).isInteger() {
		var least, greatest int64
		err = s.conn.QueryRow(job.Context, fmt.Sprintf("SELECT coalesce(min(%s), 0), coalesce(max(%[1]s), 0) FROM %s q", name, q.Nested()), q.Args...).Scan(&least, &greatest)
		bounds = lo.Map(rdbms.Evenly(least, greatest, n), func(bound int64, _ int) string { return strconv.FormatInt(bound, 10) })
	} else { // COPY takes no parameters, so the server quotes the bounds.
		rows, _ := s.conn.Query(job.Context, fmt.Sprintf(`SELECT quote_literal(b) FROM unnest((SELECT percentile_disc(ARRAY(SELECT i::float8 / %d FROM generate_series(1, %[1]d - 1) i))
			WITHIN GROUP (ORDER BY %s) FROM %s q)) WITH ORDINALITY AS bounds(b, n) WHERE b IS NOT NULL ORDER BY n`, n, name, q.Nested()), q.Args...)
		bounds, err = pgx.CollectRows(rows, pgx.RowTo[string])
		bounds = slices.Compact(bounds)
	}
	ranges := rdbms.Ranges(name, len(bounds), func(i, _ int) (string, []any) { return bounds[i], nil })
	for i := range ranges {
		ranges[i].Snapshot = s.name
	}
	return ranges, err
}

func (d *driver) Read(q rdbms.Query, r rdbms.Range, columns []rdbms.Column, out *rdbms.Rows) error {
	ctx, q := out.Step.Task.Context, r.Of(q)
	conn, err := d.connect(ctx, beginReading+"SET TRANSACTION SNAPSHOT "+sqltext.Literal(r.Snapshot))
	if err != nil {
		return err
	}
	defer hangUp(conn)
	reader := newRowReader(columns, out)
	if len(q.Args) == 0 {
		_, err := conn.PgConn().CopyTo(ctx, reader, "COPY "+q.Nested()+" TO STDOUT")
		return err
	}
	rows, _ := conn.Query(ctx, q.Text, append([]any{pgx.QueryResultFormats{pgx.TextFormatCode}}, q.Args...)...)
	for rows.Next() {
		if err := reader.send(rows.RawValues(), lo.SumBy(rows.RawValues(), func(value []byte) int { return len(value) })); err != nil {
			return err // Closing the rows would read the rest of them.
		}
	}
	return rows.Err()
}

// explained adds where in a COPY the server met an error.
func explained(err error) error {
	if refusal := new(pgconn.PgError); errors.As(err, &refusal) && refusal.Where != "" {
		return fmt.Errorf("among the latest rows: %w; %.300s", err, refusal.Where)
	}
	return err
}
