package rdbms

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"

	"github.com/samber/lo"
	"github.com/zeebo/xxh3"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/convert"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/ledger"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// Writing describes a sink.
type Writing struct {
	*DB
	Table    Table
	Replaces bool
	// Key is set for an upsert.
	Key []string
}

// Sink fills in a sink.
func (w Writing) Sink(sink *task.Sink) {
	sink.Shared, sink.Overwrites = w.Driver.IsShared(), w.Replaces
	sink.Ledger = func(job *task.Job) (ledger.Book, error) {
		return book{w.DB, w.SQL, w.Table}, w.createOwn(job.Context, ledgerOf(w.Table), ledgerColumns)
	}
	sink.Bind = func(pairs task.Pairs) (task.Binding, error) {
		key, value, err := pairs.Shapes()
		return task.Binding{Need: pool.Need{Heap: 3 * BatchBytes}, Open: func(job *task.Job) (task.Destination, error) {
			s := &staging{Writing: w, key: key, value: value, from: dataset.Columns(key, value, convert.Whole), batches: map[int]task.Batch{}}
			s.name = Table{w.Table.Schema, fmt.Sprintf("%s%016x", stagingPrefix, xxh3.HashString(job.ID+job.Opening))}
			if err := s.describe(job.Context); err != nil || job.IsWorker {
				return s, err
			}
			p := task.Shared(job, w.DB, func() *publication { return newPublication(job, w.DB) })
			s.Transactional = p
			return s, p.add(s)
		}}, err
	}
}

// The columns that a staging table has after those of the rows.
const (
	BatchColumn = "mr2_batch"
	rowColumn   = "mr2_row"
)

// staging is a sink during one job.
type staging struct {
	Writing
	// Transactional is the publication of all the job's tables in this database.
	task.Transactional
	name       Table
	key, value *schema.Shape
	from       []dataset.Column
	// columns has the table's for each of from, and keys the places of an upsert's key among them.
	columns []Column
	keys    []int
	// parcels is nil if the staging table holds rows.
	parcels ParcelTable

	mu      sync.Mutex
	batches map[int]task.Batch
}

func (s *staging) describe(ctx context.Context) error {
	all, err := s.Driver.Describe(ctx, Query{Text: "SELECT * FROM " + s.Spell(s.Table)})
	if err != nil {
		return fmt.Errorf("the table %s must exist: %w", s.Table, err)
	}
	places, err := convert.Match(s.from, namesOf(all))
	if s.columns = lo.Map(places, func(place, _ int) Column { return all[place] }); err != nil {
		return err
	}
	if s.keys, err = convert.Places(lo.Map(s.Key, func(name string, _ int) schema.Field { return schema.Field{Name: name} }), namesOf(s.columns)); err != nil {
		return fmt.Errorf("the key: %w", err)
	}
	if packer, ok := s.Driver.(Packer); ok && s.keys == nil {
		s.parcels, err = packer.ParcelTable(ctx, s.Spell(s.name), s.Spell(s.Table), s.from, s.columns)
	}
	return err
}

// creation returns the statements that make the staging table.
func (s *staging) creation() []string {
	if s.parcels != nil {
		return s.parcels.Creation()
	}
	// A literal past 32 bits makes a column of 64 anywhere.
	return []string{fmt.Sprintf("CREATE %s TABLE %s AS SELECT %s, 4294967296000 AS %s, 4294967296000 AS %s FROM %s WHERE 1 = 0",
		s.Staging, s.Spell(s.name), s.List(namesOf(s.columns)), BatchColumn, rowColumn, s.Spell(s.Table))}
}

// NewWriter implements task.Destination. A batch's number follows its task's, and tells one attempt from another.
func (s *staging) NewWriter(step *task.Step) (task.Writer, error) {
	w := &batchWriter{staging: s, batch: task.Batch{Number: int64(step.Index)<<40 | rand.Int64N(1<<40)}}
	var err error
	if s.parcels != nil {
		w.loader = s.parcels.NewLoader(step, w.batch.Number)
	} else {
		w.loader, err = s.Driver.NewLoader(step, s.Spell(s.name), s.from, s.columns, w.batch.Number)
	}
	return w, err
}

// Keep implements task.Destination.
func (s *staging) Keep(index int, part task.Part) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.batches[index] = part.Batch
}

type batchWriter struct {
	staging *staging
	loader  Loader
	batch   task.Batch
	bases   dataset.Bases
}

