package rdbms

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/convert"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// Portable is the Driver of any database, by database/sql alone.
type Portable struct {
	*DB
	// loading keeps a job's tasks from queuing at the lock of a database that has one writer.
	loading sync.Mutex
}

// IsShared implements Driver. Nothing says that the database is more than a file of this machine.
func (*Portable) IsShared() bool { return false }

// Describe implements Driver.
func (p *Portable) Describe(ctx context.Context, q Query) ([]Column, error) {
	rows, err := p.SQL.QueryContext(ctx, "SELECT * FROM "+q.Nested()+" q WHERE 1 = 0", q.Args...)
	if err != nil {
		return nil, err
	}
	types, err := rows.ColumnTypes()
	return lo.Map(types, func(t *sql.ColumnType, _ int) Column { return Column{Name: t.Name(), Type: recordType(t)} }), errors.Join(err, rows.Err(), rows.Close())
}

// typesByName are tried in order on the name that a database gives a type.
var typesByName = sync.OnceValue(func() (all []lo.Tuple2[*regexp.Regexp, string]) {
	for _, pair := range [][2]string{
		{`\[|^(MAP|STRUCT)`, "string"}, {`^(UNSIGNED |U)?(TINY|SMALL|MEDIUM|BIG)?INT(EGER|\d)?\b`, "bigint"}, {`^(REAL|FLOAT|DOUBLE)`, "double"}, {`^BOOL`, "boolean"},
		{`^(TIMESTAMP|DATETIME)`, "timestamp"}, {`^DATE`, "date"}, {`^(DECIMAL|NUMERIC)`, "decimal"}, {`BLOB|BINARY|BYTEA`, "binary"}, {`^UUID`, "uuid"}, {``, "string"},
	} {
		all = append(all, lo.T2(regexp.MustCompile(pair[0]), pair[1]))
	}
	return all
})

func recordType(t *sql.ColumnType) string {
	name := strings.ToUpper(t.DatabaseTypeName())
	found, _ := lo.Find(typesByName(), func(pair lo.Tuple2[*regexp.Regexp, string]) bool { return pair.A.MatchString(name) })
	if found.B != "decimal" {
		return found.B
	}
	sizes := regexp.MustCompile(`\(.*\)|`).FindString(name[len("DECIMAL"):])
	if precision, scale, ok := t.DecimalSize(); ok && precision > 0 {
		sizes = fmt.Sprintf("(%d,%d)", precision, scale)
	}
	if _, err := schema.ParseType("decimal" + sizes); err != nil {
		return "decimal"
	}
	return "decimal" + sizes
}

// Cut implements Driver.
func (p *Portable) Cut(job *task.Job, q Query, key *Column, n int) ([]Range, error) {
	if key == nil {
		return []Range{{}}, nil
	}
	name := p.Identifier(key.Name)
	var bounds []any
	var err error
	if key.Type == "bigint" {
		var least, greatest sql.NullInt64
		err = p.SQL.QueryRowContext(job.Context, fmt.Sprintf("SELECT min(%s), max(%[1]s) FROM %s q", name, q.Nested()), q.Args...).Scan(&least, &greatest)
		bounds = lo.ToAnySlice(Evenly(least.Int64, greatest.Int64, n))
	} else {
		bounds, err = column[any](job.Context, p.SQL, fmt.Sprintf(
			"SELECT DISTINCT min(k) FROM (SELECT %s AS k, ntile(%d) OVER (ORDER BY %[1]s) AS tile FROM %[3]s q WHERE %[1]s IS NOT NULL) t WHERE tile > 1 GROUP BY tile ORDER BY 1",
			name, n, q.Nested()), q.Args...)
	}
	return Ranges(name, len(bounds), func(i, n int) (string, []any) { return p.Parameter(len(q.Args) + n), bounds[i : i+1] }), err
}

type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// column returns the result of a query of one column.
func column[T any](ctx context.Context, db querier, query string, args ...any) (values []T, err error) {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	for err == nil && rows.Next() {
		values = append(values, *new(T))
		err = rows.Scan(&values[len(values)-1])
	}
	return values, errors.Join(err, rows.Err(), rows.Close())
}

// Read implements Driver.
func (p *Portable) Read(q Query, r Range, columns []Column, out *Rows) error {
	t, q := out.Step.Task, r.Of(q)
	rows, err := p.SQL.QueryContext(t.Context, q.Text, q.Args...)
	if err != nil {
		return err
	}
	defer rows.Close() //nolint:errcheck // Err has said all.
	if names, err := rows.Columns(); err != nil || len(names) != len(columns) {
		return cmp.Or(err, errors.New("the query's columns have changed since the job began"))
	}
	values, size := make([]any, len(columns)), 0
	for places := lo.ToAnySlice(lo.ToSlicePtr(values)); rows.Next(); {
		base, err := out.Begin(size) // That of the row before.
		if size, err = 0, cmp.Or(err, rows.Scan(places...)); err != nil {
			return err
		}
		for i, f := range out.Fields {
			if f.Type == nil {
				continue
			}
			n, err := convert.FromDriver(out.Values, &t.Arena, values[i], f.Type, base.Add(f.Offset))
			if size += n; err != nil {
				return text.InColumn(f.Name, err)
			}
		}
		if err := out.End(); err != nil {
			return err
		}
	}
	return rows.Err()
}

// NewLoader implements Driver.
func (p *Portable) NewLoader(step *task.Step, table string, from []dataset.Column, columns []Column, batch int64) (Loader, error) {
	return &inserter{Portable: p, step: step, table: table, from: from, columns: columns, batch: batch}, nil
}

type inserter struct {
	*Portable
	step    *task.Step
	table   string
	from    []dataset.Column
	columns []Column
	batch   int64
	values  []any
	size    int
}

func (l *inserter) Add(row *dataset.Bases, number int64) error {
	const overhead = 32
	for i := range l.from {
		value, err := convert.ToDriver(l.from[i].Type, l.from[i].In(row))
		if err != nil {
			return text.InColumn(l.columns[i].Name, err)
		}
		spelled, _ := value.(string)
		raw, _ := value.([]byte)
		l.values, l.size = append(l.values, value), l.size+overhead+len(spelled)+len(raw)
	}
	if l.values = append(l.values, l.batch, number); l.size >= BatchBytes {
		return l.Flush()
	}
	return nil
}

// maxParameters is under the least that a database is known to take in one statement.
const maxParameters = 240

func (l *inserter) Flush() error {
	if len(l.values) == 0 {
		return nil
	}
	l.loading.Lock()
	defer l.loading.Unlock()
	ctx, width := l.step.Task.Context, len(l.from)+2
	tx, err := l.SQL.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It fails after a commit.
	var insert *sql.Stmt
	prepared := 0
	for values := range slices.Chunk(l.values, max(1, maxParameters/width)*width) {
		if len(values) != prepared {
			tuples := lo.Map(lo.Chunk(lo.Times(len(values), func(i int) string { return l.Parameter(i + 1) }), width), func(tuple []string, _ int) string { return strings.Join(tuple, ", ") })
			if insert, err = tx.PrepareContext(ctx, "INSERT INTO "+l.table+" VALUES ("+strings.Join(tuples, "), (")+")"); err != nil {
				return err
			}
			prepared = len(values)
		}
		if _, err := insert.ExecContext(ctx, values...); err != nil {
			return err
		}
	}
	l.step.BytesOut += int64(l.size)
	l.values, l.size = l.values[:0], 0
	return tx.Commit()
}

func (*inserter) Close() {}
