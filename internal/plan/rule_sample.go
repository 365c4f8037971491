package plan

import (
	"math/bits"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/join"
)

// Where both sides of a join look large, two splits of each are tried first. They tell how many rows its filters
// leave, which decides the side that is stored first, and whether the other comes in the order of its keys.
const (
	// worthASample is the size from which storing the wrong side first costs more than reading a few splits twice.
	worthASample = 24 << 20
	// minSampledTasks keeps the sample, of two tasks, smaller than its input.
	minSampledTasks = 3
)

// sample is what the trial of a side has found.
type sample struct {
	bytes  int64
	blocks join.Blocks
}

// chooseFirst decides which side of a join is stored first, and how. It may ask for a sample instead.
func (s *Schedule) chooseFirst(j *Stage, known *state) (Choice, *Cut) {
	sizes := [2]int64{known.bytes[j.Inputs[0].ID], known.bytes[j.Inputs[1].ID]}
	areLarge := func() bool { return min(sizes[0], sizes[1]) > s.scaled(worthASample) }
	for side, wereLarge := 0, areLarge(); side < len(sizes) && wereLarge; side++ {
		head, mayShrink := s.headToSample(j.Inputs[side])
		if found, isSampled := s.samples[Inlet{j.ID, side}]; isSampled && mayShrink {
			sizes[side] = found.bytes
		} else if mayShrink {
			return Choice{}, &Cut{Head: head.ID, Sample: &Inlet{j.ID, side}}
		}
	}
	choice := Choice{Way: Measuring, First: lo.Ternary(sizes[0] < sizes[1], join.LeftSide, join.RightSide)}
	if !areLarge() || !j.Join.Key.IsInteger() || j.Join.Kind.HasRemainder(choice.First) {
		return choice, nil
	}
	other := Inlet{j.ID, 1 - choice.First}
	if head, _ := s.headToSample(j.Inputs[other.Input]); head != nil && !lo.HasKey(s.samples, other) {
		return Choice{}, &Cut{Head: head.ID, Sample: &other}
	}
	choice.Blocks = s.samples[other].blocks
	return choice, nil
}

// headToSample returns the source of a side, if reading some of it twice does no harm, and whether its operators may change its size.
func (s *Schedule) headToSample(side *Stage) (_ *Stage, mayShrink bool) {
	for side.Node.Kind != Source {
		choice := s.Choices[side.ID]
		switch {
		case side.Node.Op == Match && (!s.Choices.HasTasks(side) || choice.Way == Windowed):
			side, mayShrink = side.Inputs[1-choice.First], true
		case side.Node.Kind == Mapper && side.Node.Op != "" && side.Node.Op != Lookup && side.Node.Rejects == nil:
			side, mayShrink = side.Inputs[0], mayShrink || side.Node.Op == Filter
		default:
			return nil, false
		}
	}
	source := lo.FromPtr(side.Node.Source)
	isHarmless := source.Versioned && source.Rejects == nil && s.sources[side.ID].IsRepeatable && !s.hasStarted[side.ID]
	if !isHarmless || s.sources[side.ID].Tasks < minSampledTasks {
		return nil, false
	}
	return side, mayShrink || source.Filters != nil
}

// EndSample takes how many rows all of a sampled side would bring, and the ranges of keys that its tasks have met, if they know them.
func (s *Schedule) EndSample(phase *Phase, rows int64, keys []join.KeyRange) {
	const perColumn = 8 // as sources count it
	spec := s.Stages[phase.Sample.Stage].Join
	found := sample{bytes: rows * perColumn * int64(max(1, len(spec.Values[phase.Sample.Input].Leaves)))}
	if len(keys) == 2 {
		found.blocks = blocksFor(keys[0], keys[1], s.sources[phase.Head].Tasks)
	}
	s.samples[*phase.Sample] = found
}

// blocksFor returns blocks of which a task would meet a few, or 0 unless the tasks seem to have a range each. Half of them lie
// between the two that were tried.
func blocksFor(a, b join.KeyRange, tasks int) join.Blocks {
	const maxOverlap, perTask = 4, 4
	if a.Least > b.Least {
		a, b = b, a
	}
	if a.Least > a.Greatest || b.Least > b.Greatest || a.Greatest > b.Least {
		return 0
	}
	span, distance := max(uint64(a.Greatest-a.Least), uint64(b.Greatest-b.Least)), uint64(b.Least-a.Least)
	if span/maxOverlap >= distance/uint64(tasks/2) {
		return 0
	}
	return 1 << bits.Len64(span/perTask)
}
