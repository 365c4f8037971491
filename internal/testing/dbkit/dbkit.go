// Package dbkit gives tests an empty database of each kind, or skips them where there is no server.
package dbkit

import (
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	_ "github.com/go-sql-driver/mysql" // Registers the driver.
	"github.com/samber/lo"
	_ "modernc.org/sqlite" // Likewise.

	"github.com/mr2/mr2/database"
	"github.com/mr2/mr2/database/postgres"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

// Place is an empty database, and a way into it that is not ours.
type Place struct {
	database.DB
	T   *testing.T
	SQL *sql.DB
}

// Places has each kind of database. "pgx" is PostgreSQL by way of database/sql.
var Places = map[string]func(*testing.T) Place{"sqlite": InSQLite, "postgres": InPostgres, "pgx": inPgx, "mysql": InMySQL}

// InEach runs a test in each kind of database.
func InEach(t *testing.T, test func(*testing.T, Place)) { InSome(t, "sqlite postgres pgx mysql", test) }

// InSome runs a test in the Places with these names.
func InSome(t *testing.T, names string, test func(*testing.T, Place)) {
	for name := range strings.FieldsSeq(names) {
		t.Run(name, func(t *testing.T) { test(t, Places[name](t)) })
	}
}

// Connect opens a database until the test ends.
func Connect(t *testing.T, driver, dsn string) *sql.DB {
	db := lo.Must(sql.Open(driver, dsn))
	t.Cleanup(func() { OK(t, db.Close()) })
	return db
}

// SQLiteFile returns the DSN of a new file.
func SQLiteFile(t *testing.T) string {
	const pragmas = "?_pragma=busy_timeout(30000)&_pragma=journal_mode(wal)&_pragma=synchronous(off)&_pragma=foreign_keys(on)"
	return "file:" + url.PathEscape(filepath.Join(t.TempDir(), "db")) + pragmas
}

// InSQLite needs no server.
func InSQLite(t *testing.T) Place {
	db := Connect(t, "sqlite", SQLiteFile(t))
	return Place{database.Use(db, database.Dialect{}), t, db}
}

// NewName returns a name that no other test has.
func NewName() string { return "test" + strings.ToLower(rand.Text()) }

// PostgresSchema returns a new schema, in a session with unusual settings.
func PostgresSchema(t *testing.T) (dsn string, db *sql.DB) {
	if dsn = os.Getenv("MR2_TEST_POSTGRES"); dsn == "" {
		t.Skip("it needs PostgreSQL: run it under .ci/databases")
	}
	name := NewName()
	dsn += " search_path=" + name + " application_name=" + name + " timezone=Asia/Kolkata datestyle=German"
	db = Connect(t, "pgx", dsn)
	lo.Must(db.Exec("CREATE SCHEMA " + name))
	return dsn, db
}

// InPostgres goes through our own driver.
func InPostgres(t *testing.T) Place { return InPostgresWith(t, "") }

// InPostgresWith adds settings to the DSN.
func InPostgresWith(t *testing.T, settings string) Place {
	dsn, db := PostgresSchema(t)
	return Place{lo.Must(postgres.Open(dsn + " " + settings)), t, db}
}

func inPgx(t *testing.T) Place {
	_, db := PostgresSchema(t)
	return Place{database.Use(db, database.Dialect{Placeholder: "$"}), t, db}
}

// InMySQL has the driver parse times.
func InMySQL(t *testing.T) Place { return InMySQLWith(t, "parseTime=true") }

// InMySQLWith takes the settings of the DSN.
func InMySQLWith(t *testing.T, settings string) Place {
	server := os.Getenv("MR2_TEST_MYSQL")
	if server == "" {
		t.Skip("it needs MySQL: run it under .ci/databases")
	}
	name := NewName()
	lo.Must(Connect(t, "mysql", server).Exec("CREATE DATABASE " + name))
	other := Connect(t, "mysql", server+name+"?multiStatements=true&sql_mode='ANSI_QUOTES,NO_BACKSLASH_ESCAPES'")
	return Place{database.Use(Connect(t, "mysql", server+name+"?"+settings), database.Dialect{Quote: "`"}), t, other}
}

// Exec runs statements that must succeed.
func (p Place) Exec(statements string) {
	p.T.Helper()
	OK(p.T, lo.T2(p.SQL.Exec(statements)).B)
}

// Rows returns the result of a query, with colons between values and spaces between rows.
func (p Place) Rows(query string) string {
	p.T.Helper()
	rows, err := p.SQL.Query(query)
	OK(p.T, err)
	var words []string
	for values := make([]any, len(lo.Must(rows.Columns()))); rows.Next(); {
		OK(p.T, rows.Scan(lo.ToAnySlice(lo.ToSlicePtr(values))...))
		for i, value := range values {
			if text, ok := value.([]byte); ok {
				values[i] = string(text)
			}
		}
		words = append(words, strings.ReplaceAll(strings.Trim(fmt.Sprint(values), "[]"), " ", ":"))
	}
	OK(p.T, errors.Join(rows.Err(), rows.Close()))
	return strings.Join(words, " ")
}

// WithSearchPath returns the same PostgreSQL with another search_path.
func (p Place) WithSearchPath(path string) Place {
	p.DB = lo.Must(postgres.Open(os.Getenv("MR2_TEST_POSTGRES") + " search_path=" + path))
	return p
}

// AwaitWaiters returns once so many of this test's sessions in PostgreSQL wait for a lock.
func (p Place) AwaitWaiters(n int) {
	const waiters = `SELECT count(*) FROM pg_locks JOIN pg_stat_activity USING (pid)
		WHERE NOT granted AND application_name = current_setting('application_name')`
	for p.Rows(waiters) != fmt.Sprint(n) {
		time.Sleep(10 * time.Millisecond)
	}
}

// Holding returns another client's transaction, which has run some statements.
func (p Place) Holding(statements string) *sql.Tx {
	tx := lo.Must(p.SQL.Begin())
	lo.Must(tx.Exec(statements))
	return tx
}
