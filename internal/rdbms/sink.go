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
	"github.com/mr2/mr2/internal/changefeed"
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
	// DeleteWhen names the field that makes a row of an upsert a deletion.
	DeleteWhen string
}

// Sink fills in a sink.
func (w Writing) Sink(sink *task.Sink) {
	sink.Shared, sink.Overwrites = w.Driver.IsShared(), w.Replaces
	sink.Ledger = func(job *task.Job) (ledger.Store, error) { return w.openLedger(job.Context) }
	sink.Bind = func(pairs task.Pairs) (task.Binding, error) {
		key, value, err := pairs.Shapes()
		if err != nil {
			return task.Binding{}, err
		}
		flag, from, err := changefeed.CutFlag(dataset.Columns(key, value, convert.Whole), w.DeleteWhen)
		newStaging := func() *staging {
			return &staging{Writing: w, key: key, value: value, from: from, flag: flag, batches: map[int]task.Batch{}}
		}
		open := func(job *task.Job) (task.Destination, error) {
			s := newStaging()
			return s, s.open(job)
		}
		attach := func(job *task.Job) (task.Destination, error) {
			s := newStaging()
			return s, s.plan(job.Context, job)
		}
		return task.Binding{Need: pool.Need{Heap: 3 * BatchBytes}, Open: open, Attach: attach}, err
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
	target
	name       Table
	key, value *schema.Shape
	from       []dataset.Column
	flag       changefeed.Flag
	// columns has the table's for each of from, and keys the places of an upsert's key among them.
	columns []Column
	keys    []int
	// chunks is nil if the staging table holds rows.
	chunks ChunkTable
	// rewrite is nil unless the job reads rows that the sink overwrites.
	rewrite *rewrite
	ledger  tableLedger
	match   keyMatch

	mu      sync.Mutex
	batches map[int]task.Batch
}

func (s *staging) open(job *task.Job) error {
	err := readsOf(job).withoutDeadlock(job.Context, func(ctx context.Context) error {
		if err := s.plan(ctx, job); err != nil {
			return err
		}
		return s.create(ctx, job)
	})
	if err != nil || s.rewrite == nil {
		return err
	}
	return s.recordRows(job)
}

// plan finds how rows are staged, which every process of the job does alike.
func (s *staging) plan(ctx context.Context, job *task.Job) (err error) {
	if err := s.describe(ctx); err != nil {
		return err
	}
	s.name = Table{s.home.Schema, fmt.Sprintf("%s%016x", stagingPrefix, xxh3.HashString(job.ID+job.Opening))}
	if packer, ok := s.Driver.(Packer); ok && s.keys == nil {
		s.chunks, err = packer.ChunkTable(ctx, s.Qualified(s.name), s.Qualified(s.home), s.from, s.columns)
	}
	return err
}

// create makes the staging table, once nothing speaks against the job.
func (s *staging) create(ctx context.Context, job *task.Job) (err error) {
	if err := s.inspect(ctx); err != nil {
		return err
	}
	if s.rewrite, err = s.findRewrite(ctx, readsOf(job).sources); err != nil {
		return err
	}
	if err := s.checkColumns(); err != nil {
		return err
	}
	if !job.Entry.IsEmpty() {
		if s.ledger, err = s.findLedger(ctx, s.home); err != nil {
			return err
		}
	}
	p := task.Shared(job, s.SQL, func() *publication { return newPublication(job, s.DB) })
	s.Transactional = p
	return p.add(ctx, s)
}

// creation returns the statements that make the staging table.
func (s *staging) creation() []string {
	if s.chunks != nil {
		return s.chunks.Creation()
	}
	source := s.Qualified(s.home)
	if s.DeleteWhen != "" { // A deletion has NULL outside its key, and MySQL would copy NOT NULL.
		source = "(SELECT 1 AS mr2_one) mr2_outer LEFT JOIN " + source + " ON 1 = 0"
	}
	// A literal past 32 bits makes a column of 64 anywhere.
	noRows := fmt.Sprintf("SELECT %s, 4294967296000 AS %s, 4294967296000 AS %s FROM %s WHERE 1 = 0",
		s.List(namesOf(s.columns)), BatchColumn, rowColumn, source)
	return []string{s.product.createStaging(s.Qualified(s.name), noRows)}
}

// NewWriter implements task.Destination. A batch's number follows its task's, and tells one attempt from another.
func (s *staging) NewWriter(step *task.Step) (task.Writer, error) {
	w := &batchWriter{staging: s, batch: task.Batch{Number: int64(step.Index)<<40 | rand.Int64N(1<<40)}}
	var err error
	if s.chunks != nil {
		w.loader = s.chunks.NewLoader(step, w.batch.Number)
	} else {
		w.loader, err = s.Driver.NewLoader(step, s.Qualified(s.name), s.from, s.columns, w.batch.Number)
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
	if s.flag.IsSet(&w.bases) {
		return w.loader.Add(&w.bases, -w.batch.Rows)
	}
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
		rows += b.Rows
		if b.Rows > 0 {
			numbers = append(numbers, strconv.FormatInt(b.Number, 10))
		}
	}
	return BatchColumn + " IN (" + strings.Join(numbers, ", ") + ")", rows
}

// inserted returns the columns that a new row gives values to.
func (s *staging) inserted() []string {
	return lo.Reject(namesOf(s.columns), func(name string, _ int) bool { return s.declarationOf(name).isComputed })
}

func (s *staging) identities() []string {
	return lo.Filter(s.inserted(), func(name string, _ int) bool { return s.declarationOf(name).isIdentity })
}

// insertion adds the staged rows that meet a condition. They keep their own identities, as they do with COPY.
func (s *staging) insertion(condition string) string {
	overriding := ""
	if len(s.identities()) > 0 {
		overriding = "OVERRIDING SYSTEM VALUE"
	}
	return fmt.Sprintf("INSERT INTO %s (%s) %s SELECT %[2]s FROM %[4]s WHERE %[5]s",
		s.Qualified(s.home), s.List(s.inserted()), overriding, s.Qualified(s.name), condition)
}

// publish moves the rows to the table.
func (s *staging) publish(ctx context.Context, conn *sql.Conn, tx *sql.Tx) (err error) {
	kept, want := s.kept()
	var found int64
	switch {
	case s.chunks != nil:
		found, err = s.chunks.Unpack(ctx, conn, kept)
	case s.keys == nil:
		found, err = execute(ctx, tx, s.insertion(kept))
	default:
		found, err = first[int64](ctx, tx, fmt.Sprintf("SELECT count(*) FROM %s WHERE %s", s.Qualified(s.name), kept))
	}
	switch {
	case err != nil:
		return err
	case found != want:
		return fmt.Errorf("the database took %d of the %d rows: it may have restarted, or a trigger may drop rows", found, want)
	case s.keys != nil:
		return s.upsert(ctx, tx, kept)
	}
	return nil
}
