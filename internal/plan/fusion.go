package plan

import (
	"errors"
	"slices"

	"github.com/samber/lo"
)

// needsNoShuffle reports whether a reducer's input is grouped and sorted already as it wants it.
func (n *Node) needsNoShuffle() bool {
	if s := n.Shuffle; n.Kind != Reducer || len(n.Inputs) != 1 || s.Sort != nil || s.Group != nil || s.Partitioner != nil || s.Reducers != 0 {
		return false
	}
	for n = n.Inputs[0]; n.KeepsKey; {
		n = n.Inputs[0]
	}
	return n.InKeyOrder
}

func (n *Node) isHead() bool {
	return n.Kind == Source || (n.Kind == Reducer || n.Kind == Join) && !n.needsNoShuffle()
}

// RunsBefore reports whether tasks that run n must end before those of side can.
func (n *Node) RunsBefore(side *Node) bool {
	before, fused := map[*Node]bool{}, map[*Node]bool{}
	side.visit(before, func(*Node) bool { return true })
	n.visit(fused, func(n *Node) bool { return !n.isHead() })
	return lo.SomeBy(lo.Keys(fused), func(n *Node) bool { return before[n] && n.isHead() })
}

func (n *Node) visit(seen map[*Node]bool, descend func(*Node) bool) {
	if seen[n] {
		return
	}
	if seen[n] = true; descend(n) {
		for _, input := range n.Inputs {
			input.visit(seen, descend)
		}
	}
}

// orderPhases puts each after those that it awaits.
func (c *compiler) orderPhases() {
	var ordered []*Phase
	placed := map[*Phase]bool{}
	var place func(p *Phase)
	place = func(p *Phase) {
		if done, begun := placed[p]; begun {
			if head := p.Head.Stage; !done {
				c.fault(head, head.Node.Site, errors.New("its rows both make a small side and need it: read them twice, with a From for each use"))
			}
			return
		}
		placed[p] = false
		for _, before := range slices.Concat(p.After, p.Sides) {
			place(before)
		}
		p.Number, placed[p], ordered = len(ordered), true, append(ordered, p)
	}
	for _, p := range c.Phases {
		place(p)
	}
	c.Phases = ordered
}
