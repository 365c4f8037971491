package warehouse

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/mr2/mr2/internal/base/sqltext"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/parquet"
	"github.com/mr2/mr2/internal/runtime/sqlplan"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/internal/task"
)

// Database is a job's SQL engine, which reads views and queries.
type Database interface {
	// Mentions lists the names that a query takes for tables.
	Mentions(query string) ([]string, error)
	// Store runs a query, which can read the views, and returns splits of its rows.
	Store(views []View, query string, args []any, shape *schema.Shape) ([]task.Split, error)
	// Explain adds a query to the job's summary.
	Explain(query string, args []any) error
	// Read runs a query of few rows, with a column for each field. It sends them from a step, and counts up their position.
	Read(step *task.Step, query FileQuery, position *int64) error
}

// FileQuery is a query that gives some fields of a file's rows. The filler has the others.
type FileQuery struct {
	Query  string
	Args   []any
	Fields []schema.Field
	Filler *dataset.Filler
	// RowSize is about the bytes of a row.
	RowSize int
}

// View is a name for a query.
type View struct {
	Name    string
	Columns []string
	Query   string
}

type databaseKey struct{}

// OfferDatabase gives a job its database, which is opened when it is first needed.
func OfferDatabase(job *task.Job, open func() (Database, error)) {
	task.Shared(job, databaseKey{}, func() func() (Database, error) { return sync.OnceValues(open) })
}

// DatabaseOf returns the database that a job was offered.
func DatabaseOf(job *task.Job) (Database, error) {
	return task.Shared(job, databaseKey{}, func() func() (Database, error) {
		return func() (Database, error) { return nil, sqlplan.ErrMissing }
	})()
}

// Scannable is the task.Source.Detail of a table that a Database could read.
type Scannable interface {
	// ScanWith returns the split as db reads it. With explain, the scan joins the job's summary.
	ScanWith(db Database, files storage.FS, split task.Split, explain bool) task.Split
}

// Scan returns what reads some row groups of a table's file through a database.
func Scan(db Database, files storage.FS, groups parquet.RowGroups, target *dataset.Target, explain bool) func(*task.Step) error {
	scan := func(filler *dataset.Filler) (query string, args []any, fields []schema.Field) {
		fields = filler.Unfilled(target.Shape.Fields)
		return "SELECT " + cmp.Or(listOf(fields, func(f schema.Field) string { return sqltext.Identifier(f.Name) }), "1") +
				" FROM read_parquet(?, hive_partitioning = false) WHERE file_row_number >= ? AND file_row_number < ?",
			[]any{exactly(whereIs(files, groups.File)), groups.FirstRow, groups.FirstRow + groups.Rows}, fields
	}
	if filler, bad := target.NewFiller(&groups.File, &task.Step{Task: new(task.Task)}); explain && bad == nil {
		query, args, _ := scan(filler)
		_ = db.Explain(query, args) // The scan itself reports what is wrong.
	}
	return func(step *task.Step) error {
		filler, err := target.NewFiller(&groups.File, step)
		position, tried := groups.FirstRow, any(nil)
		step.Task.Locate = func() string { return fmt.Sprintf("%s, row %d", groups.File.Path, position+1) }
		for again := err == nil; again; {
			query, args, fields := scan(filler)
			if args[0] == tried {
				break
			}
			rowSize := int(groups.Size / max(1, groups.Rows))
			err = db.Read(step, FileQuery{Query: query, Args: args, Fields: fields, Filler: filler, RowSize: rowSize}, &position)
			again, tried = err != nil && position == groups.FirstRow, args[0] // A commit may have moved the file just then.
		}
		return err
	}
}
