package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/sqltext"
	"github.com/mr2/mr2/internal/rdbms"
)

// snapshot is an open transaction whose view the tasks take on.
//
// A snapshot does not cover TRUNCATE or a rewriting ALTER TABLE, after which it sees an empty table. So the transaction
// first locks what the job will read, and only then exports its view. It is READ COMMITTED, or the view would be that of its
// first statement, from before the wait for those locks.
type snapshot struct {
	conn *pgx.Conn
	name string
}

func (d *driver) Snapshot(ctx context.Context, queries []rdbms.Query) (rdbms.Snapshot, error) {
	conn, err := d.connect(ctx, beginReading)
	if err != nil {
		return nil, err
	}
	s := &snapshot{conn: conn}
	for i := 0; i < len(queries) && err == nil; i++ {
		err = s.lockTablesOf(ctx, queries[i])
	}
	if err == nil {
		err = conn.QueryRow(ctx, "SELECT pg_export_snapshot()").Scan(&s.name)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// lockTablesOf plans a query, which locks all that it names. A query that is wrong is left for its own stage to report.
func (s *snapshot) lockTablesOf(ctx context.Context, q rdbms.Query) error {
	const syntaxOrAccessClass = "42"
	if _, err := s.conn.Exec(ctx, "SAVEPOINT planning"); err != nil {
		return err
	}
	ending := "RELEASE planning"
	_, err := s.conn.Exec(ctx, "EXPLAIN "+q.Text, q.Args...)
	if strings.HasPrefix(codeOf(err), syntaxOrAccessClass) {
		ending = "ROLLBACK TO planning; RELEASE planning"
	} else if err != nil {
		return err
	}
	_, err = s.conn.Exec(ctx, ending)
	return err
}

func codeOf(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}

func (s *snapshot) Name() string { return s.name }

func (s *snapshot) Close() { hangUp(s.conn) }

// Cut may see later rows than the tasks do. That loses none, since the first and the last range are open.
func (s *snapshot) Cut(ctx context.Context, q rdbms.Query, key *rdbms.Column, n int) ([]rdbms.Range, error) {
	if key == nil {
		return []rdbms.Range{{Snapshot: s.name}}, nil
	}
	bounds, err := s.bounds(ctx, q, key, n)
	ranges := rdbms.Ranges(sqltext.Identifier(key.Name), len(bounds), func(i, _ int) (string, []any) { return bounds[i], nil })
	for i := range ranges {
		ranges[i].Snapshot = s.name
	}
	return ranges, err
}

// bounds returns literals, since COPY takes no parameters.
func (s *snapshot) bounds(ctx context.Context, q rdbms.Query, key *rdbms.Column, n int) ([]string, error) {
	name := sqltext.Identifier(key.Name)
	if unpack(key.Detail).isInteger() {
		var least, greatest int64
		query := fmt.Sprintf("SELECT coalesce(min(%s), 0), coalesce(max(%[1]s), 0) FROM %s q", name, q.Nested())
		err := s.conn.QueryRow(ctx, query, q.Args...).Scan(&least, &greatest)
		return lo.Map(rdbms.Evenly(least, greatest, n), func(bound int64, _ int) string { return strconv.FormatInt(bound, 10) }), err
	}
	rows, _ := s.conn.Query(ctx, fmt.Sprintf(`SELECT quote_literal(b) FROM unnest((
			SELECT percentile_disc(ARRAY(SELECT i::float8 / %d FROM generate_series(1, %[1]d - 1) i)) WITHIN GROUP (ORDER BY %s) FROM %s q
		)) WITH ORDINALITY AS bounds(b, n) WHERE b IS NOT NULL ORDER BY n`, n, name, q.Nested()), q.Args...)
	bounds, err := pgx.CollectRows(rows, pgx.RowTo[string])
	return slices.Compact(bounds), err
}

// importing returns the statements by which a new transaction takes on a snapshot. Its holder has the tables' locks already,
// so to wait for one is to queue behind a statement that waits for the holder: a deadlock that the server cannot see.
func importing(name string) string {
	return "SET TRANSACTION SNAPSHOT " + sqltext.Literal(name) + "; SET LOCAL lock_timeout = '3s';"
}

func explainQueue(err error) error {
	const lockNotAvailable = "55P03"
	if codeOf(err) == lockNotAvailable {
		return fmt.Errorf("a statement such as ALTER TABLE waits for the job's snapshot, so the job gives way: run it again: %w", err)
	}
	return err
}

func (s *snapshot) Share(ctx context.Context, db *sql.DB, run func(rdbms.Querier) error) error {
	tx, err := db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead})
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It fails after a commit.
	if _, err := tx.ExecContext(ctx, importing(s.name)); err != nil {
		return err
	}
	if err := run(tx); err != nil {
		return explainQueue(err)
	}
	return tx.Commit()
}
