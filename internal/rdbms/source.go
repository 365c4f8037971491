package rdbms

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/convert"
	"github.com/mr2/mr2/internal/format/json"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// Reading describes a source.
type Reading struct {
	*DB
	// Table is read whole, unless there is a Query.
	Table Table
	Query Query
	// Key, if set, is the column that cuts the rows into up to Ranges.
	Key    string
	Ranges int
}

// assumedSize stands for that of a range, which only reading it would tell.
const assumedSize = 4 * task.BytesPerReducer

// Source fills in a source that has its row type and any schema.
func (r Reading) Source(source *task.Source) {
	source.Catalog = &task.Catalog{Enlist: func(job *task.Job) {
		all := readsOf(job)
		all.sources = append(all.sources, r)
	}}
	if schema.IsRow(source.Row) && source.Schema == nil {
		source.Describe = r.describe
	} else {
		_, err := shapeOf(source.Row, source.Schema)
		source.Fault = errors.Join(source.Fault, err)
	}
	shape := func(job *task.Job) (_ *schema.Shape, err error) {
		columns := cmp.Or(source.Schema, job.Schema)
		if columns == nil && source.Describe != nil { // A lookup's source is no stage of the plan.
			if columns, err = r.describe(job); err != nil {
				return nil, err
			}
		}
		return shapeOf(source.Row, lo.Ternary(schema.IsRow(source.Row), columns, nil))
	}
	source.Open = func(job *task.Job) ([]task.Split, error) {
		shape, err := shape(job)
		if err != nil {
			return nil, err
		}
		return r.open(job, shape)
	}
	if r.Driver.IsShared() {
		source.Restore = func(job *task.Job, decode func(any) error) (task.Split, error) {
			var d descriptor
			shape, err := shape(job)
			err = cmp.Or(err, decode(&d))
			return r.split(d, shape), err
		}
	}
}

func shapeOf(row reflect.Type, columns *schema.Columns) (*schema.Shape, error) {
	shape, err := schema.NewShape(row, columns, "value")
	if err == nil && shape.Schema != columns {
		return nil, fmt.Errorf("only records take the option Schema, and the rows are %s", row)
	} else if err == nil && len(shape.Fields) == 0 {
		return nil, errors.New("the rows have no columns")
	}
	return shape, err
}

// query selects some columns of the table, unless the user has a query.
func (r Reading) query(columns string) Query {
	if r.Table.Name == "" {
		return r.Query
	}
	return Query{Text: "SELECT " + columns + " FROM " + r.Qualified(r.Table)}
}

// probe is a query of the same tables, which needs the right to no particular column.
func (r Reading) probe() Query { return r.query("1") }

func (r Reading) columns(job *task.Job) (columns []Column, _ error) {
	err := readsOf(job).withoutDeadlock(job.Context, func(ctx context.Context) error {
		p, err := r.productForReading(ctx)
		if err == nil {
			columns, err = r.Driver.Describe(ctx, r.query("*").with(p))
		}
		return err
	})
	return columns, err
}

func (r Reading) describe(job *task.Job) (*schema.Columns, error) {
	columns, err := r.columns(job)
	if err != nil {
		return nil, err
	}
	return schema.Parse(strings.Join(lo.Map(columns, func(c Column, _ int) string { return schema.Declare(c.Name, c.Type) }), ","))
}

type descriptor struct {
	Text    string
	Range   Range
	Columns []Column
}

func namesOf(columns []Column) []string {
	return lo.Map(columns, func(c Column, _ int) string { return c.Name })
}

func (r Reading) open(job *task.Job, shape *schema.Shape) ([]task.Split, error) {
	columns, err := r.columns(job)
	if err != nil {
		return nil, err
	}
	fields, err := match(shape, columns)
	if err != nil {
		return nil, err
	}
	var key *Column
	if r.Key != "" {
		i, err := text.Match(r.Key, namesOf(columns))
		if err != nil || i < 0 {
			return nil, cmp.Or(err, fmt.Errorf("the key %q is not among the columns %q", r.Key, namesOf(columns)))
		}
		key = new(columns[i])
	}
	if r.Table.Name != "" { // Only what is wanted leaves the database.
		columns = lo.Filter(columns, func(c Column, i int) bool { return fields[i].Type != nil || key != nil && c == *key })
	}
	snapshot, err := readsOf(job).snapshotOf(job, r.DB)
	if err != nil {
		return nil, err
	}
	q := r.query(r.List(namesOf(columns)))
	ranges, err := snapshot.Cut(job.Context, q, key, r.Ranges)
	return lo.Map(ranges, func(rows Range, _ int) task.Split { return r.split(descriptor{q.Text, rows, columns}, shape) }), err
}

// match returns each column's field, which has no type if the column is not wanted.
func match(shape *schema.Shape, columns []Column) ([]schema.Field, error) {
	if shape.IsScalar && len(columns) == 1 {
		return []schema.Field{{Name: columns[0].Name, Type: shape.Root}}, nil
	}
	names, fields := namesOf(columns), make([]schema.Field, len(columns))
	wanted := lo.Reject(shape.Fields, func(f schema.Field, _ int) bool {
		i, err := text.NewFinder(names).Find(f)
		return f.Optional && i < 0 && err == nil
	})
	places, err := convert.Places(wanted, names)
	for i, place := range places {
		fields[place] = wanted[i]
		fields[place].Name = names[place]
	}
	return fields, err
}

func (r Reading) split(d descriptor, shape *schema.Shape) task.Split {
	read := func(step *task.Step) (err error) {
		rows := NewRows(step, shape)
		if rows.Fields, err = match(shape, d.Columns); err != nil {
			return err
		}
		step.Task.Locate = func() string {
			return strings.TrimSuffix(fmt.Sprint("row ", rows.position+1, " where ", d.Range.Condition), " where ")
		}
		step.Task.Line = func() (string, int64) { return step.Task.Input.Name, rows.position + 1 }
		return r.Driver.Read(Query{d.Text, r.Query.Args}, d.Range, d.Columns, rows)
	}
	input := task.Input{Name: cmp.Or(r.Table.String(), "query")}
	return task.Split{Size: assumedSize, Need: pool.Need{Files: 1}, Input: input, Descriptor: d, Read: read}
}

// Rows takes those of one range.
type Rows struct {
	Step *task.Step
	// Fields has one for each column, with no type if the column is not wanted.
	Fields []schema.Field
	Values *json.Decoder

	shape    *schema.Shape
	row      schema.Ref
	position int64
}

// NewRows returns the receiver of a task's rows. The caller sets its Fields.
func NewRows(step *task.Step, shape *schema.Shape) *Rows {
	return &Rows{Step: step, Values: json.NewDecoder(new(text.Style), &step.Task.Arena), shape: shape, row: schema.New(shape.Go)}
}

// Begin starts a row of about this size, and returns its base.
func (r *Rows) Begin(size int) (schema.Ref, error) {
	r.Step.BytesIn += int64(size)
	return r.shape.Renew(r.row, &r.Step.Task.Arena, size), r.Step.Task.Env.Pool.CheckRecord(int64(size))
}

// End sends the row on.
func (r *Rows) End() error {
	err := r.Step.Send(schema.RefOf(&r.position), r.row)
	r.position++
	return err
}
