package rdbms

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/samber/lo"
)

// product is what differs between SQLite, PostgreSQL, MySQL and DuckDB, whichever Driver moves their rows.
// Statements that it returns take quoted names.
type product interface {
	// instance names the database, so that two handles of it can be told from two databases. It is "" if it has no name.
	instance(ctx context.Context) (string, error)
	// schemasOf returns the schemas that have a table, in the order in which a name without one is looked for.
	schemasOf(ctx context.Context, table Table) ([]string, error)
	// tablesOf returns the stored tables that a query reads, also through views. With errUnknown there may be more.
	tablesOf(ctx context.Context, q Query) ([]Table, error)
	declarations(ctx context.Context, table Table) ([]declaration, error)
	// foreignKeysTo returns those that refer to a stored table, and are enforced.
	foreignKeysTo(ctx context.Context, table Table) ([]foreignKey, error)
	// checkWritable refuses a stored table whose changes could not be rolled back.
	checkWritable(ctx context.Context, table Table) error

	// encoder returns what makes a value of convert.ToDriver ready for a column, or refuses one that would change there.
	encoder(declaredType string) encoder
	// argument does the same for a parameter of a query, and checkResult refuses a value that the driver has made up.
	argument(value any) any
	checkResult(value any) error
	// checkLoaded refuses what the latest INSERT has changed with only a warning.
	checkLoaded(ctx context.Context, tx *sql.Tx) error

	createTable(table, columns string) string
	createLedger(ctx context.Context, table Table) error
	// createStaging makes a table of a query's rows, which include BatchColumn and rowColumn. It need not survive a crash.
	createStaging(table, query string) string
	// matchKey returns how an upsert compares a key's columns, and prepares the staging table for that.
	matchKey(ctx context.Context, s *staging) (keyMatch, error)
	update(table, staged string, columns []string, condition string) string
	// digest is an expression whose text differs if any of the columns does.
	digest(columns []string) string

	isolation() sql.IsolationLevel
	// lockJobs waits for other jobs that publish to a table, and lockWriters keeps all other clients from changing it.
	lockJobs(ctx context.Context, tx *sql.Tx, table Table) error
	lockWriters(ctx context.Context, tx *sql.Tx, table Table) error
	// unlock frees what the end of the transaction has not.
	unlock(conn *sql.Conn)
	// checkingDeferred runs change, and then checks the constraints that would otherwise wait for COMMIT.
	checkingDeferred(ctx context.Context, tx *sql.Tx, change func() error) error
}

var errUnknown = errors.New("the database does not tell")

// declaration is a column as the catalog has it.
type declaration struct {
	name, declaredType string
	// isComputed is set if its value follows from other columns, and isIdentity if it is GENERATED ALWAYS AS IDENTITY.
	isComputed, isIdentity bool
}

func scanDeclaration(d *declaration) []any {
	return []any{&d.name, &d.declaredType, &d.isComputed, &d.isIdentity}
}

func scanTable(t *Table) []any { return []any{&t.Schema, &t.Name} }

// identify asks the database what it is, unless that is known. It comes before any other use of the DB in a job.
func (db *DB) identify(ctx context.Context) error {
	db.identifying.Lock()
	defer db.identifying.Unlock()
	if db.product != nil {
		return nil
	}
	var version string
	err := db.SQL.QueryRowContext(ctx, "SELECT version()").Scan(&version)
	base := standard{db}
	switch {
	case strings.HasPrefix(version, "PostgreSQL"):
		db.product, db.Placeholder = postgreSQL{base}, "$"
	case strings.HasPrefix(version, "v"):
		db.product = base
	case err == nil && db.SQL.QueryRowContext(ctx, "SELECT @@innodb_page_size").Scan(new(int)) == nil:
		db.product, db.Quote = mySQL{base}, "`"
	case db.SQL.QueryRowContext(ctx, "SELECT sqlite_version()").Scan(&version) == nil:
		db.product, err = newSQLite(ctx, base)
		return err
	default:
		if unreachable := db.SQL.PingContext(ctx); unreachable != nil {
			return unreachable
		}
		return errors.Join(errReadOnly, err)
	}
	return nil
}

