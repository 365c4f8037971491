package plan

import (
	"errors"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/join"
	"github.com/mr2/mr2/internal/shuffle"
)

// Cut is plain data from which any process can make a phase of its plan.
type Cut struct {
	// Number counts the phases in the order that they start. Head is the ID of the stage that its tasks start at.
	Number, Head int
	Choices      Choices
	// Sample, if set, makes it a trial that only counts the rows which reach that side of a join.
	Sample *Inlet
}

// Inlet is one of a stage's inputs, by the stage's ID.
type Inlet struct{ Stage, Input int }

// Phase is a set of tasks: a source or the reader of a shuffle, and all that is fused to it.
type Phase struct {
	Cut
	// Vertices has the head and all that follows it, parents first.
	Vertices []*Vertex
	// Need leaves out that of the splits, of the labelled outputs and of probing.
	Need pool.Need

	// The rest is set by a Schedule. After are the numbers of the phases that wrote the head's
	// shuffle, and Sides of those that wrote what each stage in Shares has made of its first side.
	After []int
	Sides map[int][]int
	// Slices has one for each task, unless the head is a source.
	Slices []shuffle.Slice
	// Shuffles has the size of each that the phase reads, writes or shares, by the ID of its stage.
	Shuffles map[int]Size
}

// Size is how many partitions a shuffle has, and about the most bytes that it may get.
type Size struct {
	Partitions int
	Bytes      int64
}

// Role is what a stage does with the pairs of one path.
type Role int

// The roles.
const (
	// Runs is that of a head, and of any stage that is simply fused to the one before it.
	Runs Role = iota
	// Stores ends a path in the stage's shuffle.
	Stores
	// Probes streams them past the shared table or the window of a join.
	Probes
)

// Vertex is a stage on one path through a phase.
type Vertex struct {
	// Number is the vertex's place in its phase.
	Number   int
	Stage    *Stage
	Role     Role
	Children []*Vertex
	// Input is which of the stage's inputs the path enters by.
	Input int
	// Port numbers the paths into it in input order, from their latest head or join. That is the vertex numbered Origin.
	Port, Origin int
}

// HeadStage returns the stage that the tasks start at.
func (p *Phase) HeadStage() *Stage { return p.Vertices[0].Stage }

// Writes reports whether a vertex writes to its stage's shuffle. One that probes does for the sake of a remainder, or of strays.
func (p *Phase) Writes(v *Vertex) bool {
	return p.Sample == nil && (v.Role == Stores || v.Role == Probes && p.Choices.HasTasks(v.Stage))
}

// Shares lists the lookups and joins whose first side the tasks need at hand.
func (p *Phase) Shares() []*Stage {
	return lo.Uniq(lo.FilterMap(p.Vertices[1:], func(v *Vertex, _ int) (*Stage, bool) {
		choice := p.Choices[v.Stage.ID]
		return v.Stage, v.Input != choice.First && (choice.Way.Streams() || choice.IsFiltered)
	}))
}

// Limit returns the one stage that the phase feeds, if that takes only the first rows and nothing else would miss the others.
func (p *Plan) Limit(phase *Phase) *Stage {
	ends := lo.Filter(phase.Vertices, func(v *Vertex, _ int) bool { return v.Children == nil || phase.Writes(v) })
	if len(ends) > 1 || len(p.Labelled) > 0 || p.RunsCommands || ends[0].Stage.Node.Op != Limit || ends[0].Role != Stores {
		return nil
	}
	return lo.Ternary(ends[0].Stage.Inputs[0].paths == 1, ends[0].Stage, nil)
}

// Phase makes the phase of a cut that a Schedule has made.
func (p *Plan) Phase(cut Cut) *Phase {
	phase, _ := p.tryPhase(cut)
	return phase
}

// tryPhase also returns the inlets that cannot take rows yet. The phase is whole only if there are none.
func (p *Plan) tryPhase(cut Cut) (phase *Phase, blocked []Inlet) {
	phase = &Phase{Cut: cut}
	var upstream map[*Stage]bool
	if cut.Sample != nil {
		upstream = map[*Stage]bool{}
		p.Stages[cut.Sample.Stage].Inputs[cut.Sample.Input].visit(upstream, func(s *Stage) []*Stage {
			if s.Join != nil {
				return s.Inputs[1-cut.Choices[s.ID].First:][:1]
			}
			return s.Inputs
		})
	}
	var add func(v *Vertex)
	add = func(v *Vertex) {
		v.Number, phase.Vertices = len(phase.Vertices), append(phase.Vertices, v)
		phase.Need = phase.Need.Plus(phase.needOf(v))
		for i := 0; i < len(v.Stage.outlets) && v.Role != Stores; i++ {
			inlet := v.Stage.outlets[i]
			child := &Vertex{Stage: p.Stages[inlet.Stage], Input: inlet.Input, Port: v.Port, Origin: v.Origin}
			if v.Role == Probes {
				child.Port, child.Origin = 0, v.Number
			}
			child.Port += child.Stage.firstPort(inlet.Input)
			role, isOpen := cut.Choices.roleAt(child.Stage, inlet.Input)
			switch {
			case cut.Sample != nil && inlet == *cut.Sample:
				role = Stores
			case cut.Sample != nil && (!upstream[child.Stage] || role == Stores):
				continue
			case !isOpen:
				blocked = append(blocked, inlet)
				continue
			}
			child.Role, v.Children = role, append(v.Children, child)
			add(child)
		}
	}
	add(&Vertex{Stage: p.Stages[cut.Head]})
	return phase, blocked
}

// roleAt reports false if it is not known yet what becomes of the rows that enter a stage by an input.
func (c Choices) roleAt(s *Stage, input int) (_ Role, isOpen bool) {
	choice := c[s.ID]
	switch {
	case s.IsSorted():
		return Stores, true
	case s.Stored() == nil:
		return Runs, true
	case choice.Way == Partitioned || choice.Way != Undecided && input == choice.First:
		return Stores, true
	}
	return lo.Ternary(s.Join != nil, Probes, Runs), choice.Way.Streams()
}

func (s *Stage) firstPort(input int) int {
	if s.Side != nil {
		return 0
	}
	return lo.SumBy(s.Inputs[:input], func(in *Stage) int { return in.paths })
}

func (p *Phase) needOf(v *Vertex) (need pool.Need) {
	s := v.Stage
	if p.Writes(v) {
		need.Shares++
	}
	switch {
	case v.Role != Runs:
		return need
	case s.Join != nil:
		return join.PartitionNeed().Plus(pool.Need{Shares: lo.Ternary(s.followsSettings(), 1, 0)})
	case s.Shuffle != nil:
		need.Shares++
	}
	return need.Plus(s.Binding.Need).Plus(s.Node.Need)
}

// maxPaths bounds the routes from heads to shuffles and sinks, which double with
// every branch that is united again.
const maxPaths = 100_000

// connect lists each stage's outlets, and counts the paths that end at it.
func (c *compiler) connect() {
	all := 0
	for _, s := range c.Stages {
		for i, input := range s.Inputs {
			input.outlets = append(input.outlets, Inlet{s.ID, i})
			if s.Side == nil || i == 0 {
				s.paths += input.paths
				s.FixedTasks = s.FixedTasks || input.FixedTasks
			}
		}
		if all += s.paths; all > maxPaths {
			c.fault(s, s.Node.Site, errors.New("the plan has too many paths: put a reducer between its unions"))
			return
		}
		if s.IsHead() {
			s.paths, s.FixedTasks = 1, s.Shuffle != nil && s.Shuffle.isCounted
		}
	}
}
