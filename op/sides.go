package op

import (
	"errors"
	"math"
	"reflect"

	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/lookup"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

// Lookup maps and filters rows with a small side at hand, as a map that fn must not change: (K, V) → (K, Out)
// where fn reports true. The side is another branch of the same job, and runs first. It counts against the
// memory budget, of which it can take about a quarter. Two of its rows with one key fail the job.
// A type of key that a Go map would compare otherwise than a join, such as a pointer or a time, is a fault.
//
// The rows need no shuffle, unless the side is computed from them. Then they wait in one until it is ready.
func Lookup[K, V any, SideK comparable, SideV, Out any](
	b pipeline.Builder[K, V], side pipeline.Builder[SideK, SideV], fn func(row V, side map[SideK]SideV) (Out, bool),
) pipeline.Builder[K, Out] {
	return withSide(newNode(plan.Mapper, plan.Lookup, "lookup", fn), b, side, fn)
}

// WithValue maps rows with the one row of a small side at hand, such as a total: (K, V) → (K, Out). It is
// otherwise as [Lookup] is. A side with no row fails the job if there is a row to map.
func WithValue[K, V, T, Out any](
	b pipeline.Builder[K, V], side pipeline.Builder[stage.None, T], fn func(row V, value T) Out,
) pipeline.Builder[K, Out] {
	return withSide(newNode(plan.Mapper, plan.Lookup, "with value", fn), b, side, func(row V, side map[stage.None]T) (Out, bool) {
		value, ok := side[stage.None{}]
		if !ok {
			panic(task.Plain{Err: errors.New("the small side has no row")})
		}
		return fn(row, value), true
	})
}

func withSide[K, V any, SideK comparable, SideV, Out any](
	node *plan.Node, b pipeline.Builder[K, V], side pipeline.Builder[SideK, SideV], fn func(V, map[SideK]SideV) (Out, bool),
) pipeline.Builder[K, Out] {
	node.From(edgeOf(b), "a lookup").From(edgeOf(side), "a lookup")
	node.Side = lookup.SideOf[SideK, SideV]()
	node.New = operator.FilterMap[K](func(step *task.Step) func(V) (Out, bool) {
		rows := step.Shared.(map[SideK]SideV)
		return func(row V) (Out, bool) { return fn(row, rows) }
	})
	node.Forms.SetAside = func(input *plan.Node) *plan.Node { return setAside[K, V](input, node.Site) }
	return declare[K, Out](node)
}

// origin orders the tasks that bring rows as their input does.
type origin struct{ Port, Task int }

// setAside passes pairs through a shuffle that keeps their order.
func setAside[K, V any](input *plan.Node, site plan.Site) *plan.Node {
	type pair = pipeline.Pair[K, V]
	byOrigin := func(step *task.Step, borrowed bool) operator.Operator {
		pack := func(key K, row V) (origin, pair) { return origin{step.Port, step.Index}, pair{Key: key, Value: row} }
		return operator.MapPairs(pack)(step, borrowed)
	}
	unpack := operator.MapPairs(func(_ stage.None, p pair) (K, V) { return p.Key, p.Value })
	return &plan.Node{
		Kind: plan.Reducer, Op: plan.SetAside, Name: "set aside", Site: site, Inputs: []*plan.Node{input},
		Key: reflect.TypeFor[K](), Value: reflect.TypeFor[V](), Shuffle: plan.Settings{Partitioner: new(plan.Sampled())},
		Feeds: []plan.Feed{{Key: reflect.TypeFor[origin](), Value: reflect.TypeFor[pair](), New: byOrigin}},
		New:   operator.Then(operator.FirstRows[origin, stage.None, pair](math.MaxInt, nil), unpack),
	}
}
