package op

import (
	"reflect"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/aggregate"
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/sortorder"
)

// TopN keeps the first n rows of each key, in the order of by, and equal ones in input order.
// That is greatest first, unless order says otherwise as it does for [Sort].
func TopN[K, V, W any](b pipeline.Builder[K, V], n int, by func(row V) W, order ...sortorder.Column) pipeline.Builder[K, V] {
	if len(order) == 0 {
		order = []sortorder.Column{sortorder.Desc(wholeKey)}
	}
	node := newNode(plan.Reducer, plan.Group, "top", by).From(edgeOf(b), "TopN")
	node.Feeds, node.Detail = []plan.Feed{orderFeed[K](by)}, firstRows(n)+lo.Ternary(hasColumns[K](), " of each key", "")
	keepTop[K, V, W](node, n, sortWithinKeys[K, W](node, order))
	fault(node, checkCount(n))
	return declare[K, V](node)
}

// keepTop makes a node that sorts within keys emit only the first n rows of each, and shuffle only those that could be.
func keepTop[K, V, W any](node *plan.Node, n int, rank *codec.Key) {
	group, _ := orderCodec[K](nil) // The plan meets the same faults.
	var whole ordered[K, W]
	rankOffset := reflect.TypeOf(whole).Field(1).Offset
	feed := node.Feeds[0]
	feed.New = operator.Then(feed.New, operator.Rearrange(func(*task.Step) func(*batch.Batch) {
		top := aggregate.NewTopN(n, group, rank)
		return func(b *batch.Batch) { b.Rows = top.Admit(b.Keys, b.Keys.Field(rankOffset), b.Rows) }
	}))
	node.Feeds, node.Limit = []plan.Feed{feed}, n
	node.New = operator.FirstRows[ordered[K, W], K, V](n, groupKey[K, W])
}
