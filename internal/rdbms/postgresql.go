package rdbms

import (
	"context"
	"database/sql"
)

type postgreSQL struct{ standard }

func (p postgreSQL) instance(ctx context.Context) (string, error) {
	return first[string](ctx, p.SQL, "SELECT extract(epoch FROM pg_postmaster_start_time()) || ' ' || current_database()")
}

const relations = "pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"

func (p postgreSQL) schemasOf(ctx context.Context, table Table) ([]string, error) {
	return column[string](ctx, p.SQL, `SELECT n.nspname FROM `+relations+`
		WHERE c.relname = $2::text::name AND (n.nspname = $1::text::name OR $1::text = '' AND n.nspname = ANY(current_schemas(true)))
		ORDER BY array_position(current_schemas(true), n.nspname)`, table.Schema, table.Name)
}

// tablesOf sees which ones planning has locked.
func (p postgreSQL) tablesOf(ctx context.Context, q Query) ([]Table, error) {
	tx, err := p.SQL.BeginTx(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer tx.Rollback() //nolint:errcheck // It has changed nothing.
	if _, err := tx.ExecContext(ctx, "EXPLAIN "+q.Text, q.Args...); err != nil {
		return nil, err
	}
	return collect(ctx, tx, scanTable, `SELECT DISTINCT n.nspname, c.relname FROM `+relations+` JOIN pg_locks l ON l.relation = c.oid
		WHERE l.pid = pg_backend_pid() AND c.relkind IN ('r', 'p', 'f') AND n.nspname <> 'pg_catalog'`)
}

// declarations gives a domain's column the type below it.
func (p postgreSQL) declarations(ctx context.Context, table Table) ([]declaration, error) {
	return collect(ctx, p.SQL, scanDeclaration, `SELECT a.attname,
			CASE t.typtype WHEN 'd' THEN format_type(t.typbasetype, t.typtypmod) ELSE format_type(a.atttypid, a.atttypmod) END,
			a.attgenerated <> '', a.attidentity = 'a'
		FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
		WHERE a.attrelid = to_regclass($1) AND a.attnum > 0 AND NOT a.attisdropped`, p.Qualified(table))
}

// foreignKeysTo leaves out the copies that the partitions of a child have.
func (p postgreSQL) foreignKeysTo(ctx context.Context, table Table) ([]foreignKey, error) {
	return collect(ctx, p.SQL, scanForeignKey, `SELECT k.conname, n.nspname, c.relname,
			(SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum = k.conkey[1]),
			CASE k.confdeltype WHEN 'c' THEN 'CASCADE' WHEN 'n' THEN 'SET NULL' WHEN 'd' THEN 'SET DEFAULT' ELSE 'NO ACTION' END
		FROM `+relations+` JOIN pg_constraint k ON k.conrelid = c.oid
		WHERE k.contype = 'f' AND k.confrelid = to_regclass($1)
			AND NOT EXISTS (SELECT FROM pg_constraint o WHERE o.oid = k.conparentid AND o.conrelid <> k.conrelid)`, p.Qualified(table))
}

func (postgreSQL) createStaging(table, query string) string {
	return "CREATE UNLOGGED TABLE " + table + " AS " + query
}

// isolation lets each statement see what was committed while the job waited for its locks, whatever the server's default.
func (postgreSQL) isolation() sql.IsolationLevel { return sql.LevelReadCommitted }

func (postgreSQL) lockJobs(ctx context.Context, tx *sql.Tx, table Table) error {
	_, err := tx.ExecContext(ctx, "SELECT pg_advisory_xact_lock(hashtextextended($1, 0))", "mr2 "+table.Name)
	return err
}

// lockWriters also holds back new rows of child tables, which a weaker mode would not. Readers go on.
func (p postgreSQL) lockWriters(ctx context.Context, tx *sql.Tx, table Table) error {
	return executeAll(ctx, tx, "LOCK TABLE "+p.Qualified(table)+" IN EXCLUSIVE MODE")
}

func (postgreSQL) checkingDeferred(ctx context.Context, tx *sql.Tx, change func() error) error {
	if err := change(); err != nil {
		return err
	}
	return executeAll(ctx, tx, "SET CONSTRAINTS ALL IMMEDIATE")
}

// advanceIdentity moves a column's sequence past the values that the job gave, so that the next row can have its own.
// Only PostgreSQL has such columns.
func (db *DB) advanceIdentity(ctx context.Context, tx *sql.Tx, table Table, column string) error {
	_, err := tx.ExecContext(ctx, `SELECT setval(s.seqrelid, t.greatest)
		FROM pg_sequence s, (SELECT max(`+db.Identifier(column)+`) AS greatest FROM `+db.Qualified(table)+`) t
		WHERE s.seqrelid = pg_get_serial_sequence($1, $2)::regclass AND s.seqincrement > 0 AND t.greatest <= s.seqmax
			AND CASE WHEN has_sequence_privilege(s.seqrelid, 'UPDATE') AND has_sequence_privilege(s.seqrelid, 'SELECT, USAGE')
				THEN t.greatest > coalesce(pg_sequence_last_value(s.seqrelid), s.seqstart - 1) END`, db.Qualified(table), column)
	return err
}
