package plan

import (
	"errors"
	"slices"

	"github.com/mr2/mr2/internal/base/pool"
)

// maxPaths bounds the routes from heads to shuffles and sinks, which double with
// every branch that is united again.
const maxPaths = 100_000

// Phase is a set of tasks: a source or a reducer, and all that is fused to it.
type Phase struct {
	Head *Vertex
	// Need leaves out the splits' own and the labelled outputs'.
	Need pool.Need
	// After lists the phases that write the head's shuffle.
	After []*Phase
}

// Vertex is a stage on one path through a phase. A leaf is a sink, or the
// shuffle before a stage of a later phase.
type Vertex struct {
	Stage    *Stage
	Children []*Vertex
	// Input is which of the stage's sides the path enters by.
	Input int
	// Port numbers the paths into a leaf, in input order.
	Port int
}

// Walk visits v and everything after it, parents first.
func (v *Vertex) Walk(visit func(*Vertex)) {
	visit(v)
	for _, child := range v.Children {
		child.Walk(visit)
	}
}

func (s *Stage) isHead() bool { return s.Node.Kind == Source || s.Shuffle != nil }

func (c *compiler) cutPhases() {
	phases := map[*Stage]*Phase{}
	// The vertices of each stage, in input order.
	vertices := map[*Stage][]*Vertex{}
	owners := map[*Vertex]*Phase{}
	paths := 0
	for _, s := range c.Stages {
		if s.isHead() {
			phases[s] = &Phase{Head: &Vertex{Stage: s}, Need: s.Node.Need}
			c.Phases = append(c.Phases, phases[s])
		}
		for input, side := range s.sides() {
			for _, parent := range vertices[side] {
				if paths++; paths > maxPaths {
					c.fault(s, s.Node.Site, errors.New("the plan has too many paths: put a reducer between its unions"))
					return
				}
				v, owner := &Vertex{Stage: s, Input: input, Port: len(vertices[s])}, owners[parent]
				parent.Children, vertices[s], owners[v] = append(parent.Children, v), append(vertices[s], v), owner
				owner.Need = owner.Need.Plus(v.need())
				if s.isHead() && !slices.Contains(phases[s].After, owner) {
					phases[s].After = append(phases[s].After, owner)
				}
			}
		}
		if s.isHead() {
			vertices[s], owners[phases[s].Head] = []*Vertex{phases[s].Head}, phases[s]
		}
		if s.Shuffle != nil {
			phases[s].Need.Shares++
		}
	}
}

func (v *Vertex) need() pool.Need {
	if v.Stage.Shuffle != nil {
		return pool.Need{Shares: 1}
	}
	return v.Stage.Binding.Need.Plus(v.Stage.Node.Need)
}
