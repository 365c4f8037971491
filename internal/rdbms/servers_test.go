package rdbms_test

import (
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"github.com/mr2/mr2/database"
	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/dbkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
)

func TestOfTwoReplacementsOneStaysUnderRepeatableRead(t *testing.T) {
	p := InPostgresWith(t, "default_transaction_isolation='repeatable read'")
	p.Exec("CREATE TABLE t (n INT)")
	tx := p.Holding("LOCK t IN SHARE MODE")
	var jobs errgroup.Group
	for n := range 2 {
		jobs.Go(func() error { return run(t, from(n).To(database.Write(p.DB, "t", database.Replace()))) })
		p.AwaitWaiters(n + 1)
	}
	OK(t, errors.Join(tx.Commit(), jobs.Wait()))
	Equal(t, p.Rows("SELECT * FROM t"), "1")
}

func TestTablesOfOneNameHaveKeysOfTheirOwn(t *testing.T) {
	p, a, b := InPostgres(t), NewName(), NewName()
	p.Exec(fmt.Sprintf("CREATE SCHEMA %s CREATE TABLE t (n INT); CREATE SCHEMA %s CREATE TABLE t (n INT); CREATE TABLE t (n INT)", a, b))
	shared := p.Rows("SELECT current_schema()")
	for _, first := range []string{shared, a, b, a} {
		OK(t, run(t, from(1).To(database.Write(p.WithSearchPath(first+","+shared).DB, "t")), job.IdempotencyKey("k")))
	}
	Equal(t, p.Rows(fmt.Sprintf("SELECT * FROM t, %s.t a, %s.t b", a, b)), "1:1:1")
}

func TestMyISAMIsRefused(t *testing.T) {
	p := InMySQL(t)
	p.Exec(pairTable + "ALTER TABLE t ENGINE=MyISAM")
	replace := from(pair{3, "c"}).To(database.Write(p.DB, "t", database.Replace()))
	Fails(t, run(t, replace), "MyISAM", "ENGINE=InnoDB")
	Equal(t, p.Rows("SELECT * FROM t"), "1:a 2:b")
	p.Exec("ALTER TABLE t ENGINE=InnoDB")
	OK(t, run(t, replace))
}

func TestAZeroDateOfMySQLIsAnError(t *testing.T) {
	for _, settings := range []string{"parseTime=true", "parseTime=false"} {
		p := InMySQLWith(t, settings)
		p.Exec("CREATE TABLE t (c DATETIME); INSERT INTO t VALUES ('0000-00-00')")
		Fails(t, run(t, pipeline.From(database.Read[*time.Time](p.DB, "t")).To(pipeline.Discard())), "0000-00-00", `column "c"`)
		Equal(t, read(t, database.Query[*time.Time](p.DB, "SELECT CASE WHEN YEAR(c) > 0 THEN c END FROM t")), []*time.Time{nil})
	}
}

func TestMySQLRemembersManyInputsWhereEachTableNeedsAPrimaryKey(t *testing.T) {
	p := InMySQLWith(t, "sql_require_primary_key=1")
	p.Exec(pairTable + `CREATE TABLE mr2_ledger (target VARCHAR(255), page VARCHAR(64), revision VARCHAR(64), content TEXT,
		PRIMARY KEY (target, page))`) // As an earlier release made it.
	inbox := Folder(t, lo.SliceToMap(lo.Range(300), func(i int) (string, string) {
		return fmt.Sprintf("%0200d", i), fmt.Sprint(i+3, "\tx\n")
	}))
	for range 2 {
		OK(t, run(t, op.Values(pipeline.From(files.ReadTSV[pair](inbox, files.OnlyNew()))).To(database.Write(p.DB, "t")), job.Name("n")))
	}
	OK(t, run(t, meanwhile(p, database.Read[pair](p.DB, "t"), "DO 1").To(database.Write(p.DB, "t", database.Upsert("id")))))
	Equal(t, p.Rows("SELECT count(*) FROM t WHERE v LIKE '_!'"), "302")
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
	dsn := SQLiteFile(t)
	p := Place{T: t, SQL: Connect(t, "sqlite", dsn)}
	p.Exec(pairTable)
	db := sql.OpenDB(connector{new(faults), strangers{p.SQL.Driver()}, dsn})
	defer func() { OK(t, db.Close()) }()
	p.DB = database.Use(db, database.Dialect{})
	Equal(t, read(t, database.Read[pair](p.DB, "t")), []pair{{1, "a"}, {2, "b"}})
	Fails(t, run(t, from(pair{}).To(database.Write(p.DB, "t"))), "can be written", "SQL Server")
	Equal(t, p.Rows("SELECT name FROM sqlite_master WHERE type = 'table'"), "t")
}
