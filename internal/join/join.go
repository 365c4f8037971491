// Package join is the one engine of every kind of join.
//
// # Building and probing
//
// One side, the build side, goes into a Table. The other, the probe side, streams past it, and
// its rows come out in their own order, each with its partners in theirs. Either side can have either role.
//
// # The remainder
//
// Some kinds owe something to the build side's rows as well: a left join that builds its left side must emit those
// that found no partner. They can be known only after all probing, and come last.
//
// # Where it runs
//
// A small build side is one table that all tasks share, and the probe side is not shuffled. For the remainder,
// those tasks send on the keys that matched. Otherwise both sides are stored by partition, and
// each partition has a table of its own. A Filter of the first side's keys keeps useless rows out of the second.
// Integer keys are dealt out to the partitions, so that each one's table is as dense as the whole side's would be.
//
// A probe side whose integer keys come in order needs no shuffle at any size. The build side is then stored in Blocks of
// neighbouring keys, and each task holds one at a time.
//
// # Spilling
//
// Where the budget has no room for a table, sorting finds the same matches in the same order.
package join

import (
	"slices"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
)

// Kind says what a join emits.
type Kind string

// The kinds. Semi and Anti emit left rows alone.
const (
	Inner Kind = "join"
	Left  Kind = "left join"
	Full  Kind = "full join"
	Semi  Kind = "semi join"
	Anti  Kind = "anti join"
)

// The sides.
const (
	LeftSide = iota
	RightSide
)

// SideName returns "left" or "right".
func SideName(side int) string { return [...]string{"left", "right"}[side] }

// KeepsUnmatched reports whether a side's rows that have no partner are emitted.
func (k Kind) KeepsUnmatched(side int) bool {
	return k == Full || side == LeftSide && (k == Left || k == Anti)
}

// HasRemainder reports whether rows of a build side are emitted after the probing.
func (k Kind) HasRemainder(build int) bool {
	return k.KeepsUnmatched(build) || k == Semi && build == LeftSide
}

func (k Kind) emitsPairs() bool { return k != Semi && k != Anti }

// Spec is a join whose types are known.
type Spec struct {
	Kind Kind
	// NullsMatch makes NULL equal NULL. Otherwise a key that has one matches nothing.
	NullsMatch bool
	Key        *codec.Key
	Values     [2]*schema.Shape
}

// A stored value starts with a tag.
const (
	mayMatch = iota
	matchless
)

// matchable appends to dst the rows whose keys can match. It returns rows itself where that is all of them.
func (s *Spec) matchable(dst []int32, keys batch.Vector, rows []int32) []int32 {
	shape := s.Key.Shape
	if s.NullsMatch || !slices.ContainsFunc(shape.Leaves, func(leaf schema.Field) bool { return leaf.Type.AllowsNull() }) {
		return rows
	}
	for _, row := range rows {
		if !shape.HasNull(keys.At(row)) {
			dst = append(dst, row)
		}
	}
	return dst
}

// NoRow stands for the partner of a row that has none.
const NoRow = -1

// Picks are rows of a vector, which may repeat.
type Picks struct {
	batch.Vector
	Rows []int32
}

// From returns the picks from the i-th on.
func (p Picks) From(i int) Picks { return Picks{p.Vector, p.Rows[i:]} }

// Matches is a batch of what a join emits: match i has the key, the left row and the right row that are picked i-th.
// Semi and Anti pick no right rows, and each left one once, with its key.
type Matches struct {
	Keys  Picks
	Sides [2]Picks
	// Places is by the rows of Keys.
	Places []int64
	// Repeats is set if a key or a row that can refer to memory may be picked again, now or later.
	Repeats bool
}

// Emit takes matches, and may keep what their rows refer to unless they repeat.
type Emit func(*Matches) error
