package op

import (
	"fmt"
	"iter"
	"slices"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

// Input is one input of a [CoGroup], with rows of V under keys of K.
type Input[K, V any] struct{ rows *pipeline.Builder[K, V] }

// Keyed is any [Input] with keys of K. Other types cannot implement it.
type Keyed[K any] interface {
	// identity is the same for copies of one Input, and node is the stage that emits its rows.
	identity() any
	node() *plan.Node
}

// NewInput returns an input whose rows have the given key.
func NewInput[OldK, K, V any](b pipeline.Builder[OldK, V], key func(row V) K) Input[K, V] {
	return Input[K, V]{new(KeyBy(b, key))}
}

func (in Input[K, V]) identity() any { return in.rows }

func (in Input[K, V]) node() *plan.Node {
	return plan.NodeOf(pipeline.Union(lo.FromPtr(in.rows))).Inputs[0] // For a zero value that is a node with its fault.
}

// Group is all inputs' rows for one key. It is only for the call that receives it.
type Group[K any] struct {
	Key    K
	values *operator.CoGroup
	inputs []any
	// slots has a *V for each input, to decode into.
	slots []any
}

func (in Input[K, V]) placeIn(g *Group[K]) int {
	i := slices.Index(g.inputs, in.identity())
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
	g.values.Each(i, schema.RefOf(slot), func() bool { return yield(*slot) })
}

// IsIn reports whether the input has rows in a group.
func (in Input[K, V]) IsIn(g *Group[K]) bool { return g.values.Has(in.placeIn(g)) }

// maxInputs keeps a task's memory for the held ones sane.
const maxInputs = 8

// CoGroup calls fn for each key that any of two to eight inputs has, with the rows of all: → many (K, Out).
// Put the input with the most rows for a key last.
func CoGroup[K, Out any](fn func(g *Group[K], emit func(Out)), inputs ...Keyed[K]) pipeline.Builder[K, Out] {
	out := named(pipeline.Builder[K, Out]{}.AddReducer(stage.NewIdentityReducer), "cogroup", fn)
	if len(inputs) < 2 || len(inputs) > maxInputs || slices.Contains(inputs, nil) {
		return fault(out, fmt.Errorf("it has %d inputs, and needs 2 to %d", len(lo.Compact(inputs)), maxInputs))
	}
	node, identities := plan.NodeOf(out), lo.Map(inputs, func(in Keyed[K], _ int) any { return in.identity() })
	node.Inputs, node.Need.Shares = lo.Map(inputs, func(in Keyed[K], _ int) *plan.Node { return in.node() }), len(inputs)-1
	node.New = func(step *task.Step, _ bool) operator.Operator {
		e := &emitter[K, Out]{context: (*stage.Context[K, Out])(operator.NewContext[K, Out](step))}
		g, emit := &Group[K]{inputs: identities, slots: make([]any, len(identities))}, e.emit
		return operator.Operator{Reduce: func(groups *shuffle.Groups) error {
			return operator.CoGroups(step, groups, func(key K, values *operator.CoGroup) {
				e.key, g.Key, g.values = key, key, values
				fn(g, emit)
			})
		}}
	}
	return inKeyOrder(out)
}

// Upsert applies a feed of changes to rows. apply returns the row that a change stands for, and false if
// it deletes that row's key. Each key's change with the greatest version wins, and of equal ones the last.
// It replaces all rows with that key, and the others stay. The result has no keys.
func Upsert[RowK, ChangeK, V, C, K, W any](
	rows pipeline.Builder[RowK, V], changes pipeline.Builder[ChangeK, C], key func(row V) K, version func(change C) W, apply func(change C) (row V, exists bool),
) pipeline.Builder[stage.None, V] {
	type change = versioned[W, lo.Tuple2[V, bool]]
	compare, err := orderOf[W]()
	changed := Input[K, change]{new(named(mapper(changes, "", nil, func(c *stage.Context[K, change], _ ChangeK, given C) error {
		row, exists := apply(given)
		return c.Emit(key(row), change{version(given), lo.T2(row, exists)})
	}), "change", apply, version))}
	base := NewInput(rows, key)
	return Values(fault(named(CoGroup(func(g *Group[K], emit func(V)) {
		if !changed.IsIn(g) {
			base.each(g, func(row V) bool {
				emit(row)
				return true
			})
			return
		}
		var latest change
		isFirst := true
		changed.each(g, func(next change) bool {
			if isFirst || compare(new(next.Version), new(latest.Version)) >= 0 {
				latest, isFirst = next, false
			}
			return true
		})
		if row, exists := latest.Row.Unpack(); exists {
			emit(row)
		}
	}, changed, base), "upsert"), err))
}
