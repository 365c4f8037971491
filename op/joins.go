package op

import (
	"reflect"
	"slices"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

// Joined is a left row with a right one.
type Joined[L, R any] struct {
	Left  L
	Right R
}

// JoinOption adjusts a join.
type JoinOption opaque.Box[bool]

// NullsMatchNothing is SQL's rule: a key that is NULL, or has a NULL column, equals no other.
// Without it, NULL equals NULL, as in any shuffle.
func NullsMatchNothing() JoinOption { return JoinOption(opaque.Wrap(true)) }

// matchless returns what tells the keys that can match nothing, or nil if there are none.
func matchless[K any](options []JoinOption) func(key *K) bool {
	shape, err := schema.NewShape(reflect.TypeFor[K](), nil, wholeKey)
	if err != nil || !slices.ContainsFunc(options, func(o JoinOption) bool { return opaque.Open(o) }) { // The plan reports a type's faults.
		return nil
	}
	return func(key *K) bool {
		return slices.ContainsFunc(shape.Leaves, func(leaf schema.Field) bool { return leaf.Type.IsNull(schema.RefOf(key).Add(leaf.Offset)) })
	}
}

// matching keys the rows of a right side, without those that can match nothing.
func matching[OldK, K, R, Kept any](right pipeline.Builder[OldK, R], key func(R) K, options []JoinOption, keep func(R) Kept) pipeline.Builder[K, Kept] {
	isMatchless := matchless[K](options)
	return named(dependingOn(perTask(right, "", func() func(*stage.Context[K, Kept], OldK, R) error {
		k := new(K)
		return func(c *stage.Context[K, Kept], _ OldK, row R) error {
			if *k = key(row); isMatchless != nil && isMatchless(k) {
				return nil
			}
			return c.Emit(*k, keep(row))
		}
	}), isMatchless != nil), "key by", key)
}

func itself[T any](value T) T { return value }

// Join emits each pair of a left and a right row whose keys are equal, under that key. One key's right
// rows are held, on disk if need be, while its left rows stream past, so either may be more than memory holds.
func Join[LK, RK, K, L, R any](
	left pipeline.Builder[LK, L], right pipeline.Builder[RK, R], leftKey func(L) K, rightKey func(R) K, options ...JoinOption,
) pipeline.Builder[K, Joined[L, R]] {
	return inKeyOrder(pipeline.Join(KeyBy(left, leftKey), matching(right, rightKey, options, itself), func(c *stage.Context[K, Joined[L, R]], key K, l L, r R) error {
		return c.Emit(key, Joined[L, R]{l, r})
	}))
}

// LeftJoin is [Join] that also emits each left row that has no partner, with a nil one.
func LeftJoin[LK, RK, K, L, R any](
	left pipeline.Builder[LK, L], right pipeline.Builder[RK, R], leftKey func(L) K, rightKey func(R) K, options ...JoinOption,
) pipeline.Builder[K, Joined[L, *R]] {
	return inKeyOrder(named(pipeline.LeftJoin(KeyBy(left, leftKey), matching(right, rightKey, options, itself), func(c *stage.Context[K, Joined[L, *R]], key K, l L, r *R) error {
		return c.Emit(key, Joined[L, *R]{l, r})
	}), "left join"))
}

// FullJoin is [Join] that also emits each row of either side that has no partner, with a nil one.
func FullJoin[LK, RK, K, L, R any](
	left pipeline.Builder[LK, L], right pipeline.Builder[RK, R], leftKey func(L) K, rightKey func(R) K, options ...JoinOption,
) pipeline.Builder[K, Joined[*L, *R]] {
	lefts, rights, isMatchless := NewInput(left, leftKey), NewInput(right, rightKey), matchless[K](options)
	return named(dependingOn(CoGroup(func(g *Group[K], emit func(Joined[*L, *R])) {
		matches := lefts.IsIn(g) && rights.IsIn(g) && (isMatchless == nil || !isMatchless(&g.Key))
		withRights := func(l *L) {
			for r := range rights.In(g) {
				emit(Joined[*L, *R]{l, &r})
			}
		}
		for l := range lefts.In(g) {
			if matches {
				withRights(&l)
			} else {
				emit(Joined[*L, *R]{Left: &l})
			}
		}
		if !matches {
			withRights(nil)
		}
	}, rights, lefts), isMatchless != nil), "full join")
}

// SemiJoin emits each left row that has a partner, once, under its key. Of the right rows only the keys are shuffled.
func SemiJoin[LK, RK, K, L, R any](
	left pipeline.Builder[LK, L], right pipeline.Builder[RK, R], leftKey func(L) K, rightKey func(R) K, options ...JoinOption,
) pipeline.Builder[K, L] {
	return named(byPartner(NewInput(left, leftKey), matching(right, rightKey, options, nothing), true), "semi join")
}

// AntiJoin is [SemiJoin] for the left rows that have no partner.
func AntiJoin[LK, RK, K, L, R any](
	left pipeline.Builder[LK, L], right pipeline.Builder[RK, R], leftKey func(L) K, rightKey func(R) K, options ...JoinOption,
) pipeline.Builder[K, L] {
	return named(byPartner(NewInput(left, leftKey), matching(right, rightKey, options, nothing), false), "anti join")
}

func nothing[T any](T) stage.None { return stage.None{} }

func byPartner[K, L any](lefts Input[K, L], keys pipeline.Builder[K, stage.None], wanted bool) pipeline.Builder[K, L] {
	partners := Input[K, stage.None]{&keys}
	return CoGroup(func(g *Group[K], emit func(L)) {
		if partners.IsIn(g) == wanted {
			lefts.each(g, func(row L) bool {
				emit(row)
				return true
			})
		}
	}, partners, lefts)
}
