// Package postgres is the rdbms.Driver of PostgreSQL.
// Values travel as text, which every type has, unless a whole row has a binary form here.
package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/rdbms"
)

type driver struct{ config *pgx.ConnConfig }

// New returns a database that keeps no connection between uses.
func New(config *pgx.ConnConfig) *rdbms.DB {
	config.RuntimeParams["client_encoding"] = "UTF8"
	db := sql.OpenDB(stdlib.GetConnector(*config))
	db.SetMaxIdleConns(0)
	return &rdbms.DB{SQL: db, Driver: &driver{config}, Dialect: rdbms.Dialect{Quote: `"`, Placeholder: "$"}}
}

func (*driver) IsShared() bool { return true }

// readingSettings fix how values are printed, and leave alone what a query means.
// They end with their transaction, so that a pooler's next client does not inherit them.
const readingSettings = `SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = postgres; SET LOCAL extra_float_digits = 3;
	SET LOCAL bytea_output = hex; SET LOCAL idle_in_transaction_session_timeout = 0;`

const beginReading = "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY;" + readingSettings

func (d *driver) connect(ctx context.Context, setup string) (*pgx.Conn, error) {
	conn, err := pgx.ConnectConfig(ctx, d.config)
	if err != nil || setup == "" {
		return conn, err
	}
	if _, err := conn.Exec(ctx, setup); err != nil {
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
	oids := lo.Map(statement.Fields, func(f pgconn.FieldDescription, _ int) int64 { return int64(f.DataTypeOID) })
	elements, err := elementTypes(ctx, conn, oids)
	if err != nil {
		return nil, err
	}
	for _, f := range statement.Fields {
		t := columnType{oid: f.DataTypeOID, modifier: f.TypeModifier}
		if element, ok := elements[t.oid]; ok {
			t = columnType{element.oid, max(element.modifier, t.modifier), true}
		}
		if t.oid == moneyOID { // Its scale follows the server's locale.
			if err := conn.QueryRow(ctx, "SELECT scale(0::money::numeric)").Scan(&t.modifier); err != nil {
				return nil, err
			}
		}
		columns = append(columns, rdbms.Column{Name: f.Name, Type: t.recordType(), Detail: t.pack()})
	}
	return columns, nil
}

// elementTypes returns that of each array among some types, below any domains.
func elementTypes(ctx context.Context, conn *pgx.Conn, oids []int64) (map[uint32]columnType, error) {
	rows, _ := conn.Query(ctx, `WITH RECURSIVE element(of_array, type, modifier) AS (
			SELECT typarray, oid, -1 FROM pg_type WHERE typarray::int8 = ANY($1::int8[]) AND typdelim = ','
			UNION ALL
			SELECT of_array, typbasetype, greatest(modifier, typtypmod) FROM element JOIN pg_type ON oid = type WHERE typtype = 'd')
		SELECT of_array, type, modifier FROM element JOIN pg_type ON oid = type WHERE typtype <> 'd'`, oids)
	elements := map[uint32]columnType{}
	var array uint32
	var element columnType
	_, err := pgx.ForEachRow(rows, []any{&array, &element.oid, &element.modifier}, func() error {
		elements[array] = element
		return nil
	})
	return elements, err
}

func (d *driver) Read(q rdbms.Query, r rdbms.Range, columns []rdbms.Column, out *rdbms.Rows) error {
	return explainQueue(d.read(q, r, columns, out))
}

func (d *driver) read(q rdbms.Query, r rdbms.Range, columns []rdbms.Column, out *rdbms.Rows) error {
	ctx, q := out.Step.Task.Context, r.Of(q)
	conn, err := d.connect(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;"+importing(r.Snapshot)+readingSettings)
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
