package rdbms

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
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
	// The alias is new each time, or a driver's cache of statements would answer for a table that has been altered since.
	rows, err := p.SQL.QueryContext(ctx, fmt.Sprintf("SELECT * FROM %s q%d WHERE 1 = 0", q.Nested(), rand.Uint32()), q.Args...)
	if err != nil {
		return nil, err
	}
	types, err := rows.ColumnTypes()
	columns := lo.Map(types, func(t *sql.ColumnType, _ int) Column { return Column{Name: t.Name(), Type: recordType(t)} })
	return columns, errors.Join(err, rows.Err(), rows.Close())
}

// typesByName are tried in order on the name that a database gives a type.
var typesByName = sync.OnceValue(func() (all []lo.Tuple2[*regexp.Regexp, string]) {
	for _, pair := range [][2]string{
		{`\[|^(MAP|STRUCT)`, "string"}, {`^(UNSIGNED |U)?(TINY|SMALL|MEDIUM|BIG)?INT(EGER|\d)?\b`, "bigint"},
		{`^(REAL|FLOAT|DOUBLE)`, "double"}, {`^BOOL`, "boolean"},
		{`^(TIMESTAMP|DATETIME)`, "timestamp"}, {`^DATE`, "date"}, {`^(DECIMAL|NUMERIC)`, "decimal"},
		{`BLOB|BINARY|BYTEA`, "binary"}, {`^UUID`, "uuid"}, {``, "string"},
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

// Snapshot implements Driver.
func (p *Portable) Snapshot(context.Context, []Query) (Snapshot, error) { return live{p.DB}, nil }

// live is the Snapshot of a database that shares none between connections.
type live struct{ *DB }

func (live) Name() string { return "" }
func (live) Close()       {}

func (live) Share(_ context.Context, db *sql.DB, run func(Querier) error) error { return run(db) }

func (p live) Cut(ctx context.Context, q Query, key *Column, n int) ([]Range, error) {
	if key == nil {
		return []Range{{}}, nil
	}
	product, err := p.productForReading(ctx)
	if err != nil {
		return nil, err
	}
	q = q.with(product)
	name := p.Identifier(key.Name)
	var bounds []any
	if key.Type == "bigint" {
		var least, greatest sql.NullInt64
		query := fmt.Sprintf("SELECT min(%s), max(%[1]s) FROM %s q", name, q.Nested())
		err = p.SQL.QueryRowContext(ctx, query, q.Args...).Scan(&least, &greatest)
		bounds = lo.ToAnySlice(Evenly(least.Int64, greatest.Int64, n))
	} else {
		bounds, err = column[any](ctx, p.SQL, fmt.Sprintf(`SELECT DISTINCT min(k)
			FROM (SELECT %s AS k, ntile(%d) OVER (ORDER BY %[1]s) AS tile FROM %[3]s q WHERE %[1]s IS NOT NULL) t
			WHERE tile > 1 GROUP BY tile ORDER BY 1`, name, n, q.Nested()), q.Args...)
	}
	return Ranges(name, len(bounds), func(i, n int) (string, []any) { return p.Parameter(len(q.Args) + n), bounds[i : i+1] }), err
}

// Read implements Driver.
func (p *Portable) Read(q Query, r Range, columns []Column, out *Rows) error {
	t := out.Step.Task
	product, err := p.productForReading(t.Context)
	if err != nil {
		return err
	}
	q = r.Of(q.with(product))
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
		if err := cmp.Or(err, rows.Scan(places...)); err != nil {
			return err
		}
		size = 0
		for i, f := range out.Fields {
			if f.Type == nil {
				continue
			}
			n, err := convert.FromDriver(out.Values, &t.Arena, values[i], f.Type, base.Add(f.Offset))
			size += n
			if err := cmp.Or(product.checkResult(values[i]), err); err != nil {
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
	encoders := lo.Map(columns, func(c Column, _ int) encoder { return p.product.encoder(c.Declared) })
	return &inserter{Portable: p, step: step, table: table, from: from, columns: columns, encoders: encoders, batch: batch}, nil
}

type inserter struct {
	*Portable
	step     *task.Step
	table    string
	from     []dataset.Column
	columns  []Column
	encoders []encoder
	batch    int64
	values   []any
	size     int
}

func (l *inserter) Add(row *dataset.Bases, number int64) error {
	const overhead = 32
	for i := range l.from {
		if l.columns[i].IsOmitted(number) {
			l.values = append(l.values, nil)
			continue
		}
		value, err := convert.ToDriver(l.from[i].Type, l.from[i].In(row))
		if err == nil {
			value, err = l.encoders[i](value)
		}
		if err != nil {
			return text.InColumn(l.columns[i].Name, err)
		}
		written, _ := value.(string)
		raw, _ := value.([]byte)
		l.values, l.size = append(l.values, value), l.size+overhead+len(written)+len(raw)
	}
	l.values = append(l.values, l.batch, number)
	if l.size >= BatchBytes {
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
			if insert, err = tx.PrepareContext(ctx, l.insertion(len(values), width)); err != nil {
				return err
			}
			prepared = len(values)
		}
		if _, err := insert.ExecContext(ctx, values...); err != nil {
			return err
		}
		if err := l.product.checkLoaded(ctx, tx); err != nil {
			return err
		}
	}
	l.step.BytesOut += int64(l.size)
	l.values, l.size = l.values[:0], 0
	return tx.Commit()
}

func (l *inserter) insertion(values, width int) string {
	parameters := lo.Times(values, func(i int) string { return l.Parameter(i + 1) })
	tuples := joinEach(lo.Chunk(parameters, width), ", ", func(tuple []string) string { return "(" + strings.Join(tuple, ", ") + ")" })
	return fmt.Sprintf("INSERT INTO %s (%s, %s, %s) VALUES %s", l.table, l.List(namesOf(l.columns)), BatchColumn, rowColumn, tuples)
}

func (*inserter) Close() {}
