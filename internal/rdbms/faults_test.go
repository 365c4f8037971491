package rdbms_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/samber/lo"

	"github.com/mr2/mr2/database"
	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/rdbms/postgres"
	. "github.com/mr2/mr2/internal/testing/dbkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
)

var errFault = errors.New("the connection broke")

// faults fails the step with a number, before or after it has taken effect, and if lasting all that follow.
type faults struct {
	at               int64
	isAfter, lasting bool
	steps            atomic.Int64
}

func (f *faults) around(step func() error) error {
	n := f.steps.Add(1)
	switch {
	case n == f.at && f.isAfter:
		return errors.Join(step(), errFault)
	case n == f.at || n > f.at && f.lasting:
		return errFault
	}
	return step()
}

// faultyConn is SQLite with a step for each statement and commit.
type faultyConn struct {
	driver.Conn
	*faults
}

type connector struct {
	*faults
	inner driver.Driver
	dsn   string
}

func (c connector) Driver() driver.Driver { return c.inner }

func (c connector) Connect(context.Context) (driver.Conn, error) {
	conn, err := c.inner.Open(c.dsn)
	return faultyConn{conn, c.faults}, err
}

func (c faultyConn) Prepare(query string) (driver.Stmt, error) {
	statement, err := c.Conn.Prepare(query)
	return faultyStatement{statement, c.faults}, err
}

func (c faultyConn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	tx, err := c.Conn.(driver.ConnBeginTx).BeginTx(ctx, options)
	return faultyTx{tx, c.faults}, err
}

type faultyStatement struct {
	driver.Stmt
	*faults
}

func (s faultyStatement) ExecContext(ctx context.Context, args []driver.NamedValue) (result driver.Result, err error) {
	fault := s.around(func() error {
		result, err = s.Stmt.(driver.StmtExecContext).ExecContext(ctx, args)
		return err
	})
	return result, fault
}

type faultyTx struct {
	driver.Tx
	*faults
}

func (tx faultyTx) Commit() error {
	defer tx.Rollback() //nolint:errcheck // It fails after a commit.
	return tx.around(tx.Tx.Commit)
}

// faultySocket has a step for each write to the server.
type faultySocket struct {
	net.Conn
	*faults
}

func (s faultySocket) Write(p []byte) (n int, _ error) {
	err := s.around(func() (err error) {
		n, err = s.Conn.Write(p)
		return err
	})
	if err != nil {
		_ = s.Close()
	}
	return n, err
}

func TestAFaultOrDeathAtAnyStepLeavesEachRowOnce(t *testing.T) {
	t.Run("sqlite", func(t *testing.T) {
		dsn := SQLiteFile(t)
		db := lo.Must(sql.Open("sqlite", dsn))
		defer func() { OK(t, db.Close()) }()
		sweep(t, Place{DB: database.Use(db, database.Dialect{}), T: t, SQL: db}, 1,
			"SELECT name FROM sqlite_schema WHERE name LIKE 'mr2_staging_%'",
			func(f *faults) (database.DB, io.Closer) {
				faulty := sql.OpenDB(connector{f, db.Driver(), dsn})
				return database.Use(faulty, database.Dialect{}), faulty
			})
	})
	t.Run("postgres", func(t *testing.T) {
		dsn, db := PostgresSchema(t)
		open := func(f *faults) (database.DB, io.Closer) {
			config := lo.Must(pgx.ParseConfig(dsn))
			dial := config.DialFunc
			config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
				conn, err := dial(ctx, network, address)
				return faultySocket{conn, f}, err
			}
			inner := postgres.New(config)
			return database.DB(opaque.Wrap(inner)), inner.SQL
		}
		sweep(t, Place{DB: lo.T2(open(new(faults))).A, T: t, SQL: db}, lo.Ternary[int64](testing.Short(), 5, 1),
			"SELECT tablename FROM pg_tables WHERE schemaname = current_schema AND tablename LIKE 'mr2_staging_%'", open)
	})
}

func sweep(t *testing.T, p Place, stride int64, stagingTables string, open func(*faults) (database.DB, io.Closer)) {
	p.Exec("CREATE TABLE t (n INT)")
	outcomes := map[string]int{}
	for kind, name := range []string{"before", "after", "death"} {
		for at, steps := int64(1), int64(1); at <= steps; at += stride {
			p.Exec("DELETE FROM t; INSERT INTO t VALUES (0)")
			f, key := &faults{at: at, isAfter: kind == 1, lasting: kind == 2}, job.IdempotencyKey(fmt.Sprint(name, at))
			db, closer := open(f)
			err := run(t, from(1, 2).To(database.Write(db, "t")).SplitSize(64), key, job.Workers(1))
			OK(t, closer.Close())
			rows := p.Rows("SELECT * FROM t ORDER BY n")
			steps, outcomes[rows] = f.steps.Load()+lo.Ternary[int64](err == nil, 0, 1), outcomes[rows]+1
			if !errors.Is(err, job.ErrInDoubt) {
				Equal(t, fmt.Sprint(name, at, err, rows), fmt.Sprint(name, at, err, lo.Ternary(err == nil, "0 1 2", "0")))
			}
			_, _ = p.SQL.Exec("UPDATE mr2_staging SET renewed = renewed - 301") // It may not be there yet.
			OK(t, errors.Join(run(t, from(1, 2).To(database.Write(p.DB, "t")), key), run(t, from[int]().To(database.Write(p.DB, "t")))))
			Equal(t, []any{name, at, p.Rows("SELECT * FROM t ORDER BY n"), p.Rows(stagingTables)}, []any{name, at, "0 1 2", ""})
		}
	}
	t.Log(outcomes)
	Equal(t, []any{len(outcomes), min(outcomes["0"], outcomes["0 1 2"]) > 3}, []any{2, true})
}
