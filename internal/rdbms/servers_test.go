package rdbms_test

import (
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"github.com/mr2/mr2/database"
	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
)

// awaitWaiters returns once so many of PostgreSQL's sessions wait for a lock.
func (p place) awaitWaiters(n int) {
	for p.rows("SELECT count(*) FROM pg_locks WHERE NOT granted") != fmt.Sprint(n) {
		time.Sleep(10 * time.Millisecond)
	}
}

// holding returns another client's transaction, which has run some statements.
func (p place) holding(statements string) *sql.Tx {
	tx := lo.Must(p.sql.Begin())
	lo.Must(tx.Exec(statements))
	return tx
}

func TestATableThatIsRewrittenIsNotReadAsEmpty(t *testing.T) {
	p := inPostgres(t)
	p.exec("CREATE TABLE t AS SELECT 1 AS n; CREATE TABLE u AS SELECT 2 AS n")
	const rewrite = "SET LOCAL lock_timeout = 50; TRUNCATE u; INSERT INTO u VALUES (3)"
	both := func(first pipeline.Builder[int64, int]) (rows []int) {
		OK(t, run(t, op.Values(pipeline.Union(first, pipeline.From(database.Read[int](p.DB, "u")))).
			To(pipeline.Into(&rows)), job.Workers(1)))
		return rows
	}
	var refusal error
	Equal(t, both(op.Filter(pipeline.From(database.Read[int](p.DB, "t")), func(int) bool {
		_, refusal = p.sql.Exec(rewrite)
		return true
	})), []int{1, 2})
	Fails(t, refusal, "lock timeout")

	tx := p.holding(rewrite)
	var other errgroup.Group
	other.Go(func() error {
		p.awaitWaiters(1)
		return tx.Commit()
	})
	Equal(t, both(pipeline.From(database.Read[int](p.DB, "t"))), []int{1, 3})
	OK(t, other.Wait())
}

func TestAJobEndsWhileAnAlterTableWaitsForIt(t *testing.T) {
	p := inPostgres(t)
	p.exec(pairTable)
	copyRows := func(ranges int) error {
		var other errgroup.Group
		alter := sync.OnceFunc(func() {
			other.Go(func() error { return lo.T2(p.sql.Exec("ALTER TABLE t ALTER v TYPE TEXT")).B })
			p.awaitWaiters(1)
		})
		rows := op.Map(op.Values(pipeline.From(database.Read[pair](p.DB, "t", database.Ranges("id", ranges)))), func(r pair) pair {
			alter()
			return pair{r.ID + 2, r.V}
		})
		return errors.Join(run(t, rows.To(database.Write(p.DB, "t")), job.Workers(1)), other.Wait())
	}
	Fails(t, copyRows(2), "ALTER TABLE", "run it again")
	OK(t, copyRows(1))
	Equal(t, p.rows("SELECT * FROM t ORDER BY id"), "1:a 2:b 3:a 4:b")
}

func TestOfTwoReplacementsOneStaysUnderRepeatableRead(t *testing.T) {
	p := inPostgresWith(t, "default_transaction_isolation='repeatable read'")
	p.exec("CREATE TABLE t (n INT)")
	tx := p.holding("LOCK t IN SHARE MODE")
	var jobs errgroup.Group
	for n := range 2 {
		jobs.Go(func() error { return run(t, from(n).To(database.Write(p.DB, "t", database.Replace()))) })
		p.awaitWaiters(n + 1)
	}
	OK(t, errors.Join(tx.Commit(), jobs.Wait()))
	Equal(t, p.rows("SELECT * FROM t"), "1")
}

func TestTablesOfOneNameHaveKeysOfTheirOwn(t *testing.T) {
	p, a, b := inPostgres(t), newName(), newName()
	p.exec(fmt.Sprintf("CREATE SCHEMA %s CREATE TABLE t (n INT); CREATE SCHEMA %s CREATE TABLE t (n INT); CREATE TABLE t (n INT)", a, b))
	shared := p.rows("SELECT current_schema()")
	for _, first := range []string{shared, a, b, a} {
		OK(t, run(t, from(1).To(database.Write(p.withSearchPath(first+","+shared).DB, "t")), job.IdempotencyKey("k")))
	}
	Equal(t, p.rows(fmt.Sprintf("SELECT * FROM t, %s.t a, %s.t b", a, b)), "1:1:1")
}

