package plan

import (
	"cmp"
	"slices"

	"github.com/samber/lo"
)

// Properties are what the planner knows of the pairs that a stage emits. They follow from its Op and its inputs'.
type Properties struct {
	// KeyIsPosition is set if the key is a source's, which only operators have passed on.
	KeyIsPosition bool
	// HasPositions is set if that is true of some of the keys, as after a union.
	HasPositions bool
	// InKeyOrder is set if each key is emitted in one task, in ascending order.
	InKeyOrder bool
}

func (o Op) keepsKey() bool { return o == Filter || o == Map || o == FlatMap || o == Lookup }

// GivesAway reports whether the stage has no further use of what the pairs that it emits refer to.
func (n *Node) GivesAway() bool {
	return n.Kind == Source || slices.Contains([]Op{Filter, Map, Rekey, Fold, FoldRows, Sort, Match}, n.Op)
}

func (s *Stage) derive() {
	node := s.Node
	switch {
	case node.Kind == Source:
		s.KeyIsPosition, s.HasPositions = true, true
	case node.Kind == Union:
		s.KeyIsPosition = lo.EveryBy(s.Inputs, func(in *Stage) bool { return in.KeyIsPosition })
		s.HasPositions = lo.SomeBy(s.Inputs, func(in *Stage) bool { return in.HasPositions })
	case node.Op.keepsKey():
		s.Properties = s.Inputs[0].Properties
	case node.Op == Fold || node.Op == Group || node.Op == CoGroup:
		s.InKeyOrder = !lo.HasKey(node.Shuffle.Sites, "SortBy") && node.Shuffle.Partitioner == nil
	case node.Op == FoldRows || node.Op == SetAside:
		s.KeyIsPosition, s.HasPositions = s.Inputs[0].KeyIsPosition, s.Inputs[0].HasPositions
	}
}

// IsHead reports whether tasks can start at the stage. Those of a join do only if it turns out so.
func (s *Stage) IsHead() bool { return s.Node.Kind == Source || s.Shuffle != nil }

// IsSorted reports whether a shuffle before the stage sorts its input.
func (s *Stage) IsSorted() bool { return s.Shuffle != nil && s.Join == nil }

// Stored returns the shuffle that the stage's inputs may write, or nil.
func (s *Stage) Stored() *Shuffle { return cmp.Or(s.Shuffle, s.Side) }
