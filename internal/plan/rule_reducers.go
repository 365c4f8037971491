package plan

import (
	"math"

	"github.com/mr2/mr2/internal/join"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
)

// The number of reducers follows what has reached their shuffle. Writers cannot know that, so they use as many partitions
// as all of their input could need, and each reducer then takes some neighbouring ones.

// minPartitions leaves room for rows that grow on their way.
const minPartitions = 16

func (s *Schedule) tasksFor(bytes int64) int {
	each := task.Portion(bytes, s.scaled(task.BytesPerReducer))
	return int(max(1, min(MaxReducers, (bytes+each-1)/each)))
}

// reducersFor is tasksFor, except that a modest shuffle is not left to one core. A power of two divides evenly among a few.
func (s *Schedule) reducersFor(bytes int64) int {
	const few, smallestShare = 8, 2 << 20
	spread := 1
	for spread < few && bytes >= 2*int64(spread)*s.scaled(smallestShare) {
		spread *= 2
	}
	return max(spread, s.tasksFor(bytes))
}

// mostRanges grows with the root of a total order's size. Its reducers only merge, so they may be large, and
// each reads a piece of every run, which must stay worth a read.
func (s *Schedule) mostRanges(bytes int64) int {
	const many = 64
	byRoot := math.Sqrt(many * float64(bytes) / float64(s.scaled(task.BytesPerReducer)))
	return max(many, int(byRoot), int(bytes/task.MaxPortion)+1)
}

// choosePartitions returns how many a shuffle is written in, before anything has been.
func (s *Schedule) choosePartitions(stage *Stage, known *state) int {
	shuffle, bytes := stage.Stored(), known.bytesInto(stage)
	switch {
	case shuffle.Partitions > 0:
		return shuffle.Partitions
	case shuffle.Custom != nil || shuffle.SortsToCombine(): // User code sees their number, or each is one more to merge.
		return s.tasksFor(bytes)
	case stage.Join != nil && !stage.followsSettings():
		return s.joinPartitions(known.bytes[stage.Inputs[0].ID], known.bytes[stage.Inputs[1].ID])
	}
	return max(minPartitions, s.tasksFor(bytes))
}

// chooseSlices divides a complete shuffle among tasks.
func (s *Schedule) chooseSlices(head *Stage) []shuffle.Slice {
	if head.Join != nil && !head.followsSettings() {
		return s.joinSlices(head)
	}
	partitions := s.partitions[head.ID]
	tasks := partitions
	if head.Shuffle.Partitions == 0 && head.Shuffle.Custom == nil {
		tasks = min(partitions, s.reducersFor(s.measuredBytes(head)))
		if head.Shuffle.Sampled && head.Join == nil {
			tasks = min(tasks, s.mostRanges(s.measuredBytes(head)))
		}
	}
	if head.Shuffle.Sampled { // The ranges are chosen only now.
		partitions = tasks
	} else if 2*tasks > partitions { // A few tasks would get twice the work of the rest.
		tasks = partitions
	}
	slices := shuffle.Even(partitions, tasks)
	for i := range slices {
		slices[i].Build = join.RightSide
	}
	return slices
}
