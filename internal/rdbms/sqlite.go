package rdbms

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/convert"
	"github.com/mr2/mr2/internal/schema"
)

// sqlite needs no locks: a transaction's first change shuts out all other writers. Stored tables are named in lower case.
type sqlite struct {
	standard
	// formatsTimes is set if the driver would store a time as Go prints it, which SQLite's functions cannot read.
	formatsTimes bool
}

const sqliteTime = "2006-01-02 15:04:05.999999999"

func newSQLite(ctx context.Context, base standard) (product, error) {
	stored, err := first[string](ctx, base.SQL, "SELECT CAST(? AS TEXT)", time.Unix(0, 0).UTC())
	if err != nil {
		return nil, err
	}
	return sqlite{base, strings.HasSuffix(stored, convert.GoTimeSuffix)}, nil
}

func (p sqlite) instance(ctx context.Context) (string, error) {
	return first[string](ctx, p.SQL, "SELECT file FROM pragma_database_list WHERE name = 'main'")
}

func (p sqlite) schemasOf(ctx context.Context, table Table) ([]string, error) {
	return column[string](ctx, p.SQL, `SELECT d.name FROM pragma_database_list d, pragma_table_info(?, d.name) c
		WHERE c.cid = 0 AND ? COLLATE NOCASE IN ('', d.name) ORDER BY d.name <> 'temp', d.seq`, table.Name, table.Schema)
}

// tablesOf sees which trees the query's program opens.
func (p sqlite) tablesOf(ctx context.Context, q Query) (tables []Table, _ error) {
	type instruction struct {
		opcode         string
		page, database int64
	}
	fields := func(i *instruction) []any {
		unused := new(any)
		return []any{unused, &i.opcode, unused, &i.page, &i.database, unused, unused, unused}
	}
	program, err := collect(ctx, p.SQL, fields, "EXPLAIN "+q.Text, q.Args...)
	if err != nil {
		return nil, err
	}
	for _, i := range program {
		if i.opcode != "OpenRead" && i.opcode != "ReopenIdx" {
			continue
		}
		database, err := first[string](ctx, p.SQL, "SELECT name FROM pragma_database_list WHERE seq = ?", i.database)
		if err != nil {
			return nil, err
		}
		name, err := first[string](ctx, p.SQL, "SELECT lower(tbl_name) FROM "+p.catalog(database)+" WHERE rootpage = ?", i.page)
		if err != nil {
			return nil, err
		}
		tables = append(tables, Table{database, name})
	}
	if slices.ContainsFunc(program, func(i instruction) bool { return i.opcode == "VOpen" }) && tables == nil {
		return nil, errUnknown
	}
	return lo.Uniq(tables), nil
}

func (p sqlite) catalog(database string) string { return p.Qualified(Table{database, "sqlite_master"}) }

func (p sqlite) declarations(ctx context.Context, table Table) ([]declaration, error) {
	return collect(ctx, p.SQL, scanDeclaration, "SELECT name, type, hidden > 1, 0 FROM pragma_table_xinfo(?, ?)", table.Name, table.Schema)
}

// foreignKeysTo takes their names from the children's definitions, since no pragma has them.
func (p sqlite) foreignKeysTo(ctx context.Context, table Table) ([]foreignKey, error) {
	keys, err := collect(ctx, p.SQL, scanForeignKey, `SELECT m.sql, ?1, lower(m.name), k."from", k.on_delete
		FROM `+p.catalog(table.Schema)+` m, pragma_foreign_key_list(m.name, ?1) k, pragma_foreign_keys enforced
		WHERE m.type = 'table' AND lower(k."table") = ?2 AND k.seq = 0 AND enforced.foreign_keys`, table.Schema, table.Name)
	named := regexp.MustCompile(`(?i)CONSTRAINT\s+("[^"]+"|\S+)\s+(?:FOREIGN\s+KEY\s*\([^)]*\)\s*)?REFERENCES\s+\W?` +
		regexp.QuoteMeta(table.Name) + `(?:\W|$)`)
	for i, key := range keys {
		keys[i].name = strings.Trim(lo.NthOrEmpty(named.FindStringSubmatch(key.name), 1), `"`)
	}
	return keys, err
}

// encoder goes by the column's affinity, which is all that SQLite takes from a type.
func (p sqlite) encoder(declaredType string) encoder {
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(strings.ToUpper(declaredType), part) })
	}
	isText := !has("INT") && has("CHAR", "CLOB", "TEXT")
	isNumeric := has("INT") || !isText && !has("BLOB") && declaredType != "" && !strings.EqualFold(declaredType, "ANY")
	isReal := isNumeric && !has("INT") && has("REAL", "FLOA", "DOUB") //nolint:misspell // SQLite looks for just these letters.
	return func(value any) (any, error) {
		switch v := value.(type) {
		case time.Time:
			return p.argument(value), nil
		case float64:
			if math.IsNaN(v) {
				return nil, errors.New("SQLite would store NaN as NULL")
			} else if isText { // SQLite may keep only 15 digits.
				return strconv.FormatFloat(v, 'g', -1, 64), nil
			}
		case int64:
			if isReal {
				return value, convert.CheckFloat(strconv.FormatInt(v, 10), 64)
			}
		case string:
			if isReal || isNumeric && !isInteger(v) {
				return value, convert.CheckFloat(v, 64)
			}
		}
		return value, nil
	}
}

