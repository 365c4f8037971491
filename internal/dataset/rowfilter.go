package dataset

import (
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// filtered returns the split of those rows that pass the filter.
func (t *Target) filtered(split task.Split) task.Split {
	conditions, read := lo.Filter(t.Filter, func(c *Condition, _ int) bool { return c.InRow }), split.Read
	if len(conditions) == 0 {
		return split
	}
	split.Read = func(step *task.Step) error {
		rows := &rowFilter{step: step, next: step.Next, shape: t.Shape, conditions: conditions}
		step.Next = rows
		defer func() { step.Next = rows.next }()
		return read(step)
	}
	return split
}

type rowFilter struct {
	step       *task.Step
	next       task.Consumer
	shape      *schema.Shape
	conditions []*Condition
	kept       batch.Buffer[int32]
	out        batch.Batch
}

func (f *rowFilter) Accept(position, row schema.Ref) error {
	for _, c := range f.conditions {
		if !c.Holds(f.shape.Base(row).Add(c.Offset)) {
			f.step.RecordsOut--
			return nil
		}
	}
	return f.next.Accept(position, row)
}

func (f *rowFilter) AcceptBatch(b *batch.Batch) error {
	if f.shape.Schema != nil {
		return f.step.Task.Deliver(task.ConsumerFunc(f.Accept), b)
	}
	f.out = *b
	for _, c := range f.conditions {
		f.out.Rows = c.Keep(f.kept.Fit(len(b.Rows)), b.Values.Field(c.Offset), f.out.Rows)
	}
	f.step.RecordsOut -= int64(len(b.Rows) - len(f.out.Rows))
	if len(f.out.Rows) == 0 {
		return nil
	}
	return f.step.Task.Deliver(f.next, &f.out)
}

// Keep returns the rows of a column that pass, in dst, which may be rows itself.
func (c *Condition) Keep(dst []int32, column batch.Vector, rows []int32) []int32 {
	t := c.Type
	switch {
	case len(c.values) != 1:
	case t.Kind == schema.Int && t.Size == 8:
		return keepIntegers(dst, column, rows, *schema.At[int64](c.values[0]), c.passes)
	case t.Kind == schema.Int && t.Size == 4:
		return keepIntegers(dst, column, rows, *schema.At[int32](c.values[0]), c.passes)
	}
	n := 0
	for _, row := range rows {
		dst[n] = row
		n += batch.Count(c.Holds(column.At(row)))
	}
	return dst[:n]
}

func keepIntegers[T int32 | int64](dst []int32, column batch.Vector, rows []int32, constant T, passes [3]bool) []int32 {
	n := 0
	for _, row := range rows {
		value := *batch.At[T](column, row)
		dst[n] = row
		n += batch.Count(passes[batch.Count(value >= constant)+batch.Count(value > constant)])
	}
	return dst[:n]
}