var errReadOnly = errors.New("only SQLite, PostgreSQL, MySQL and DuckDB can be written, and this is none of them: " +
	"for SQL Server or another, write files for its bulk loader, or use pipeline.NewSink")

// productForReading is the standard one for a database of another kind.
func (db *DB) productForReading(ctx context.Context) (product, error) {
	err := db.identify(ctx)
	if errors.Is(err, errReadOnly) {
		return standard{db}, nil
	} else if err != nil {
		return nil, err
	}
	return db.product, nil
}

// standard is the product of DuckDB, and what the others have in common with it.
type standard struct{ *DB }

func (standard) instance(context.Context) (string, error)                   { return "", nil }
func (standard) tablesOf(context.Context, Query) ([]Table, error)           { return nil, errUnknown }
func (standard) foreignKeysTo(context.Context, Table) ([]foreignKey, error) { return nil, nil }
func (standard) checkWritable(context.Context, Table) error                 { return nil }
func (standard) argument(value any) any                                     { return value }
func (standard) checkResult(any) error                                      { return nil }
func (standard) checkLoaded(context.Context, *sql.Tx) error                 { return nil }
func (standard) isolation() sql.IsolationLevel                              { return sql.LevelDefault }
func (standard) lockJobs(context.Context, *sql.Tx, Table) error             { return nil }
func (standard) lockWriters(context.Context, *sql.Tx, Table) error          { return nil }
func (standard) unlock(*sql.Conn)                                           {}

func (standard) checkingDeferred(_ context.Context, _ *sql.Tx, change func() error) error {
	return change()
}

func (p standard) schemasOf(ctx context.Context, table Table) ([]string, error) {
	return column[string](ctx, p.SQL, `SELECT table_schema FROM information_schema.tables WHERE table_catalog = current_database()
		AND lower(table_schema) = lower(coalesce(nullif(?, ''), current_schema())) AND lower(table_name) = lower(?)`, table.Schema,
		table.Name)
}

func (p standard) declarations(ctx context.Context, table Table) ([]declaration, error) {
	return collect(ctx, p.SQL, scanDeclaration, `SELECT column_name, data_type, false, false FROM information_schema.columns
		WHERE table_catalog = current_database() AND table_schema = ? AND lower(table_name) = lower(?)`, table.Schema, table.Name)
}

func (standard) encoder(declaredType string) encoder { return parseType(declaredType, 6).encoder() }

func (standard) createTable(table, columns string) string {
	return "CREATE TABLE " + table + " (" + columns + ")"
}

func (p standard) createLedger(ctx context.Context, table Table) error {
	return p.createOwn(ctx, table, ledgerColumns("VARCHAR(255)", "TEXT"))
}

func (standard) createStaging(table, query string) string {
	return "CREATE TABLE " + table + " AS " + query
}

func (p standard) matchKey(_ context.Context, s *staging) (keyMatch, error) {
	columns := p.quoteAll(s.keyNames())
	return keyMatch{columns: columns, grouping: columns}, nil
}

func (standard) update(table, staged string, columns []string, condition string) string {
	assignments := joinEach(columns, ", ", func(column string) string { return column + " = " + staged + "." + column })
	return fmt.Sprintf("UPDATE %s SET %s FROM %s WHERE %s", table, assignments, staged, condition)
}

func (standard) digest(columns []string) string {
	return "md5(CAST(ROW(" + strings.Join(columns, ", ") + ") AS TEXT))"
}

func joinEach[T any](items []T, separator string, format func(T) string) string {
	return strings.Join(lo.Map(items, func(item T, _ int) string { return format(item) }), separator)
}
