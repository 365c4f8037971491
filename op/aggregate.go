package op

import (
	"errors"
	"reflect"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/aggregate"
	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/pipeline"
)

// Aggregate sums up each key's rows in one struct: (K, many V) → (K, A). start makes that struct of one row,
// and accumulators say how each of its fields combines over all of them. Every field needs one.
// If A is no struct, its one field is "value".
//
// After [Values] there is one result even for no rows. Its counts are 0, and its other fields NULL or zero.
func Aggregate[K, V, A any](b pipeline.Builder[K, V], start func(row V) A, accumulators ...Accumulator) pipeline.Builder[K, A] {
	totals, err := bind[V, A](accumulators)
	var node *plan.Node
	if len(totals.Whole) == 0 || err != nil {
		node = totalsNode[K](edgeOf(b), start, totals)
	} else {
		node = withWholeFields[K](edgeOf(b), start, totals)
	}
	node.Name, node.Detail = "aggregate", describe(accumulators)
	fault(node, err)
	return dependingOn(declare[K, A](node), opened(accumulators))
}

func bind[V, A any](accumulators []Accumulator) (*aggregate.Totals, error) {
	shape, err := schema.NewShape(reflect.TypeFor[A](), nil, "value")
	if err != nil {
		return new(aggregate.Totals), err
	}
	totals, err := aggregate.Bind(reflect.TypeFor[V](), shape, opened(accumulators))
	return totals, errors.Join(err, aggregate.CheckLeaves(shape, totals.Leaves, false))
}

func opened(accumulators []Accumulator) []*aggregate.Accumulator {
	return lo.Map(accumulators, func(a Accumulator, _ int) *aggregate.Accumulator { return opaque.Open(a) })
}

func describe(accumulators []Accumulator) string {
	return strings.Join(lo.Map(accumulators, func(given Accumulator, _ int) string {
		a := lo.FromPtr(opaque.Open(given))
		return a.Name + "(" + strings.Join(a.Fields, ", ") + ")"
	}), ", ")
}

// totalsNode computes the fields that have a state.
func totalsNode[K, V, A any](input plan.Edge, start func(V) A, totals *aggregate.Totals) *plan.Node {
	node := foldNode[K]("Aggregate", input, &shuffle.Fold{Total: totals.Type, Add: totals.Add, Merge: totals.Merge}, start)
	node.Feeds = []plan.Feed{valueFeed[K](start)}
	node.New = operator.Totals[K](aggregate.Finishing[A](totals), !hasColumns[K]())
	return node
}