func (w *batchWriter) Accept(key, value schema.Ref) error {
	s := w.staging
	w.bases[0], w.bases[1] = s.key.Base(key), s.value.Base(value)
	for _, i := range s.keys {
		if s.from[i].Type.IsNull(s.from[i].In(&w.bases)) {
			return text.InColumn(s.columns[i].Name, errors.New("found NULL in the key of an upsert"))
		}
	}
	w.batch.Rows++
	return w.loader.Add(&w.bases, w.batch.Rows)
}

func (w *batchWriter) Close() (task.Part, error) {
	defer w.loader.Close()
	return task.Part{Batch: w.batch}, w.loader.Flush()
}

// Discard leaves the rows, since only those of batches that were kept are published.
func (w *batchWriter) Discard() error {
	w.loader.Close()
	return nil
}

// kept returns the condition for the rows that count, and their number.
func (s *staging) kept() (condition string, rows int64) {
	numbers := []string{"-1"}
	for _, b := range s.batches {
		if rows += b.Rows; b.Rows > 0 {
			numbers = append(numbers, strconv.FormatInt(b.Number, 10))
		}
	}
	return BatchColumn + " IN (" + strings.Join(numbers, ", ") + ")", rows
}

// publish moves the rows to the table.
func (s *staging) publish(ctx context.Context, conn *sql.Conn, tx *sql.Tx) error {
	table, staged, names := s.Spell(s.Table), s.Spell(s.name), s.List(namesOf(s.columns))
	kept, want := s.kept()
	var found int64
	var err error
	switch {
	case s.parcels != nil:
		found, err = s.parcels.Unpack(ctx, conn, kept)
	case s.keys == nil:
		found, err = execute(ctx, tx, fmt.Sprintf("INSERT INTO %s (%s) SELECT %[2]s FROM %s WHERE %s", table, names, staged, kept))
	default:
		err = tx.QueryRowContext(ctx, fmt.Sprintf("SELECT count(*) FROM %s WHERE %s", staged, kept)).Scan(&found)
	}
	if err == nil && found != want {
		return fmt.Errorf("the database took %d of the %d rows: it may have restarted, or a trigger may drop rows", found, want)
	}
	for _, statement := range s.upsert(kept) {
		if err == nil {
			_, err = tx.ExecContext(ctx, statement)
		}
	}
	return err
}

// upsert returns the statements that leave each key's last row in the staging table, and merge those into the table.
func (s *staging) upsert(kept string) (statements []string) {
	if s.keys == nil {
		return nil
	}
	table, staged, names := s.Spell(s.Table), s.Spell(s.name), namesOf(s.columns)
	keys := lo.Map(s.keys, func(i, _ int) string { return names[i] })
	each := func(names []string, format, separator string) string {
		return strings.Join(lo.Map(names, func(name string, _ int) string { return strings.ReplaceAll(format, "\x00", s.Identifier(name)) }), separator)
	}
	matches, others := each(keys, "s.\x00 = "+table+".\x00", " AND "), lo.Without(names, keys...)
	statements = []string{
		fmt.Sprintf("DELETE FROM %s WHERE NOT %s", staged, kept),
		fmt.Sprintf("DELETE FROM %s WHERE (%s, %s) IN (SELECT %[2]s, %[3]s FROM (SELECT %[2]s, %[3]s, row_number() OVER (PARTITION BY %s ORDER BY %[2]s DESC, %[3]s DESC) AS n FROM %[1]s) t WHERE n > 1)",
			staged, BatchColumn, rowColumn, s.List(keys)),
	}
	if len(others) > 0 && s.UpdatesFrom {
		statements = append(statements, "UPDATE "+table+" SET "+each(others, "\x00 = s.\x00", ", ")+" FROM "+staged+" s WHERE "+matches)
	} else if partner := " FROM " + staged + " s WHERE " + matches + ")"; len(others) > 0 {
		statements = append(statements, "UPDATE "+table+" SET "+each(others, "\x00 = (SELECT s.\x00"+partner, ", ")+" WHERE EXISTS (SELECT 1"+partner)
	}
	return append(statements, fmt.Sprintf("INSERT INTO %s (%s) SELECT %[2]s FROM %s s WHERE NOT EXISTS (SELECT 1 FROM %[1]s WHERE %[4]s)", table, s.List(names), staged, matches))
}
