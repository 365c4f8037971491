package plan

import "slices"

// sortOnlyTheFirst turns a limit of a sort into one operator, whose tasks pass on only rows that could be among the first.
func sortOnlyTheFirst(node *Node) *Node {
	if node.Op != Limit || node.Limit < 0 || node.Inputs[0].Forms.First == nil {
		return node
	}
	sorted := node.Inputs[0]
	first := node.replacedBy(sorted.Forms.First(sorted.Inputs[0], node.Limit))
	first.Faults = slices.Concat(sorted.Faults, first.Faults)
	if node.Original == nil {
		first.Name = sorted.Name
	}
	return first
}
