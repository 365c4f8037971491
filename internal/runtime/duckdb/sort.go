//go:build cgo

package duckdb

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/duckdb/duckdb-go/v2"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/memory"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/engine"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/runtime/sqlplan"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
)

// The columns of a shuffle's table function, before those of its key.
const (
	recordColumn = iota
	reducerColumn
	taskColumn
	positionColumn
	firstKeyColumn
)

// shuffleSource is the table function that hands DuckDB a shuffle's records. Each thread takes one writer's at a time.
type shuffleSource struct {
	runs  *shuffle.Runs
	key   []sqlplan.Column
	taken atomic.Int64

	mu      sync.Mutex
	threads []*scan
}

// scan is one thread's state.
type scan struct {
	*shuffle.Scanner
	writer, position int64
	// counts is by reducer.
	counts          []int64
	key             schema.Ref
	arena           schema.Arena
	leaves          []*codec.Projection
	stored, scratch []byte
	blobs           blobs
	err             error
}

func (s *shuffleSource) ColumnInfos() []duckdb.ColumnInfo {
	types := map[string]duckdb.Type{ // The driver lends out only text, which the query takes as bytes.
		"BLOB": duckdb.TYPE_VARCHAR, "BOOLEAN": duckdb.TYPE_BOOLEAN, "INTEGER": duckdb.TYPE_INTEGER, "BIGINT": duckdb.TYPE_BIGINT,
		"UBIGINT": duckdb.TYPE_UBIGINT, "DOUBLE": duckdb.TYPE_DOUBLE, "TIMESTAMP": duckdb.TYPE_TIMESTAMP,
	}
	own := []sqlplan.Column{
		{Name: "record", Type: "BLOB"}, {Name: "reducer", Type: "INTEGER"}, {Name: "task", Type: "INTEGER"},
		{Name: "position", Type: "BIGINT"},
	}
	return lo.Map(append(own, s.key...), func(c sqlplan.Column, _ int) duckdb.ColumnInfo {
		return duckdb.ColumnInfo{Name: c.Name, T: lo.Must(duckdb.NewTypeInfo(types[c.Type]))}
	})
}

func (s *shuffleSource) Cardinality() *duckdb.CardinalityInfo { return nil }

func (s *shuffleSource) Init() duckdb.ParallelTableSourceInfo {
	return duckdb.ParallelTableSourceInfo{MaxThreads: max(1, len(s.runs.Outputs))}
}

func (s *shuffleSource) NewLocalState() any {
	key := s.runs.Key
	state := &scan{counts: make([]int64, s.runs.Partitions), key: schema.New(key.Shape.Go)}
	state.leaves = lo.Times(len(key.Shape.Leaves), func(leaf int) *codec.Projection { return key.Project([]int{leaf}) })
	s.mu.Lock()
	defer s.mu.Unlock()
	s.threads = append(s.threads, state)
	return state
}

func (s *shuffleSource) FillChunk(local any, chunk duckdb.DataChunk) error {
	state, row := local.(*scan), 0
	if err := chunk.SetSize(1); err != nil { // Only rows within the size can be looked at.
		return err
	}
	cells, err := s.blobCells(chunk)
	if err != nil {
		return err
	}
	state.blobs.takeBack()
	defer state.blobs.lend()
	for capacity := duckdb.GetDataChunkCapacity(); row < capacity && len(state.blobs.bytes) < batchBytes; {
		if state.Scanner == nil {
			if state.writer = s.taken.Add(1) - 1; state.writer >= int64(len(s.runs.Outputs)) {
				break
			}
			state.Scanner, state.position = s.runs.Scan(int(state.writer)), 0
		}
		var more bool
		if more, state.err = state.Next(); state.err != nil {
			return state.err
		} else if !more {
			state.Scanner = nil
		} else if err := s.fillRow(state, chunk, cells, row); err != nil {
			return err
		} else {
			row++
		}
	}
	return chunk.SetSize(row)
}

// blobCells returns the cells of each column that is a BLOB.
func (s *shuffleSource) blobCells(chunk duckdb.DataChunk) (cells [][]cell, err error) {
	cells = make([][]cell, firstKeyColumn+len(s.key))
	for column := 0; column < len(cells) && err == nil; column++ {
		if column == recordColumn || column >= firstKeyColumn && s.key[column-firstKeyColumn].Type == "BLOB" {
			cells[column], err = cellsOf(chunk, column)
		}
	}
	return cells, err
}

