package join

import (
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
)

// PartitionNeed is what joining stored partitions takes from a task, or a bucket.
func PartitionNeed() pool.Need { return pool.Need{Buffers: sortingBuffers + 2, Shares: sortingShares} }

// Reading says how a task reads the two sides of a shuffle.
type Reading struct {
	Build int
	// MarksOnly is set if the probe side has only the keys that matched a shared table, so that the remainder is all there is to do.
	MarksOnly bool
	// HasStrays is set if the other side than First has only the rows that missed their windows, so that most partitions have none.
	HasStrays bool
	First     int
	// InOrder sorts the probe side first, which takes one more share.
	InOrder bool
	// IsDealt is set if the keys were dealt out to the partitions.
	IsDealt bool
}

// newMatcher builds a table in the task's workspace, or else sorts there.
func newMatcher(m matching, s *scratch, out *output) (matcher, error) {
	t := m.step.Task
	giveBack := t.Mark()
	allocate := func(size int) ([]byte, error) { return t.Shares(sortingShares, size), nil }
	parts := OnePart(m.records)
	parts.shift = m.shift
	table, err := Build(m.Spec, m.build, parts, allocate)
	if err != nil {
		return nil, err
	} else if table != nil {
		return newProber(m, table, s, out), nil
	}
	giveBack()
	return newSorting(m), nil
}

// Partitions joins a slice of a shuffle, one partition after another.
func Partitions(spec *Spec, step *task.Step, runs *shuffle.Runs, slice shuffle.Slice, how Reading, emit Emit) error {
	t, side := step.Task, 1-how.Build
	j := &partitionJoin{
		matching: matching{Spec: spec, step: step, build: how.Build, emit: emit}, Reading: how, runs: runs,
		sides: [2]shuffle.Side{runs.Side(LeftSide), runs.Side(RightSide)}, buffers: [2][]byte{t.Buffer(), t.Buffer()},
		decoder: newDecoder(spec, step, side), out: newOutput(spec, step, side, emit), scratch: new(scratch),
	}
	if how.IsDealt {
		j.shift = shift(shuffle.RoundBits(runs.Partitions))
	}
	width := lo.Ternary(how.InOrder, slice.To-slice.From, 1)
	for one := slice; one.From < slice.To; one.From += width {
		one.To = one.From + width
		if err := j.join(one); err != nil {
			return err
		}
	}
	return nil
}

type partitionJoin struct {
	matching
	Reading
	runs    *shuffle.Runs
	sides   [2]shuffle.Side
	buffers [2][]byte
	decoder *decoder
	out     *output
	scratch *scratch
}

func (j *partitionJoin) read(side int, slice shuffle.Slice) shuffle.Records {
	return j.sides[side].Part(j.step.Task, j.buffers[side], slice, &j.step.BytesIn)
}

func (j *partitionJoin) join(slice shuffle.Slice) error {
	defer j.step.Task.Mark()()
	side, whole := 1-j.Build, shuffle.Slice{From: slice.From, To: slice.To}
	if j.HasStrays {
		if isEmpty, err := j.sides[1-j.First].IsEmpty(j.step.Task, whole); isEmpty || err != nil {
			return err
		}
	}
	var probed shuffle.Records
	if j.InOrder {
		sorted, err := j.runs.SortedSide(j.step, slice, side)
		if err != nil {
			return err
		}
		probed = shuffle.RecordsOf(sorted)
	} else {
		probed = j.read(side, slice)
	}
	j.records = j.read(j.Build, whole)
	m, err := newMatcher(j.matching, j.scratch, j.out)
	if err != nil {
		return err
	}
	mark := func(b *batch.Batch, candidates []int32) error { return m.mark(b.Keys, candidates) }
	if j.MarksOnly {
		err = j.decoder.each(probed, false, mark)
	} else {
		err = j.decoder.each(probed, true, func(b *batch.Batch, candidates []int32) error {
			j.step.RecordsIn += int64(len(b.Rows))
			j.step.LargestPartition = j.step.RecordsIn
			return m.probe(b, candidates)
		})
	}
	// The last of the tasks that share a partition emits its remainder, and so must see the others' keys too.
	withRemainder := j.Kind.HasRemainder(j.Build) && slice.Part >= slice.Parts-1
	if err == nil && withRemainder && slice.Parts > 1 {
		err = j.decoder.each(j.read(side, whole), false, mark)
	}
	if err != nil {
		return err
	}
	return m.finish(withRemainder)
}
