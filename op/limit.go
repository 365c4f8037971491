package op

import (
	"github.com/dustin/go-humanize/english"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

// Limit keeps the first n rows in input order, without their keys. The reading stops once it has them, unless
// another branch or output needs the rest. Right after a [Sort], only rows that could be among the first are sorted.
func Limit[K, V any](b pipeline.Builder[K, V], n int) pipeline.Builder[stage.None, V] {
	node := newNode(plan.Reducer, plan.Limit, "limit").From(edgeOf(b), "Limit")
	node.Limit, node.Detail = n, firstRows(n)
	node.Feeds = []plan.Feed{{Key: none(), New: firstOfTask(n)}}
	node.New = operator.FirstRows[stage.None, stage.None, V](n, nil)
	fault(node, checkCount(n))
	return declare[stage.None, V](node)
}

func firstRows(n int) string { return "the first " + english.Plural(n, "row", "") }

func firstOfTask(n int) operator.Factory {
	return func(step *task.Step, _ bool) operator.Operator {
		var first batch.Batch
		left := n
		return operator.Operator{Map: operator.Batches(step, func(b *batch.Batch) error {
			first = *b
			first.Rows = b.Rows[:min(left, len(b.Rows))]
			left -= len(first.Rows)
			if err := step.SendBatch(&first); err != nil || left > 0 {
				return err
			}
			return step.Task.StopReading()
		})}
	}
}
