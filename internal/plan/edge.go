package plan

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/samber/lo"
)

// Edge is the storage of a builder: its last node, and what has been set for the shuffle after that.
type Edge struct {
	Node    *Node
	Shuffle Settings
	// Faults are those of the settings, which the next node takes over.
	Faults []Fault
}

// FaultHere blames the caller of the library.
func FaultHere(err error) []Fault { return []Fault{{Site: Here(), Err: err}} }

// Declare gives a new node its types and its site.
func Declare[K, V any](node *Node) Edge {
	node.Site, node.Key, node.Value = Here(), reflect.TypeFor[K](), reflect.TypeFor[V]()
	return Edge{Node: node}
}

// Typed returns the edge or, unless it emits K and V, one whose node has that fault.
func Typed[K, V any](e Edge) Edge {
	key, value := reflect.TypeFor[K](), reflect.TypeFor[V]()
	n := e.Node
	switch {
	case n == nil:
		e.Node = Declare[K, V](&Node{Kind: Source, Faults: FaultHere(errors.New("the builder is a zero value: start with From"))}).Node
	case n.Key != key || n.Value != value:
		fault := fmt.Errorf("a builder of (%s, %s) was converted to one of (%s, %s)", n.Key, n.Value, key, value)
		e.Node = Declare[K, V](&Node{Kind: Source, Name: n.Name, Faults: FaultHere(fault)}).Node
	}
	return e
}

// From adds an input that takes no shuffle settings. what names the node, for the fault of any.
func (n *Node) From(e Edge, what string) *Node {
	n.Inputs = append(n.Inputs, e.Node)
	n.Faults = slices.Concat(n.Faults, e.Faults, e.Shuffle.Misplaced(what))
	return n
}

// FromShuffled adds the input whose settings are those of the node's shuffle.
func (n *Node) FromShuffled(e Edge) *Node {
	n.Inputs, n.Shuffle, n.Faults = append(n.Inputs, e.Node), e.Shuffle, slices.Concat(n.Faults, e.Faults)
	return n
}

// CombinerSetting stands in Settings.Sites for either kind of combiner.
const CombinerSetting = "a combiner"

// Refuse makes faults of some settings of the node's shuffle.
func (n *Node) Refuse(what string, settings ...string) *Node {
	for _, setting := range settings {
		if site, set := n.Shuffle.Sites[setting]; set {
			n.Faults = append(n.Faults, Fault{site, fmt.Errorf("%s does not apply to %s", setting, what)})
		}
	}
	return n
}

// Misplaced returns the faults of shuffle settings that no shuffle follows.
func (s Settings) Misplaced(before string) []Fault {
	return lo.Map(slices.Sorted(maps.Keys(s.Sites)), func(name string, _ int) Fault {
		return Fault{s.Sites[name], fmt.Errorf("%s describes a shuffle, but is followed by %s", name, before)}
	})
}
