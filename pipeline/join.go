package pipeline

import (
	"errors"
	"slices"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/join"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/stage"
)

// JoinOption adjusts a join, also one of packages op and table.
type JoinOption opaque.Box[bool]

// NullsMatch makes NULL equal NULL in a join's keys. Without it a key that has a NULL matches nothing, as in SQL.
func NullsMatch() JoinOption { return JoinOption(opaque.Wrap(true)) }

// Join calls match for each left and right value whose keys are equal: (K, L) × (K, R) → (OutK, OutV).
// Tasks call it at the same time.
//
// Either side may be the smaller, and either may be more than memory holds. A small side becomes a table that all
// tasks share, and the other is not shuffled. Shuffle settings go on left. With any, both sides
// are shuffled as they say, and each task's matches come in the order of their keys.
func Join[K, L, R, OutK, OutV any](
	left Builder[K, L], right Builder[K, R], match func(c *stage.Context[OutK, OutV], key K, left L, right R) error, options ...JoinOption,
) Builder[OutK, OutV] {
	node := joinNode(join.Inner, left, right, match == nil, options)
	node.New = joinFactory(func(c *stage.Context[OutK, OutV], key K, l L, r *R) error { return match(c, key, l, *r) })
	return newBuilder[OutK, OutV](node)
}

// LeftJoin is [Join] that also calls match, with a nil right, for each left value that has no partner.
func LeftJoin[K, L, R, OutK, OutV any](
	left Builder[K, L], right Builder[K, R], match func(c *stage.Context[OutK, OutV], key K, left L, right *R) error, options ...JoinOption,
) Builder[OutK, OutV] {
	node := joinNode(join.Left, left, right, match == nil, options)
	node.New = joinFactory(func(c *stage.Context[OutK, OutV], key K, l L, r *R) error {
		if r != nil {
			r = new(*r) // match may keep it
		}
		return match(c, key, l, r)
	})
	return newBuilder[OutK, OutV](node)
}

func joinNode[K, L, R any](kind join.Kind, left Builder[K, L], right Builder[K, R], isNil bool, options []JoinOption) *plan.Node {
	node := &plan.Node{Kind: plan.Join, Join: kind, NullsMatch: slices.Contains(options, NullsMatch())}
	node.Feeds = []plan.Feed{{New: operator.Pass[K, L]()}, {New: operator.Pass[K, R]()}}
	if isNil {
		node.Faults = plan.FaultHere(errors.New("the join's function is nil"))
	}
	node.FromShuffled(left.edge()).From(right.edge(), "the right side of a join: set it on the left")
	return node.Refuse("a join", "GroupBy", plan.CombinerSetting)
}

func joinFactory[K, L, R, OutK, OutV any](match func(*stage.Context[OutK, OutV], K, L, *R) error) operator.Factory {
	return func(step *task.Step, _ bool) operator.Operator {
		c := operator.NewContext[OutK, OutV](step)
		return operator.Operator{Match: operator.EachMatch(c, func(key K, left L, right *R) error {
			return match((*stage.Context[OutK, OutV])(c), key, left, right)
		})}
	}
}
