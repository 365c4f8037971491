package rdbms

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
)

type mySQL struct{ standard }

func (p mySQL) instance(ctx context.Context) (string, error) {
	return first[string](ctx, p.SQL, "SELECT concat_ws(' ', @@hostname, @@port, @@datadir)")
}

func (p mySQL) schemasOf(ctx context.Context, table Table) ([]string, error) {
	return column[string](ctx, p.SQL, `SELECT table_schema FROM information_schema.tables
		WHERE table_schema = coalesce(nullif(?, ''), database()) AND table_name = ?`, table.Schema, table.Name)
}

type warning struct {
	code    int
	message string
}

func warnings(ctx context.Context, db Querier) ([]warning, error) {
	return collect(ctx, db, func(w *warning) []any { return []any{new(string), &w.code, &w.message} }, "SHOW WARNINGS")
}

// tablesOf reads the query as the optimizer has rewritten it, with views expanded and each table as `schema`.`name`.
func (p mySQL) tablesOf(ctx context.Context, q Query) (tables []Table, _ error) {
	const rewrittenQuery = 1003
	conn, err := p.SQL.Conn(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close() //nolint:errcheck // That only gives it back to its pool.
	aliases, err := collect(ctx, conn, scanPlanAlias, "EXPLAIN FORMAT=TRADITIONAL "+q.Text, q.Args...)
	if err != nil {
		return nil, errors.Join(errUnknown, err) // A view may be read by one who may not see into it.
	}
	notes, err := warnings(ctx, conn)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(notes, func(w warning) bool { return w.code == rewrittenQuery })
	if i < 0 {
		return nil, errUnknown
	}
	const name = "[`\"]((?:[^`\"]|``|\"\")+)[`\"]"
	unquote := strings.NewReplacer("``", "`", `""`, `"`).Replace
	for _, match := range regexp.MustCompile(`(?:from|join) \(*`+name+`\.`+name).FindAllStringSubmatch(notes[i].message, -1) {
		tables = append(tables, Table{unquote(match[1]), unquote(match[2])})
	}
	// A table that the optimizer has turned into a lookup or a constant is in the plan, but only by its alias.
	isStored := func(alias sql.NullString) bool { return alias.Valid && !strings.HasPrefix(alias.String, "<") }
	if len(tables) < lo.CountBy(aliases, isStored) || slices.ContainsFunc(aliases, func(a sql.NullString) bool { return !a.Valid }) {
		return tables, errUnknown
	}
	return tables, nil
}

func scanPlanAlias(alias *sql.NullString) []any {
	const columns, place = 12, 2
	fields := slices.Repeat([]any{new(any)}, columns)
	fields[place] = alias
	return fields
}

func (p mySQL) declarations(ctx context.Context, table Table) ([]declaration, error) {
	return collect(ctx, p.SQL, scanDeclaration, `SELECT column_name, column_type, coalesce(generation_expression, '') <> '', 0
		FROM information_schema.columns WHERE table_schema = ? AND table_name = ?`, table.Schema, table.Name)
}

func (p mySQL) foreignKeysTo(ctx context.Context, table Table) ([]foreignKey, error) {
	return collect(ctx, p.SQL, scanForeignKey, `SELECT c.constraint_name, c.table_schema, c.table_name, c.column_name, r.delete_rule
		FROM information_schema.key_column_usage c JOIN information_schema.referential_constraints r
			ON r.constraint_schema = c.constraint_schema AND r.constraint_name = c.constraint_name AND r.table_name = c.table_name
		WHERE c.referenced_table_schema = ? AND c.referenced_table_name = ? AND c.ordinal_position = 1 AND @@foreign_key_checks`,
		table.Schema, table.Name)
}

func (p mySQL) checkWritable(ctx context.Context, table Table) error {
	engine, err := first[string](ctx, p.SQL,
		`SELECT t.engine FROM information_schema.tables t JOIN information_schema.engines e USING (engine)
		WHERE t.table_schema = ? AND t.table_name = ? AND e.transactions <> 'YES'`, table.Schema, table.Name)
	if engine != "" {
		return fmt.Errorf("its engine %s cannot roll back, so a failure would lose rows: run ALTER TABLE %s ENGINE=InnoDB",
			engine, p.Qualified(table))
	}
	return err
}

func (p mySQL) encoder(declaredType string) encoder {
	t := parseType(declaredType, 0)
	t.hasZone = t.name == "timestamp"
	encode := t.encoder()
	return func(value any) (any, error) {
		if at, ok := value.(time.Time); ok && at.IsZero() {
			return nil, errors.New("the zero time would be stored as 0000-00-00: make the field a pointer, and leave it nil")
		}
		return encode(value)
	}
}

func (mySQL) checkResult(value any) error {
	if at, ok := value.(time.Time); ok && at.IsZero() {
		return errors.New("found the date 0000-00-00: to read it as NULL, query CASE WHEN YEAR(c) > 0 THEN c END for a column c")
	}
	return nil
}

// checkLoaded matters most outside the strict mode, where a value is cut to fit.
func (mySQL) checkLoaded(ctx context.Context, tx *sql.Tx) error {
	all, err := warnings(ctx, tx)
	if len(all) > 0 {
		return fmt.Errorf("among the latest rows, MySQL would change a value: %s", all[0].message)
	}
	return err
}

func (p mySQL) createTable(table, columns string) string {
	return p.standard.createTable(table, columns) + " ENGINE=InnoDB"
}

// createLedger also widens one of an earlier release, whose pages ended at 64 KiB and whose names ignored case.
func (p mySQL) createLedger(ctx context.Context, table Table) error {
	const target, content = "VARCHAR(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin", "LONGTEXT CHARACTER SET utf8mb4"
	if err := p.createOwn(ctx, table, ledgerColumns(target, content)); err != nil {
		return err
	}
	columns, err := p.declarations(ctx, table)
	if err != nil || !slices.ContainsFunc(columns, func(d declaration) bool { return d.declaredType == "text" }) {
		return err
	}
	return executeAll(ctx, p.SQL,
		p.own(table, "ALTER TABLE $t MODIFY target "+target+" NOT NULL, MODIFY content "+content+" NOT NULL, ENGINE=InnoDB"))
}

// createStaging gives it a primary key, which a server may demand.
func (p mySQL) createStaging(table, query string) string {
	columns := fmt.Sprintf("%s BIGINT NOT NULL, %s BIGINT NOT NULL, PRIMARY KEY (%[1]s, %[2]s)", BatchColumn, rowColumn)
	return p.createTable(table, columns) + " AS " + query
}

// matchKey heeds that an index takes only the start of a long string, and that a sort compares no more.
func (p mySQL) matchKey(ctx context.Context, s *staging) (keyMatch, error) {
	const prefix = 48 // An index has up to 16 columns and 3,072 bytes, and a character up to 4.
	var match keyMatch
	var indexed []string
	for _, i := range s.keys {
		name, t := p.Identifier(s.columns[i].Name), parseType(s.columns[i].Declared, 0)
		grouping, part := name, name
		isString := strings.HasSuffix(t.name, "char") || strings.HasSuffix(t.name, "binary")
		if strings.HasSuffix(t.name, "text") || strings.HasSuffix(t.name, "blob") || isString && t.precision > prefix {
			grouping, part = name+", SHA2(WEIGHT_STRING(RTRIM("+name+")), 256)", fmt.Sprintf("%s(%d)", name, prefix)
		}
		match.columns = append(match.columns, name)
		match.grouping = append(match.grouping, grouping)
		indexed = append(indexed, part)
	}
	return match, executeAll(ctx, p.SQL, fmt.Sprintf("CREATE INDEX mr2_key ON %s (%s)", p.Qualified(s.name), strings.Join(indexed, ", ")))
}

func (mySQL) update(table, staged string, columns []string, condition string) string {
	assignments := joinEach(columns, ", ", func(column string) string { return table + "." + column + " = " + staged + "." + column })
	return fmt.Sprintf("UPDATE %s JOIN %s ON %s SET %s", table, staged, condition, assignments)
}

func (mySQL) digest(columns []string) string {
	return "SHA2(JSON_ARRAY(" + strings.Join(columns, ", ") + "), 256)"
}

// isolation is the least that locks the gaps between rows. Its snapshot is that of the first plain read, which follows the locks.
func (mySQL) isolation() sql.IsolationLevel { return sql.LevelRepeatableRead }

func (p mySQL) lockJobs(ctx context.Context, tx *sql.Tx, table Table) error {
	const year = 365 * 24 * 60 * 60
	granted, err := first[sql.NullBool](ctx, tx, "SELECT GET_LOCK(SHA2(?, 256), ?)", "mr2 "+p.Qualified(table), year)
	if err == nil && !granted.Bool {
		return errors.New("the wait for another job was cut short")
	}
	return err
}

func (p mySQL) lockWriters(ctx context.Context, tx *sql.Tx, table Table) error {
	return executeAll(ctx, tx, "SELECT count(*) FROM "+p.Qualified(table)+" FOR UPDATE")
}

func (mySQL) unlock(conn *sql.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), tidyPatience)
	defer cancel()
	_ = executeAll(ctx, conn, "DO RELEASE_ALL_LOCKS()") // A connection that fails here is closed, which frees them too.
}
