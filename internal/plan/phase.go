package plan

import (
	"errors"
	"slices"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/pool"
)

// maxPaths bounds the routes from heads to shuffles and sinks, which double with
// every branch that is united again.
const maxPaths = 100_000

// Phase is a set of tasks: a source or a reducer, and all that is fused to it.
type Phase struct {
	// Number is the phase's place in the plan.
	Number int
	Head   *Vertex
	// Vertices has the head and all that follows it, parents first.
	Vertices []*Vertex
	// Need leaves out the splits' own and the labelled outputs'.
	Need pool.Need
	// After lists the phases that write the head's shuffle.
	After []*Phase
	// Sides lists those that write the small sides that its mappers read.
	Sides []*Phase
}

// Vertex is a stage on one path through a phase. A leaf is a sink, or the
// shuffle before a stage of a later phase.
type Vertex struct {
	// Number is the vertex's place in its phase.
	Number   int
	Stage    *Stage
	Children []*Vertex
	// Input is which of the stage's sides the path enters by.
	Input int
	// Port numbers the paths into a leaf, in input order.
	Port int
}

func (p *Phase) list(v *Vertex) {
	v.Number, p.Vertices = len(p.Vertices), append(p.Vertices, v)
	for _, child := range v.Children {
		p.list(child)
	}
}

// IsShuffle reports whether the vertex is the shuffle before a stage of a later phase.
func (v *Vertex) IsShuffle() bool { return v.Number > 0 && v.Stage.Shuffle != nil }

func (s *Stage) isHead() bool { return s.Node.Kind == Source || s.Shuffle != nil }

func (c *compiler) cutPhases() {
	phases := map[*Stage]*Phase{}
	// The vertices of each stage, in input order.
	vertices := map[*Stage][]*Vertex{}
	owners := map[*Vertex]*Phase{}
	paths := 0
	for _, s := range c.Stages {
		if s.isHead() {
			phases[s] = &Phase{Number: len(c.Phases), Head: &Vertex{Stage: s}, Need: s.Node.Need}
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
				for _, written := range vertices[s.Side] {
					owner.Sides = lo.Uniq(append(owner.Sides, owners[written]))
				}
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
	for _, phase := range c.Phases {
		phase.list(phase.Head)
	}
	c.orderPhases()
}

func (v *Vertex) need() pool.Need {
	if v.Stage.Shuffle != nil {
		return pool.Need{Shares: 1}
	}
	return v.Stage.Binding.Need.Plus(v.Stage.Node.Need)
}