func TestTheExecModeOfADSNIsHonoured(t *testing.T) {
	for mode, sent := range map[string]string{"simple_protocol": "'7'", "exec": "$1"} {
		p := inPostgresWith(t, "default_query_exec_mode="+mode)
		p.exec(pairTable)
		query := read(t, database.Query[string](p.DB, "SELECT current_query() WHERE 0 < $1::int", database.Args(7)))
		Equal(t, strings.Contains(query[0], sent), true)
		for _, how := range []database.Option{database.Replace(), database.Upsert("id")} {
			rows := p.meanwhile(database.Read[pair](p.DB, "t", database.Ranges("v", 2)), "SELECT 1")
			OK(t, run(t, rows.To(database.Write(p.DB, "t", how)), job.IdempotencyKey(newName())))
		}
		Equal(t, p.rows("SELECT * FROM t ORDER BY id"), "1:a!! 2:b!!")
	}
}

func TestMyISAMIsRefused(t *testing.T) {
	p := inMySQL(t)
	p.exec(pairTable + "ALTER TABLE t ENGINE=MyISAM")
	replace := from(pair{3, "c"}).To(database.Write(p.DB, "t", database.Replace()))
	Fails(t, run(t, replace), "MyISAM", "ENGINE=InnoDB")
	Equal(t, p.rows("SELECT * FROM t"), "1:a 2:b")
	p.exec("ALTER TABLE t ENGINE=InnoDB")
	OK(t, run(t, replace))
}

func TestAZeroDateOfMySQLIsAnError(t *testing.T) {
	for _, settings := range []string{"parseTime=true", "parseTime=false"} {
		p := inMySQLWith(t, settings)
		p.exec("CREATE TABLE t (c DATETIME); INSERT INTO t VALUES ('0000-00-00')")
		Fails(t, run(t, pipeline.From(database.Read[*time.Time](p.DB, "t")).To(pipeline.Discard())), "0000-00-00", `column "c"`)
		Equal(t, read(t, database.Query[*time.Time](p.DB, "SELECT CASE WHEN YEAR(c) > 0 THEN c END FROM t")), []*time.Time{nil})
	}
}

func TestMySQLRemembersManyInputsWhereEachTableNeedsAPrimaryKey(t *testing.T) {
	p := inMySQLWith(t, "sql_require_primary_key=1")
	p.exec(pairTable + `CREATE TABLE mr2_ledger (target VARCHAR(255), page VARCHAR(64), revision VARCHAR(64), content TEXT,
		PRIMARY KEY (target, page))`) // As an earlier release made it.
	inbox := Folder(t, lo.SliceToMap(lo.Range(300), func(i int) (string, string) {
		return fmt.Sprintf("%0200d", i), fmt.Sprint(i+3, "\tx\n")
	}))
	for range 2 {
		OK(t, run(t, op.Values(pipeline.From(files.ReadTSV[pair](inbox, files.OnlyNew()))).To(database.Write(p.DB, "t")), job.Name("n")))
	}
	OK(t, run(t, p.meanwhile(database.Read[pair](p.DB, "t"), "DO 1").To(database.Write(p.DB, "t", database.Upsert("id")))))
	Equal(t, p.rows("SELECT count(*) FROM t WHERE v LIKE '_!'"), "302")
}

// stranger is a database that knows none of the functions by which others tell their names.
type stranger struct{ driver.Conn }

func (c stranger) Prepare(query string) (driver.Stmt, error) {
	if strings.Contains(query, "version()") {
		return nil, errors.New("no such function")
	}
	return c.Conn.Prepare(query)
}

type strangers struct{ inner driver.Driver }

func (d strangers) Open(dsn string) (driver.Conn, error) {
	conn, err := d.inner.Open(dsn)
	return stranger{conn}, err
}

func TestAnotherKindOfDatabaseIsReadButNotWritten(t *testing.T) {
	dsn := sqliteFile(t)
	p := place{t: t, sql: connect(t, "sqlite", dsn)}
	p.exec(pairTable)
	db := sql.OpenDB(connector{new(faults), strangers{p.sql.Driver()}, dsn})
	defer func() { OK(t, db.Close()) }()
	p.DB = database.Use(db, database.Dialect{})
	Equal(t, read(t, database.Read[pair](p.DB, "t")), []pair{{1, "a"}, {2, "b"}})
	Fails(t, run(t, from(pair{}).To(database.Write(p.DB, "t"))), "can be written", "SQL Server")
	Equal(t, p.rows("SELECT name FROM sqlite_master WHERE type = 'table'"), "t")
}
