package convert

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// Rows makes a table's records of a sink's pairs.
type Rows struct {
	To         *schema.Columns
	key, value *schema.Shape
	// from has the pair's column for each of the record's.
	from   []dataset.Column
	stores []Func
}

// NewRows takes any scalar's text for the columns from asText on.
func NewRows(key, value *schema.Shape, from []dataset.Column, to *schema.Columns, asText int) (*Rows, error) {
	r := &Rows{To: to, key: key, value: value, from: from}
	for i, column := range from {
		store, err := Value(column.Type, to.Cells[i])
		if i >= asText && column.Type.IsScalar() {
			store, err = textOf(column.Type), nil
		}
		r.stores = append(r.stores, store)
		if err != nil {
			return nil, text.InColumn(to.Names[i], err)
		}
	}
	return r, nil
}

func textOf(from *schema.Type) Func {
	return func(dst, src schema.Ref, _ *schema.Arena) error {
		*schema.At[schema.Cell](dst) = (schema.Cell{})
		if from.IsNull(src) {
			return nil
		}
		formatted, err := new(text.Style).Append(nil, from, src)
		dst.SetText(schema.View(formatted))
		return err
	}
}

// Layout returns one with the shapes of the records, and their columns.
func (r *Rows) Layout() (dataset.Layout, []dataset.Column) {
	layout := dataset.Layout{
		Key:   lo.Must(schema.NewShape(reflect.TypeFor[struct{}](), nil, "")),
		Value: lo.Must(schema.NewShape(reflect.TypeFor[schema.Row](), r.To, "")),
	}
	return layout, dataset.Columns(layout.Key, layout.Value, (*schema.Shape).Flat)
}

// NewConsumer passes each pair's record to next, which may not keep it.
func (r *Rows) NewConsumer(arena *schema.Arena, next func(row *schema.Row) error) task.ConsumerFunc {
	row := schema.NewRow(r.To)
	var bases dataset.Bases
	return func(key, value schema.Ref) error {
		bases[0], bases[1] = r.key.Base(key), r.value.Base(value)
		for i, store := range r.stores {
			if err := store(schema.RefOf(row.Cell(i)), r.from[i].In(&bases), arena); err != nil {
				return text.InColumn(r.To.Names[i], err)
			}
		}
		return next(&row)
	}
}

// Destination is one of records that takes pairs.
type Destination struct {
	*dataset.Destination
	Rows *Rows
}

// NewWriter implements task.Destination.
func (d Destination) NewWriter(step *task.Step) (task.Writer, error) {
	rows, err := d.Destination.NewWriter(step)
	return writer{
		rows,
		d.Rows.NewConsumer(&step.Task.Arena, func(row *schema.Row) error { return rows.Accept(schema.RefOf(row), schema.RefOf(row)) }),
	}, err
}

type writer struct {
	task.Writer
	accept task.ConsumerFunc
}

func (w writer) Accept(key, value schema.Ref) error { return w.accept(key, value) }

// Match returns where each column of a pair is among a table's names. A key or a value that is one
// scalar has no name of its own, and takes the next of those that are left if the pair has as many as the table.
func Match(columns []dataset.Column, names []string) ([]int, error) {
	named := lo.Reject(columns, func(c dataset.Column, _ int) bool { return c.Shape.IsScalar })
	if len(columns) == 0 {
		return nil, fmt.Errorf("there are no columns to write to %q", names)
	} else if len(named) == len(columns) || len(columns) != len(names) {
		return Places(dataset.FieldsOf(columns), names)
	}
	places, err := Places(dataset.FieldsOf(named), names)
	left := lo.Without(lo.Range(len(names)), places...)
	for i := 0; i < len(columns) && err == nil; i++ {
		if columns[i].Shape.IsScalar {
			places, left = slices.Insert(places, i, left[0]), left[1:]
		}
	}
	return places, err
}

// Whole gives dataset.Columns a nested value as one.
func Whole(s *schema.Shape) []schema.Field { return s.Fields }