func isInteger(text string) bool {
	_, err := strconv.ParseInt(text, 10, 64)
	return err == nil
}

func (p sqlite) argument(value any) any {
	switch v := value.(type) {
	case time.Time:
		if p.formatsTimes {
			return v.UTC().Format(sqliteTime)
		}
	case *time.Time:
		if v != nil {
			return p.argument(*v)
		}
	case sql.NamedArg:
		return sql.Named(v.Name, p.argument(v.Value))
	}
	return value
}

// matchKey names each collation, since a table that is made from a query has none.
func (p sqlite) matchKey(ctx context.Context, s *staging) (keyMatch, error) {
	var match keyMatch
	for _, name := range s.keyNames() {
		collation, err := p.collationOf(ctx, s.home, name, s.keyNames())
		if err != nil {
			return match, err
		}
		match.columns = append(match.columns, p.Identifier(name)+" COLLATE "+p.Identifier(collation))
	}
	match.grouping = match.columns
	index := p.Qualified(Table{s.name.Schema, s.name.Name + "_key"})
	creation := fmt.Sprintf("CREATE INDEX %s ON %s (%s)", index, p.Identifier(s.name.Name), strings.Join(match.columns, ", "))
	return match, executeAll(ctx, p.SQL, append(p.adoptOldTimes(s, match), creation)...)
}

// collationOf prefers that of a unique index on the key. No pragma has a column's own, so it is tried out.
func (p sqlite) collationOf(ctx context.Context, table Table, name string, key []string) (string, error) {
	type indexed struct{ index, column, collation string }
	all, err := collect(ctx, p.SQL, func(i *indexed) []any { return []any{&i.index, &i.column, &i.collation} },
		`SELECT l.name, coalesce(c.name, ''), c.coll FROM pragma_index_list(?1, ?2) l, pragma_index_xinfo(l.name, ?2) c
		WHERE l."unique" AND NOT l.partial AND c.key`, table.Name, table.Schema)
	if err != nil {
		return "", err
	}
	for _, candidate := range all {
		isOnKey := !slices.ContainsFunc(all, func(i indexed) bool { return i.index == candidate.index && !slices.Contains(key, i.column) })
		if isOnKey && candidate.column == name {
			return candidate.collation, nil
		}
	}
	own, err := first[string](ctx, p.SQL, fmt.Sprintf(`SELECT CASE k WHEN 'A' THEN 'NOCASE' WHEN 'a ' THEN 'RTRIM' ELSE '' END
		FROM (SELECT %s AS k FROM %s WHERE 0 UNION SELECT 'a')`, p.Identifier(name), p.Qualified(table)))
	return cmp.Or(own, "BINARY"), err
}

// adoptOldTimes gives a staged key the text that its row has, if the driver stored that row's times as Go prints them.
func (p sqlite) adoptOldTimes(s *staging, match keyMatch) []string {
	var assignments []string
	old := p.quoteAll(s.keyNames())
	for i, place := range s.keys {
		if s.from[place].Type.NonNull().Kind == schema.Time {
			name := old[i]
			old[i] = name + " || '" + convert.GoTimeSuffix + "'"
			assignments = append(assignments, name+" = "+old[i])
		}
	}
	if !p.formatsTimes || assignments == nil {
		return nil
	}
	return []string{fmt.Sprintf("UPDATE %s SET %s WHERE (%s) IN (SELECT %s FROM %s)",
		p.Qualified(s.name), strings.Join(assignments, ", "), strings.Join(old, ", "), strings.Join(match.columns, ", "),
		p.Qualified(s.home))}
}

// digest is the values themselves, since SQLite has no hash. Groups keep the expression within the limit on its depth.
func (sqlite) digest(columns []string) string {
	const separator = " || ',' || "
	return joinEach(lo.Chunk(columns, 50), separator, func(group []string) string {
		return "(" + joinEach(group, separator, func(column string) string { return "quote(" + column + ")" }) + ")"
	})
}

// checkingDeferred counts violations as COMMIT does: it lets pass as many as there were before.
func (sqlite) checkingDeferred(ctx context.Context, tx *sql.Tx, change func() error) error {
	const query = `SELECT k."table" || ' to ' || k.parent FROM sqlite_master m, pragma_foreign_key_check(m.name) k
		WHERE m.type = 'table' AND m.sql LIKE '%DEFERRED%' AND (SELECT foreign_keys FROM pragma_foreign_keys)`
	before, err := column[string](ctx, tx, query)
	if err != nil {
		return err
	}
	if err := change(); err != nil {
		return err
	}
	after, err := column[string](ctx, tx, query)
	if len(after) > len(before) {
		return fmt.Errorf("the rows violate the deferred foreign key from %s", strings.Join(lo.Uniq(after), ", or from "))
	}
	return err
}
