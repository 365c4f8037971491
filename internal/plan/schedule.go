package plan

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/shuffle"
)

// Schedule says which phase can start, from what the phases that have ended measured. Given the
// same calls it gives the same answers, so a caller that ends phases in a fixed order has a plan that no timing changes.
type Schedule struct {
	*Plan
	Choices Choices

	sources              map[int]Input
	hasStarted, hasEnded []bool // by the ID of a head
	// By stage ID.
	partitions map[int]int
	isReleased map[int]bool
	measures   map[Inlet]*shuffle.Measure
	writers    map[Inlet][]int
	samples    map[Inlet]sample
	phases     int
}

// Input is an opened source.
type Input struct {
	Bytes int64
	// Tasks is 0 if it is not known.
	Tasks int
	// IsRepeatable is set if a split can be read twice.
	IsRepeatable bool
}

// NewSchedule takes the sources by their IDs.
func NewSchedule(p *Plan, sources map[int]Input) *Schedule {
	s := &Schedule{
		Plan: p, Choices: Choices{}, sources: sources, hasStarted: make([]bool, len(p.Stages)), hasEnded: make([]bool, len(p.Stages)),
		partitions: map[int]int{}, isReleased: map[int]bool{},
		measures: map[Inlet]*shuffle.Measure{}, writers: map[Inlet][]int{}, samples: map[Inlet]sample{},
	}
	for _, stage := range p.Stages {
		if stage.Side != nil {
			s.Choices[stage.ID] = Choice{Way: Measuring, First: 1}
		}
	}
	return s
}

// scaled returns one of the sizes that rules compare with.
func (s *Schedule) scaled(bytes int64) int64 { return max(1, bytes>>s.Shrink) }

// Measure returns what the phases that have ended sent to an input of a stage.
func (s *Schedule) Measure(stage *Stage, input int) shuffle.Measure {
	return lo.FromPtr(s.measures[Inlet{stage.ID, input}])
}

func (s *Schedule) measuredBytes(stage *Stage) (bytes int64) {
	for input := range stage.Inputs {
		bytes += s.Measure(stage, input).Bytes
	}
	return bytes
}

// state is what is known of the rows that each stage emits, by its ID.
type state struct {
	// hasStarted is set once all phases that emit them have, and hasEnded likewise.
	hasStarted, hasEnded []bool
	// bytes is the size of what they are made of. It is only a bound unless isSized.
	bytes   []int64
	isSized []bool
}

func (k *state) bytesInto(s *Stage) int64 {
	return min(lo.SumBy(s.Inputs, func(in *Stage) int64 { return k.bytes[in.ID] }), 1<<50)
}

func all(known []bool, stages []*Stage) bool {
	return lo.EveryBy(stages, func(s *Stage) bool { return known[s.ID] })
}

// survey works out the state, stage by stage, and on its way decides what can be. It may ask for a sample instead.
func (s *Schedule) survey() (_ *state, sample *Cut) {
	n := len(s.Stages)
	k := &state{make([]bool, n), make([]bool, n), make([]int64, n), make([]bool, n)}
	for _, stage := range s.Stages {
		if stage.Join != nil {
			sample = cmp.Or(sample, s.chooseJoin(stage, k))
		} else if stage.Side != nil && k.hasEnded[stage.Inputs[1].ID] {
			s.Choices[stage.ID] = Choice{Way: Shared, First: 1}
		}
		s.note(stage, k)
	}
	return k, sample
}

func (s *Schedule) note(stage *Stage, k *state) {
	id, choice, streams := stage.ID, s.Choices[stage.ID], stage.Inputs
	switch {
	case stage.Side != nil || choice.Way.Streams():
		streams = stage.Inputs[1-choice.First:][:1]
	case stage.IsHead():
		streams = nil
	}
	isOpen := stage.Side == nil || choice.Way == Shared
	k.hasStarted[id], k.hasEnded[id] = all(k.hasStarted, streams), all(k.hasEnded, streams)
	k.isSized[id], k.bytes[id] = isOpen && all(k.isSized, streams), k.bytesInto(&Stage{Inputs: streams})
	if !s.Choices.HasTasks(stage) {
		return
	}
	k.hasStarted[id], k.hasEnded[id] = k.hasStarted[id] && s.hasStarted[id], k.hasEnded[id] && s.hasEnded[id]
	switch {
	case stage.Node.Kind == Source:
		k.bytes[id] = s.sources[id].Bytes
	case choice.Way.Streams():
		k.bytes[id] += s.Measure(stage, choice.First).Bytes
	case all(k.hasEnded, stage.Inputs):
		k.bytes[id] = s.measuredBytes(stage)
	default:
		k.isSized[id], k.bytes[id] = false, k.bytesInto(stage)
	}
}

// waiting lists the heads that have not started, and whose input is complete.
func (s *Schedule) waiting(k *state) []*Stage {
	return lo.Filter(s.Stages, func(head *Stage, _ int) bool {
		return s.Choices.HasTasks(head) && !s.hasStarted[head.ID] && all(k.hasEnded, head.Inputs)
	})
}

// Next starts a phase, or returns nil if none can start before another has ended. With isIdle the caller says that none is running.
// Then nil means that all is done, and the phase may be one that had better waited.
func (s *Schedule) Next(isIdle bool) (*Phase, error) {
	for {
		k, sample := s.survey()
		if sample != nil {
			sample.Choices = maps.Clone(s.Choices)
			return s.start(s.Phase(*sample), k), nil
		}
		var early *Phase
		var blocks []block
		for _, head := range s.waiting(k) {
			phase, blocked := s.tryPhase(Cut{Head: head.ID, Choices: maps.Clone(s.Choices)})
			if blocked == nil && !overtakes(phase, k) {
				return s.start(phase, k), nil
			} else if blocked == nil {
				early = cmp.Or(early, phase)
			}
			blocks = append(blocks, lo.Map(blocked, func(at Inlet, _ int) block { return block{head, s.Stages[at.Stage], at.Input} })...)
		}
		switch {
		case !isIdle || early == nil && blocks == nil:
			return nil, nil
		case early != nil:
			return s.start(early, k), nil
		}
		if err := s.unblock(blocks); err != nil {
			return nil, err
		}
	}
}

