package op

import (
	"slices"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/join"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/pipeline"
)

// Joined is a left row with a right one.
type Joined[L, R any] struct {
	Left  L
	Right R
}

// Join emits each pair of a left and a right row whose keys are equal, under that key. A key that has a NULL matches
// nothing, unless the join is given [pipeline.NullsMatch].
//
// Either side may be the smaller, and either may be more than memory holds. The job measures them: a small
// side becomes a table that all tasks share, and the other is not shuffled.
func Join[LK, RK, K, L, R any](
	left pipeline.Builder[LK, L], right pipeline.Builder[RK, R], leftKey func(L) K, rightKey func(R) K, options ...pipeline.JoinOption,
) pipeline.Builder[K, Joined[L, R]] {
	node := joinNode(join.Inner, left, right, leftKey, rightKey, options)
	node.New = operator.Pairs[K](func() func([]Joined[L, R], *join.Matches, int) {
		return func(out []Joined[L, R], m *join.Matches, first int) {
			lefts, rights := m.Sides[join.LeftSide].From(first), m.Sides[join.RightSide].From(first)
			for i := range out {
				out[i].Left, out[i].Right = *batch.At[L](lefts.Vector, lefts.Rows[i]), *batch.At[R](rights.Vector, rights.Rows[i])
			}
		}
	})
	return declare[K, Joined[L, R]](node)
}

// LeftJoin is [Join] that also emits each left row that has no partner, with a nil one.
func LeftJoin[LK, RK, K, L, R any](
	left pipeline.Builder[LK, L], right pipeline.Builder[RK, R], leftKey func(L) K, rightKey func(R) K, options ...pipeline.JoinOption,
) pipeline.Builder[K, Joined[L, *R]] {
	node := joinNode(join.Left, left, right, leftKey, rightKey, options)
	node.New = operator.Pairs[K](func() func([]Joined[L, *R], *join.Matches, int) {
		var boxes operator.Boxes[R]
		return func(out []Joined[L, *R], m *join.Matches, first int) {
			lefts, rights := m.Sides[join.LeftSide].From(first), m.Sides[join.RightSide].From(first)
			for i := range out {
				out[i].Left, out[i].Right = *batch.At[L](lefts.Vector, lefts.Rows[i]), boxes.Of(rights.Vector, rights.Rows[i])
			}
		}
	})
	return declare[K, Joined[L, *R]](node)
}

// FullJoin is [Join] that also emits each row of either side that has no partner, with a nil one.
func FullJoin[LK, RK, K, L, R any](
	left pipeline.Builder[LK, L], right pipeline.Builder[RK, R], leftKey func(L) K, rightKey func(R) K, options ...pipeline.JoinOption,
) pipeline.Builder[K, Joined[*L, *R]] {
	node := joinNode(join.Full, left, right, leftKey, rightKey, options)
	node.New = operator.Pairs[K](func() func([]Joined[*L, *R], *join.Matches, int) {
		var leftBoxes operator.Boxes[L]
		var rightBoxes operator.Boxes[R]
		return func(out []Joined[*L, *R], m *join.Matches, first int) {
			lefts, rights := m.Sides[join.LeftSide].From(first), m.Sides[join.RightSide].From(first)
			for i := range out {
				out[i].Left, out[i].Right = leftBoxes.Of(lefts.Vector, lefts.Rows[i]), rightBoxes.Of(rights.Vector, rights.Rows[i])
			}
		}
	})
	return declare[K, Joined[*L, *R]](node)
}

// SemiJoin emits each left row that has a partner, once, under its key. Of the right rows only the keys are kept.
func SemiJoin[LK, RK, K, L, R any](
	left pipeline.Builder[LK, L], right pipeline.Builder[RK, R], leftKey func(L) K, rightKey func(R) K, options ...pipeline.JoinOption,
) pipeline.Builder[K, L] {
	return leftRows[K, L](joinNode(join.Semi, left, right, leftKey, rightKey, options))
}

// AntiJoin is [SemiJoin] for the left rows that have no partner.
func AntiJoin[LK, RK, K, L, R any](
	left pipeline.Builder[LK, L], right pipeline.Builder[RK, R], leftKey func(L) K, rightKey func(R) K, options ...pipeline.JoinOption,
) pipeline.Builder[K, L] {
	return leftRows[K, L](joinNode(join.Anti, left, right, leftKey, rightKey, options))
}

func leftRows[K, L any](node *plan.Node) pipeline.Builder[K, L] {
	node.Feeds[join.RightSide].Value, node.New = none(), operator.LeftRows
	return declare[K, L](node)
}

func joinNode[LK, RK, K, L, R any](
	kind join.Kind, left pipeline.Builder[LK, L], right pipeline.Builder[RK, R], leftKey func(L) K, rightKey func(R) K,
	options []pipeline.JoinOption,
) *plan.Node {
	node := newNode(plan.Join, plan.Match, "", leftKey, rightKey).From(edgeOf(left), "a join of op").From(edgeOf(right), "a join of op")
	node.Name, node.Join, node.NullsMatch = string(kind), kind, slices.Contains(options, pipeline.NullsMatch())
	node.Feeds = []plan.Feed{keyFeed[LK](leftKey), keyFeed[RK](rightKey)}
	return node
}
