package table

import (
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/internal/warehouse"
	"github.com/mr2/mr2/sortorder"
)

// clusterKey encodes the clustering columns of rows, whose fields have the table's names.
func clusterKey(rows *schema.Shape, c *warehouse.Clustering) (*codec.Key, error) {
	leaves := make([]schema.Field, len(c.By))
	for i, name := range c.By {
		var found bool
		if leaves[i], found = lo.Find(rows.Leaves, func(f schema.Field) bool { return f.Name == name }); !found {
			return nil, fmt.Errorf("the rows lack the clustering column %q", name)
		}
	}
	return codec.NewKey(rows.Select(leaves), nil)
}

// clustering returns nil for a table that has none.
func (w *writer) clustering() *task.Clustering {
	c := w.table.Clustering
	if c == nil {
		return nil
	}
	order := orderOf(c)
	for _, name := range c.By {
		if !slices.ContainsFunc(order, func(column sortorder.Column) bool { return column.Name() == name }) {
			order = append(order, sortorder.Asc(name))
		}
	}
	row := lo.Must(warehouse.SchemaOf(asText(w.given, len(w.table.Columns))))
	// The hash follows the order of the key's columns, which so is the same in tables that are sorted differently.
	places := lo.Map(lo.Union(c.By, lo.Map(order, func(c sortorder.Column, _ int) string { return c.Name() })),
		func(name string, _ int) int { return row.Index(name) })
	key := lo.Must(warehouse.SchemaOf(lo.Map(places, func(i, _ int) warehouse.Column { return w.given[i] })))
	return &task.Clustering{
		Key:     key,
		Row:     row,
		By:      c.By,
		Order:   order,
		Ranged:  c.Ranged,
		Buckets: c.Buckets,
		Bind: func(pairs task.Pairs) (func(*task.Step) task.Consumer, error) {
			conversion, err := newConversion(pairs, w.table, w.given)
			return func(step *task.Step) task.Consumer {
				picked := schema.NewRow(key)
				return conversion.NewConsumer(&step.Task.Arena, func(row *schema.Row) error {
					step.RecordsIn++
					for i, place := range places {
						*picked.Cell(i) = *row.Cell(place)
					}
					return task.Send(step, &picked, row)
				})
			}, err
		},
	}
}