func (s *shuffleSource) fillRow(state *scan, chunk duckdb.DataChunk, cells [][]cell, row int) error {
	state.stored = shuffle.AppendStored(state.stored[:0], state.Record)
	reducer := s.runs.TaskOf(state.Partition)
	state.counts[reducer]++
	state.position++
	state.blobs.set(&cells[recordColumn][row], state.stored)
	err := cmp.Or(duckdb.SetChunkValue(chunk, reducerColumn, row, int32(reducer)),
		duckdb.SetChunkValue(chunk, taskColumn, row, int32(state.writer)), duckdb.SetChunkValue(chunk, positionColumn, row, state.position))
	shape := s.runs.Key.Shape
	s.runs.Key.Decode(state.Key, state.key, &state.arena)
	for i := 0; i < len(s.key) && err == nil; i++ {
		leaf, column := shape.Leaves[s.key[i].Leaf], firstKeyColumn+i
		t, r, present := leaf.Type.Deref(shape.Base(state.key).Add(leaf.Offset))
		switch {
		case !present:
			err = chunk.SetValue(column, row, nil)
		case t.Kind == schema.String:
			state.blobs.set(&cells[column][row], schema.ViewBytes(r.Text()))
		case t.Kind == schema.Bytes:
			state.blobs.set(&cells[column][row], *r.Bytes())
		case t.Kind == schema.Int:
			err = duckdb.SetChunkValue(chunk, column, row, t.Int(r))
		case t.Kind == schema.Uint:
			err = duckdb.SetChunkValue(chunk, column, row, t.Uint(r))
		case t.Kind == schema.Float:
			err = duckdb.SetChunkValue(chunk, column, row, t.Float(r))
		case t.Kind == schema.Bool:
			err = duckdb.SetChunkValue(chunk, column, row, *r.Bool())
		case s.key[i].Type == "TIMESTAMP":
			err = duckdb.SetChunkValue(chunk, column, row, *r.Time())
		case t.Kind == schema.Time:
			err = duckdb.SetChunkValue(chunk, column, row, int32(r.Time().Nanosecond()%1000))
		default:
			state.blobs.set(&cells[column][row], state.leaves[s.key[i].Leaf].Of(state.Key, &state.scratch))
		}
	}
	return err
}

func (s *shuffleSource) register(conn *sql.Conn, name string) error {
	return duckdb.RegisterTableUDF(conn, name, duckdb.ParallelChunkTableFunction{
		BindArguments: func(map[string]any, ...any) (duckdb.ParallelChunkTableSource, error) { return s, nil },
	})
}

func (d *Database) sort(s *plan.Stage, runs *shuffle.Runs) (shuffle.Sorted, error) {
	source := &shuffleSource{runs: runs, key: sqlplan.KeyColumns(s.Shuffle)}
	sorted := &sortedTable{Database: d, starts: make([]int64, runs.Partitions+1)}
	err := d.withViews(nil, func(conn *sql.Conn) (err error) {
		if err = failed(d.ctx, source.register(conn, sqlplan.Input(s))); err == nil {
			sorted.table, _, err = d.store(conn, sqlplan.Sort(s), nil)
		}
		return err
	})
	for _, thread := range source.threads {
		thread.blobs.takeBack()
		err = cmp.Or(thread.err, err) // DuckDB keeps only its text.
	}
	for p := range runs.Partitions {
		sorted.starts[p+1] = sorted.starts[p] + lo.SumBy(source.threads, func(thread *scan) int64 { return thread.counts[p] })
	}
	return sorted, err
}

// ExplainSorts returns DuckDB's plan for each shuffle of a plan.
func ExplainSorts(ctx context.Context, p *plan.Plan) (queries []engine.Query, _ error) {
	d, err := open(ctx, url.Values{"threads": {"1"}})
	if err != nil {
		return nil, err
	}
	defer d.db.Close() //nolint:errcheck // Nothing in it is needed any more.
	d.job, d.note = new(task.Job), func(q engine.Query) { queries = append(queries, q) }
	err = d.withViews(nil, func(conn *sql.Conn) (err error) {
		for _, s := range p.Stages {
			d.job.Opening = s.Name
			if s.IsSorted() && err == nil {
				err = cmp.Or((&shuffleSource{key: sqlplan.KeyColumns(s.Shuffle)}).register(conn, sqlplan.Input(s)),
					d.explain(conn, sqlplan.Sort(s), nil))
			}
		}
		return err
	})
	return queries, err
}

type sortedTable struct {
	*Database
	table string
	// starts has the first rowid of each partition, and the end.
	starts []int64
}

func (t *sortedTable) Partition(step *task.Step, slice shuffle.Slice) (shuffle.Stream, error) {
	return &partitionStream{sortedTable: t, step: step, batch: batch{next: t.starts[slice.Task], end: t.starts[slice.Task+1]}}, nil
}

func (t *sortedTable) Free() { _, _ = t.db.ExecContext(t.ctx, "DROP TABLE "+t.table) } // Closing the database frees it too.

type partitionStream struct {
	*sortedTable
	batch
	step    *task.Step
	stored  []byte
	records []shuffle.Record
}

func (s *partitionStream) Next() ([]shuffle.Record, error) {
	s.stored, s.records = s.stored[:0], s.records[:0]
	if s.next == s.end {
		return nil, nil
	}
	err := s.read(func(from, to int64) (int64, error) {
		err := s.each(s.step.Task.Context, "SELECT record FROM "+s.table+" WHERE rowid >= ? AND rowid < ?", []any{from, to},
			func(row []driver.Value) error {
				s.stored = append(s.stored, row[0].([]byte)...)
				return nil
			})
		return int64(len(s.stored)), err
	})
	s.step.BytesIn += int64(len(s.stored))
	s.stored = slices.Grow(s.stored, 2*memory.Slack)
	for rest := s.stored; len(rest) > 0; {
		var r shuffle.Record
		r, rest = shuffle.NextStored(rest)
		s.records = append(s.records, r)
	}
	return s.records, err
}
