package op

import (
	"fmt"
	"iter"
	"slices"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/pipeline"
)

// Input is one input of a [CoGroup], with rows of V under keys of K.
type Input[K, V any] struct{ *input }

// input is the same for all copies of an Input.
type input struct {
	rows plan.Edge
	feed plan.Feed
	key  any
}

func (in *input) declared() *input { return in }

// Keyed is any [Input] with keys of K. Other types cannot implement it.
type Keyed[K any] interface {
	declared() *input
	hasKey(K)
}

func (Input[K, V]) hasKey(K) {}

// NewInput returns an input whose rows have the given key.
func NewInput[OldK, K, V any](b pipeline.Builder[OldK, V], key func(row V) K) Input[K, V] {
	return Input[K, V]{&input{edgeOf(b), keyFeed[OldK](key), key}}
}

// Group is all inputs' rows for one key. It is only for the call that receives it.
type Group[K any] struct {
	Key    K
	values *operator.CoGroup
	inputs []*input
	// slots has a *V for each input, to decode into.
	slots []any
}

func (in Input[K, V]) placeIn(g *Group[K]) int {
	i := slices.Index(g.inputs, in.input)
	if i < 0 {
		panic("op: the input is not one of this CoGroup's")
	}
	return i
}

// In yields the input's rows in a group, in input order. Those of the last input stream, once. The
// others are held, on disk if need be, and can be ranged over again.
func (in Input[K, V]) In(g *Group[K]) iter.Seq[V] {
	return func(yield func(V) bool) { in.each(g, yield) }
}

func (in Input[K, V]) each(g *Group[K], yield func(V) bool) {
	i := in.placeIn(g)
	if g.slots[i] == nil {
		g.slots[i] = new(V)
	}
	slot := g.slots[i].(*V)
	operator.EachValue(g.values, i, slot, yield)
}

// IsIn reports whether the input has rows in a group.
func (in Input[K, V]) IsIn(g *Group[K]) bool { return g.values.Has(in.placeIn(g)) }

// maxInputs keeps a task's memory for the held ones sane.
const maxInputs = 8

// CoGroup calls fn for each key that any of two to eight inputs has, with the rows of all: → many (K, Out).
// Put the input with the most rows for a key last.
func CoGroup[K, Out any](fn func(g *Group[K], emit func(Out)), inputs ...Keyed[K]) pipeline.Builder[K, Out] {
	declared := lo.Compact(lo.Map(lo.Compact(inputs), func(in Keyed[K], _ int) *input { return in.declared() }))
	node := newNode(plan.Reducer, plan.CoGroup, "cogroup", append([]any{fn}, lo.Map(declared, func(in *input, _ int) any {
		return in.key
	})...)...)
	if len(declared) < max(2, len(inputs)) || len(inputs) > maxInputs {
		node.Kind, node.Op = plan.Source, ""
		fault(node, fmt.Errorf("it has %d inputs, and needs 2 to %d, each made by NewInput", len(declared), maxInputs))
		return declare[K, Out](node)
	}
	for _, in := range declared {
		node.From(in.rows, "CoGroup")
		node.Feeds = append(node.Feeds, in.feed)
	}
	node.Need.Shares = len(inputs) - 1
	node.New = func(step *task.Step, _ bool) operator.Operator {
		e := &emitter[K, Out]{context: operator.NewContext[K, Out](step)}
		g, emit := &Group[K]{inputs: declared, slots: make([]any, len(declared))}, e.emit
		return operator.Operator{Reduce: func(groups *shuffle.Groups) error {
			return operator.CoGroups(step, groups, func(key K, values *operator.CoGroup) {
				e.key, g.Key, g.values = key, key, values
				fn(g, emit)
			})
		}}
	}
	return declare[K, Out](node)
}
