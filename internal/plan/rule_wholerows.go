package plan

import (
	"errors"
	"slices"
)

// groupWholeRows decides what an operator on groups does with rows that have no key of their own, from its input's properties.
//
// Positions repeat from file to file, so grouping by them would merge strangers. An operator that can compare whole
// rows does that, also where the key has been dropped. For any other, positions are a fault.
func (c *compiler) groupWholeRows(node *Node) *Node {
	if node.Op != Fold && node.Op != Group {
		return node
	}
	input := c.add(node.Inputs[0])
	switch {
	case node.Forms.ByWholeRow != nil && (input.HasPositions || input.Node.Key.Size() == 0):
		return node.replacedBy(node.Forms.ByWholeRow(node.Inputs[0]))
	case input.HasPositions:
		faulty := *node
		faulty.Faults = append(slices.Clip(node.Faults), Fault{node.Site, errors.New(
			"its rows' keys are their positions in the input, which make no groups: " +
				"give them a key with op.KeyBy, or make one group of all with op.Values")})
		return &faulty
	}
	return node
}
