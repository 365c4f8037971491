// Package sqlmode runs jobs on DuckDB, as MaxCompute's SQL runtime does, and reads
// queries, views and external tables.
//
// DuckDB is embedded: it needs no server and downloads nothing. It needs cgo, and in
// a build without that, whatever needs DuckDB fails and says so.
//
// DuckDB gets the job's memory budget as a limit of its own, and overshoots it. So a
// job that uses DuckDB can take two to three times its budget.
package sqlmode

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/engine"
	"github.com/mr2/mr2/internal/runtime/duckdb"
	"github.com/mr2/mr2/internal/runtime/runmode"
	"github.com/mr2/mr2/internal/runtime/sqlplan"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/internal/warehouse"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/table"
)

// Mode says which engine runs a job. Every mode gives the same rows.
type Mode string

const (
	// BySetting follows odps.mr.run.mode: the job's, else its warehouse's, else Lot.
	BySetting Mode = ""
	// Lot is mr2's own engine.
	Lot Mode = "lot"
	// SQL has DuckDB scan the tables and sort the shuffles. As in the original, a secondary sort
	// needs the setting odps.mr.sql.group.enable=true, and a stream job odps.mr.sql.stream.enable=true.
	SQL Mode = "sql"
	// Hybrid tries SQL, and starts again as Lot if DuckDB fails or cannot be used. It does not after an
	// error in your code, nor once it has read an iterator, a pipe or a source that is not
	// replayable, has opened such a sink, or has begun to stream results.
	Hybrid Mode = "hybrid"
)

// Use gives a job DuckDB, and its mode. In any mode it can then read queries, views and external tables.
func Use(mode Mode) job.Option {
	return job.Option(opaque.Wrap(func(c *runmode.Options) {
		c.Mode, c.SQL, c.Services = sqlplan.Mode(mode), duckdb.Runtime{}, append(c.Services, duckdb.Offer)
	}))
}

func inner(w *table.Warehouse) (warehouse.Warehouse, error) {
	if w == nil || opaque.Open(*w).FS == nil {
		return warehouse.Warehouse{}, errors.New("the warehouse was not made by table.Open")
	}
	return opaque.Open(*w), nil
}

// Describe returns the columns of a query without running it. One of a type that a record lacks is a STRING.
func Describe(ctx context.Context, w *table.Warehouse, query string, args ...any) (record.Schema, error) {
	place, err := inner(w)
	if err != nil {
		return record.Schema{}, err
	}
	schema, err := duckdb.Describe(ctx, place, query, args)
	return record.Schema(opaque.Wrap(schema)), err
}

// Query reads the rows of one SELECT in DuckDB's dialect, on the job's snapshot of a warehouse,
// which may be empty. args are bound to its ? or $1. The job needs the option [Use].
//
// A struct's fields are matched to the columns by name. A value that its field cannot
// hold exactly is an error, except in a float. Times are in UTC.
func Query[T any](w *table.Warehouse, query string, args ...any) pipeline.Source[T] {
	args = slices.Clone(args)
	source := &task.Source{Name: "query", Row: reflect.TypeFor[T]()}
	columns, err := Describe(context.Background(), w, query, args...)
	var shape *schema.Shape
	if err == nil {
		shape, err = schema.NewShape(source.Row, opaque.Open(columns), "value")
	}
	place, _ := inner(w) // Describe has checked it.
	if err == nil {
		err = place.Read(context.Background(), func(c *warehouse.Catalog) (err error) {
			source.Catalog, err = c.ForJobs()
			return err
		})
	}
	source.Fault = err
	if err == nil {
		source.Schema = shape.Schema
		source.Catalog.Enlist = func(job *task.Job) { place.Session(job).WantQuery(query) }
		source.Open = func(job *task.Job) ([]task.Split, error) { return place.Session(job).Query(query, args, shape) }
	}
	return pipeline.Source[T](opaque.Wrap(source))
}

// Explain is [pipeline.Pipeline.Explain] for the mode [SQL], followed by DuckDB's plan for each
// shuffle. Its plans for queries and scans depend on the files, so they are in a job's result.
func Explain(ctx context.Context, p pipeline.Pipeline) (string, error) {
	compiled, err := engine.Compile(ctx, opaque.Open(p.Set(sqlplan.ModeSetting, string(SQL))), engine.Config{})
	if err != nil {
		return "", err
	}
	queries, err := duckdb.ExplainSorts(ctx, compiled)
	text := sqlplan.Explain(compiled, nil)
	for _, q := range queries {
		text += fmt.Sprintf("\nDuckDB's plan for %q:\n%s", q.Stage, q.Plan)
	}
	return text, err
}
