package op

import (
	"reflect"
	"slices"

	"github.com/mr2/mr2/internal/aggregate"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/pipeline"
)

// withWholeFields computes the states, the sketches and each sorted field in a branch of its own,
// and then puts each key's parts together.
func withWholeFields[K, V, A any](input plan.Edge, start func(V) A, totals *aggregate.Totals) *plan.Node {
	rows, whole := plan.Edge{Node: input.Node}, aggregate.Whole[V, A]{Start: start, Fields: totals.Whole}
	withStates := totalsNode[K](rows, start, totals)
	withStates.Name, withStates.New = "totals", operator.Then(withStates.New, operator.Map[K](func(a A) aggregate.Part[A] {
		return aggregate.Part[A]{Value: a}
	}))
	branches := []pipeline.Builder[K, aggregate.Part[A]]{declare[K, aggregate.Part[A]](withStates)}
	for field := range totals.Whole {
		if totals.Whole[field].IsSorted() {
			branches = append(branches, bySorting[K](rows, whole, field))
		}
	}
	if slices.ContainsFunc(totals.Whole, func(f aggregate.Field) bool { return f.NewSketch != nil }) {
		branches = append(branches, bySketching[K](rows, whole))
	}
	input.Node = edgeOf(pipeline.Union(branches...)).Node
	// In the union's order the part with the states comes first.
	node := foldNode[K]("Aggregate", input, &shuffle.Fold{Seldom: true, Merge: aggregate.MergeParts[A](totals.Whole)})
	node.New = operator.Totals[K](operator.CopyTotal[A], false) // A part starts with its value.
	return node
}

// bySorting computes a field that needs its distinct inputs.
func bySorting[K, V, A any](rows plan.Edge, whole aggregate.Whole[V, A], field int) pipeline.Builder[K, aggregate.Part[A]] {
	f, count := operator.NewSortedField[K](whole, field), reflect.TypeFor[int64]()
	node := newNode(plan.Reducer, plan.CoGroup, "sorted "+f.Name).From(rows, "Aggregate")
	node.Feeds = []plan.Feed{{Key: f.Pair, Value: count, New: f.Feed()}}
	node.Shuffle = plan.Settings{Fold: &shuffle.Fold{Merge: codec.IntegerSum(count), IsSum: true}}
	byPair := f.CountsDistinct && !hasColumns[K]() // One group would leave all to one task.
	if !byPair {
		node.Shuffle.Group = keyColumn[K]()
	}
	if !f.CountsDistinct {
		node.Need.Shares = 1
	}
	node.New = f.Reducer(byPair)
	return declare[K, aggregate.Part[A]](node)
}