// overtakes reports whether a phase's tasks would be numbered before those of a union's earlier input, where the numbers order rows.
func overtakes(phase *Phase, k *state) bool {
	var isNumbered func(v *Vertex) bool
	isNumbered = func(v *Vertex) bool {
		return v.Role == Probes || v.Stage.Node.Kind == Sink || slices.ContainsFunc(v.Children, isNumbered)
	}
	return slices.ContainsFunc(phase.Vertices, func(v *Vertex) bool {
		return v.Stage.Node.Kind == Union && !all(k.hasStarted, v.Stage.Inputs[:v.Input]) && isNumbered(v)
	})
}

// block is a head whose rows would enter a stage that cannot take them yet.
type block struct {
	head, stage *Stage
	input       int
}

// unblock decides a join without knowing enough, because its two sides come from the same tasks.
func (s *Schedule) unblock(blocks []block) error {
	joins := lo.Filter(blocks, func(b block, _ int) bool { return b.stage.Join != nil })
	if len(joins) == 0 {
		head := blocks[0].head
		return head.Fault(head.Node.Site,
			errors.New("its rows both make a small side and need it: read them twice, with a From for each use"))
	}
	if b, found := lo.Find(joins, func(b block) bool { return s.Choices[b.stage.ID].Way == Undecided }); found {
		s.Choices[b.stage.ID] = Choice{Way: Measuring, First: b.input}
		return nil
	}
	b := lo.FindOrElse(joins, joins[0], func(b block) bool {
		first := map[*Stage]bool{}
		b.stage.Inputs[1-b.input].visit(first, func(s *Stage) []*Stage { return s.Inputs })
		return first[b.head]
	})
	s.Choices[b.stage.ID] = Choice{Way: Partitioned, First: 1 - b.input, Blocks: s.Choices[b.stage.ID].Blocks} // Some may be stored.
	return nil
}

func (s *Schedule) start(phase *Phase, k *state) *Phase {
	head := phase.HeadStage()
	phase.Number, phase.Sides, phase.Shuffles = s.phases, map[int][]int{}, map[int]Size{}
	s.phases++
	s.hasStarted[head.ID] = phase.Sample == nil
	if head.Shuffle != nil {
		phase.Slices, phase.Shuffles[head.ID] = s.chooseSlices(head), Size{s.partitions[head.ID], s.measuredBytes(head)}
		for input := range head.Inputs {
			phase.After = lo.Union(phase.After, s.writers[Inlet{head.ID, input}])
		}
	}
	for _, stage := range phase.Shares() {
		phase.Sides[stage.ID] = s.writers[Inlet{stage.ID, s.Choices[stage.ID].First}]
		phase.Shuffles[stage.ID] = Size{Partitions: s.partitions[stage.ID]}
	}
	for _, v := range lo.Filter(phase.Vertices, func(v *Vertex, _ int) bool { return phase.Writes(v) }) {
		id := v.Stage.ID
		if s.partitions[id] == 0 {
			s.partitions[id] = s.choosePartitions(v.Stage, k)
		}
		phase.Shuffles[id] = Size{s.partitions[id], k.bytesInto(v.Stage)}
		s.writers[Inlet{id, v.Input}] = lo.Union(s.writers[Inlet{id, v.Input}], []int{phase.Number})
	}
	return phase
}

// End takes what a phase has sent to shuffles. It returns the stages whose first side no task needs at hand any more.
func (s *Schedule) End(phase *Phase, sent map[Inlet]*shuffle.Measure) (released []*Stage) {
	s.hasEnded[phase.Head] = true
	for inlet, m := range sent {
		if s.measures[inlet] == nil {
			s.measures[inlet] = new(shuffle.Measure)
		}
		s.measures[inlet].Add(*m)
	}
	k, _ := s.survey()
	for _, stage := range phase.Shares() {
		if k.hasEnded[stage.Inputs[1-s.Choices[stage.ID].First].ID] && !s.isReleased[stage.ID] {
			s.isReleased[stage.ID], released = true, append(released, stage)
		}
	}
	return released
}

// Forecast returns about the work of each head that has not started, by its ID.
func (s *Schedule) Forecast() map[int]Input {
	k, _ := s.survey()
	forecast := map[int]Input{}
	for _, head := range s.Stages {
		id := head.ID
		switch {
		case s.hasStarted[id] || !head.IsHead():
		case head.Node.Kind == Source:
			forecast[id] = s.sources[id]
		case head.Join != nil && s.Choices[id].Way != Partitioned:
			forecast[id] = Input{}
		default:
			forecast[id] = Input{Bytes: k.bytes[id], Tasks: cmp.Or(head.Shuffle.Partitions, s.tasksFor(k.bytes[id]))}
		}
	}
	return forecast
}

// checkSides finds lookups that wait for each other, by running a schedule in which nothing is measured.
func (c *compiler) checkSides() {
	if !slices.ContainsFunc(c.Stages, func(s *Stage) bool { return s.Side != nil }) {
		return
	}
	for s := NewSchedule(c.Plan, nil); ; {
		phase, err := s.Next(true)
		if phase == nil {
			c.faults = append(c.faults, lo.Compact([]error{err})...)
			return
		}
		s.End(phase, nil)
	}
}
