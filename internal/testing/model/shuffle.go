package model

import (
	"reflect"
	"slices"

	"github.com/samber/lo"
	"pgregory.net/rapid"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/partitioner"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/sortorder"
)

// ordering is one shuffle's settings.
type ordering struct {
	named []sortorder.Column
	// order is named and then the other columns.
	order []sortorder.Column
	group []string
	// groupsLead is set if the grouping columns are the first in order.
	groupsLead bool
}

func columnNames(columns []sortorder.Column) []string {
	return lo.Map(columns, func(c sortorder.Column, _ int) string { return c.Name() })
}

func drawOrdering(t *rapid.T, schema record.Schema) (o ordering) {
	all := lo.Map(schema.Columns(), func(c record.Column, _ int) string { return c.Name })
	sorted := rapid.Permutation(all).Draw(t, "sort")[:rapid.IntRange(0, len(all)).Draw(t, "named")]
	for _, name := range sorted {
		o.named = append(o.named, lo.Ternary(rapid.Bool().Draw(t, "descending"), sortorder.Desc, sortorder.Asc)(name))
	}
	o.order = slices.Concat(o.named, lo.Map(lo.Without(all, sorted...), func(name string, _ int) sortorder.Column {
		return sortorder.Asc(name)
	}))
	o.group = columnNames(o.order)
	if len(sorted) > 0 && rapid.Bool().Draw(t, "grouped") {
		o.group = lo.Filter(sorted, func(string, int) bool { return rapid.IntRange(0, 3).Draw(t, "in group") < 3 })
	}
	o.groupsLead = slices.Equal(o.group, columnNames(o.order)[:len(o.group)])
	return o
}

func compareBy(order []sortorder.Column, a, b record.Record) int {
	for _, c := range order {
		if sign := compare(a.Field(c.Name()), b.Field(c.Name())); sign != 0 {
			return lo.Ternary(c.Descending(), -sign, sign)
		}
	}
	return 0
}

// partitioning is a partitioner beside its model.
type partitioning struct {
	partitioner partitioner.Partitioner
	tasks       int
	of          func(key record.Record) int
}

func drawPartitioning[V any](t *rapid.T, columns record.Schema, o ordering, keys []record.Record) partitioning {
	n := rapid.SampledFrom([]int{1, 2, 3, 7}).Draw(t, "reducers")
	kind := rapid.SampledFrom([]string{"hash", "total", "ranges", "func"}).Draw(t, "partitioner")
	switch {
	case kind == "total" && o.groupsLead: // The tasks' outputs, end to end, are those of one task.
		return partitioning{partitioner.TotalOrder(), n, func(record.Record) int { return 0 }}
	case kind == "ranges" && o.groupsLead && len(o.group) > 0:
		byGroup := func(a, b record.Record) int { return compareBy(o.order[:len(o.group)], a, b) }
		starts := slices.SortedFunc(slices.Values(keys[:min(len(keys), n-1)]), byGroup)
		starts = slices.CompactFunc(starts, func(a, b record.Record) bool { return byGroup(a, b) == 0 })
		return partitioning{partitioner.Ranges(starts...), len(starts) + 1, func(key record.Record) int {
			return lo.CountBy(starts, func(start record.Record) bool { return byGroup(start, key) <= 0 })
		}}
	case kind == "func":
		of := func(key record.Record) int { return lo.Ternary(key.At(0).IsNull(), 0, n-1) }
		return partitioning{partitioner.Func(func(key record.Record, _ V, _ int) int { return of(key) }), n, of}
	}
	hashed := schemaOf(lo.Filter(columns.Columns(), func(c record.Column, _ int) bool { return slices.Contains(o.group, c.Name) }))
	encoding := lo.Must(codec.NewKey(lo.Must(schema.NewShape(reflect.TypeFor[record.Record](), opaque.Open(hashed), "")), nil))
	return partitioning{partitioner.Hash(), n, func(key record.Record) int {
		return shuffle.HashPartition(encoding.Append(nil, schema.RefOf(new(pick(key, hashed)))), n)
	}}
}

// groups is the model of a shuffle: partition, sort stably, merge equal keys and cut into runs.
func groups[V any](
	pairs []pipeline.Pair[record.Record, V], o ordering, p partitioning, merge func(a, b V) V,
) (all [][]pipeline.Pair[record.Record, V]) {
	type pair = pipeline.Pair[record.Record, V]
	tasks := lo.GroupBy(pairs, func(in pair) int { return p.of(in.Key) })
	for task := range p.tasks {
		slices.SortStableFunc(tasks[task], func(a, b pair) int { return compareBy(o.order, a.Key, b.Key) })
		for i, next := range tasks[task] {
			if i == 0 || !equalIn(o.group, tasks[task][i-1].Key, next.Key) {
				all = append(all, nil)
			}
			group := &all[len(all)-1]
			if last := len(*group) - 1; merge != nil && last >= 0 && compareBy(o.order, (*group)[last].Key, next.Key) == 0 {
				(*group)[last].Value = merge((*group)[last].Value, next.Value)
			} else {
				*group = append(*group, next)
			}
		}
	}
	return all
}
