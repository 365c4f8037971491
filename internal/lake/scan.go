package lake

import (
	"context"
	"fmt"
	"math"
	"reflect"

	spec "github.com/apache/iceberg-go"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/parquet"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// scanPiece is how finely a scan cuts its file, and so about the most that it reads outside its range.
const scanPiece = 4 << 20

// rowRange is the positions in a file from From and before To.
type rowRange struct{ From, To int64 }

func everyRow() rowRange { return rowRange{0, math.MaxInt64} }

func (r rowRange) has(position int64) bool { return r.From <= position && position < r.To }

func rangeOf(piece parquet.RowGroups) rowRange {
	first, last := lo.FirstOrEmpty(piece.Spans), lo.LastOrEmpty(piece.Spans)
	return rowRange{first.GroupStart + first.Skip, last.GroupStart + last.Skip + last.Rows}
}

// projection is some of a table's columns, as plain data that another process can read files by.
type projection struct {
	Declared string
	Columns  []dataset.TableColumn
}

func project(fields []spec.NestedField, mapped spec.NameMapping) (projection, error) {
	declared, err := declareFields(fields)
	return projection{declared, tableColumns(fields, mapped)}, err
}

// target reads the columns as records.
func (p projection) target() (*dataset.Target, error) {
	columns, err := schema.Parse(p.Declared)
	if err != nil {
		return nil, err
	}
	shape, err := schema.NewShape(reflect.TypeFor[schema.Row](), columns, "")
	return &dataset.Target{Shape: shape, Table: p.Columns}, err
}

func targetOf(fields []spec.NestedField, mapped spec.NameMapping) (*dataset.Target, error) {
	p, err := project(fields, mapped)
	if err != nil {
		return nil, err
	}
	return p.target()
}

// inputOf returns a file of data or of deletes as the reader takes it.
func inputOf(file spec.DataFile) (dataset.File, error) {
	if file.FileFormat() != spec.ParquetFile && file.FileFormat() != spec.PuffinFile {
		return dataset.File{}, fmt.Errorf("it has %s files, and only Parquet is supported", file.FileFormat())
	}
	path, err := pathOf(file.FilePath())
	return dataset.File{Path: path, Size: file.FileSizeBytes()}, err
}

// parallel is task.Job.Parallel, for one stage.
type parallel func(n int, need pool.Need, work func(t *task.Task, i int) error) error

func cut(ctx context.Context, env *task.Env, run parallel, file []dataset.File, target *dataset.Target) ([]task.Split, error) {
	job := &task.Job{Env: env, Context: ctx, SplitSize: scanPiece, FixedSplits: true, Note: func(string) {}, Parallel: run}
	return dataset.Splits(job, file, parquet.Reader{}, target)
}

// visitor takes a row, which is valid only during the call, and its position in its file.
type visitor func(position int64, row schema.Ref) error

// scan reads some rows of a file within a task that is doing something else, and adds nothing to that task's figures.
func scan(within *task.Step, file dataset.File, target *dataset.Target, rows rowRange, visit visitor) error {
	t := within.Task
	locate, line := t.Locate, t.Line
	defer func() { t.Locate, t.Line = locate, line }()
	reclaiming := func(work func() error) error {
		defer t.Mark()()
		return work()
	}
	inline := func(_ int, _ pool.Need, work func(*task.Task, int) error) error {
		return reclaiming(func() error { return work(t, 0) })
	}
	splits, err := cut(t.Context, t.Env, inline, []dataset.File{file}, target)
	if err != nil {
		return within.Fail(err) // While the task still names this file.
	}
	step := &task.Step{Task: t, Stage: within.Stage, Index: within.Index}
	step.Next = task.ConsumerFunc(func(key, row schema.Ref) error {
		if position := *schema.At[int64](key); rows.has(position) {
			return visit(position, row)
		}
		return nil
	})
	for _, split := range splits {
		if covered := rangeOf(split.Descriptor.(parquet.RowGroups)); covered.To <= rows.From || covered.From >= rows.To {
			continue
		}
		if err := reclaiming(func() error { return split.Read(step) }); err != nil {
			return within.Fail(err)
		}
	}
	return nil
}
