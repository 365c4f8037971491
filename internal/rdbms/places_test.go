package rdbms_test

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

	_ "github.com/go-sql-driver/mysql"
	"github.com/samber/lo"
	_ "modernc.org/sqlite"

	"github.com/mr2/mr2/database"
	"github.com/mr2/mr2/database/postgres"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

// place is an empty database, and a way into it that is not ours.
type place struct {
	database.DB
	t   *testing.T
	sql *sql.DB
}

// places has each kind of database. "pgx" is PostgreSQL by way of database/sql.
var places = map[string]func(*testing.T) place{"sqlite": inSQLite, "postgres": inPostgres, "pgx": inPgx, "mysql": inMySQL}

func inEach(t *testing.T, test func(*testing.T, place)) { inSome(t, "sqlite postgres pgx mysql", test) }

func inSome(t *testing.T, names string, test func(*testing.T, place)) {
	for name := range strings.FieldsSeq(names) {
		t.Run(name, func(t *testing.T) { test(t, places[name](t)) })
	}
}

func connect(t *testing.T, driver, dsn string) *sql.DB {
	db := lo.Must(sql.Open(driver, dsn))
	t.Cleanup(func() { OK(t, db.Close()) })
	return db
}

func sqliteFile(t *testing.T) string {
	const pragmas = "?_pragma=busy_timeout(30000)&_pragma=journal_mode(wal)&_pragma=synchronous(off)&_pragma=foreign_keys(on)"
	return "file:" + url.PathEscape(filepath.Join(t.TempDir(), "db")) + pragmas
}

func inSQLite(t *testing.T) place {
	db := connect(t, "sqlite", sqliteFile(t))
	return place{database.Use(db, database.Dialect{}), t, db}
}

func newName() string { return "test" + strings.ToLower(rand.Text()) }

func postgresSchema(t *testing.T) (dsn string, db *sql.DB) {
	if dsn = os.Getenv("MR2_TEST_POSTGRES"); dsn == "" {
		t.Skip("it needs PostgreSQL: run it under .ci/databases")
	}
	name := newName()
	dsn += " search_path=" + name + " timezone=Asia/Kolkata datestyle=German"
	db = connect(t, "pgx", dsn)
	lo.Must(db.Exec("CREATE SCHEMA " + name))
	return dsn, db
}

func inPostgres(t *testing.T) place { return inPostgresWith(t, "") }

func inPostgresWith(t *testing.T, settings string) place {
	dsn, db := postgresSchema(t)
	return place{lo.Must(postgres.Open(dsn + " " + settings)), t, db}
}

func inPgx(t *testing.T) place {
	_, db := postgresSchema(t)
	return place{database.Use(db, database.Dialect{Placeholder: "$"}), t, db}
}

func inMySQL(t *testing.T) place { return inMySQLWith(t, "parseTime=true") }

func inMySQLWith(t *testing.T, settings string) place {
	server := os.Getenv("MR2_TEST_MYSQL")
	if server == "" {
		t.Skip("it needs MySQL: run it under .ci/databases")
	}
	name := newName()
	lo.Must(connect(t, "mysql", server).Exec("CREATE DATABASE " + name))
	other := connect(t, "mysql", server+name+"?multiStatements=true&sql_mode='ANSI_QUOTES,NO_BACKSLASH_ESCAPES'")
	return place{database.Use(connect(t, "mysql", server+name+"?"+settings), database.Dialect{Quote: "`"}), t, other}
}

func (p place) exec(statements string) {
	p.t.Helper()
	OK(p.t, lo.T2(p.sql.Exec(statements)).B)
}

// rows returns a query's, one word each.
func (p place) rows(query string) string {
	p.t.Helper()
	rows, err := p.sql.Query(query)
	OK(p.t, err)
	var words []string
	for values := make([]any, len(lo.Must(rows.Columns()))); rows.Next(); {
		OK(p.t, rows.Scan(lo.ToAnySlice(lo.ToSlicePtr(values))...))
		for i, value := range values {
			if text, ok := value.([]byte); ok {
				values[i] = string(text)
			}
		}
		words = append(words, strings.ReplaceAll(strings.Trim(fmt.Sprint(values), "[]"), " ", ":"))
	}
	OK(p.t, errors.Join(rows.Err(), rows.Close()))
	return strings.Join(words, " ")
}

func (p place) withSearchPath(path string) place {
	p.DB = lo.Must(postgres.Open(os.Getenv("MR2_TEST_POSTGRES") + " search_path=" + path))
	return p
}
