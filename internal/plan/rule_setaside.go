package plan

import "github.com/samber/lo"

// setAsideForSide makes a lookup's rows wait in a shuffle if its side is computed from them. Their tasks would else wait for themselves.
func (c *compiler) setAsideForSide(node *Node) *Node {
	if node.Op != Lookup {
		return node
	}
	fused, before := map[*Stage]bool{}, map[*Stage]bool{}
	c.add(node.Inputs[0]).visit(fused, func(s *Stage) []*Stage {
		switch {
		case s.IsSorted():
			return nil
		case s.Side != nil:
			return s.Inputs[:1]
		}
		return s.Inputs // Either side of a join may stream through it.
	})
	c.add(node.Inputs[1]).visit(before, func(s *Stage) []*Stage { return s.Inputs })
	if !lo.SomeBy(lo.Keys(fused), func(s *Stage) bool { return before[s] && s.IsHead() }) {
		return node
	}
	waiting := *node
	waiting.Inputs = []*Node{node.Forms.SetAside(node.Inputs[0]), node.Inputs[1]}
	return &waiting
}

func (s *Stage) visit(seen map[*Stage]bool, next func(*Stage) []*Stage) {
	if !seen[s] {
		seen[s] = true
		for _, other := range next(s) {
			other.visit(seen, next)
		}
	}
}
