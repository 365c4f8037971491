package plan

import (
	"math"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/join"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
)

// A join runs in up to three steps, each decided from what the one before has measured.
//
//  1. The side that looks smaller goes first, and is stored. Where both look large, a sample of each shows what its filters leave.
//  2. If it turns out small, it becomes one shared table, and the other side streams past. So it does past a window, if its sample
//     came in key order. Else it is stored too, behind a filter of the first side's keys if rows may go that have no partner.
//  3. The stored sides are joined by partition, with tables of whichever is smaller.
//
// Sizes are compared with constants and never with the budget, so the order of the rows depends on the data alone.
const (
	// maxSharedTable is about the memory of the largest. It fits beside the workspaces of a budget of 256 MiB.
	maxSharedTable = 56 << 20
	// bytesPerPartition keeps a partition's table near the cache.
	bytesPerPartition = 2 << 20
	// A hot partition is shared by at most maxParts tasks, each of which builds its table.
	maxParts = 64
	// Beside strays, the first side counts for at most strayWeight times their size.
	strayWeight = 16
)

// Way is how far the course of a join or a lookup is decided.
type Way string

// The ways.
const (
	Undecided   Way = ""
	Measuring   Way = "measuring"
	Shared      Way = "shared table"
	Windowed    Way = "windowed"
	Partitioned Way = "partitioned"
)

// Streams reports whether the other side than the first passes through the stage, and is not stored before it.
func (w Way) Streams() bool { return w == Shared || w == Windowed }

// Choice is plain data that says how a join or a lookup runs.
type Choice struct {
	Way Way
	// First is the side that is stored first.
	First int
	// IsFiltered is set if the other side is stored behind a filter of its keys.
	IsFiltered bool
	// Blocks is set if the other side seems to come in the order of its keys. Whatever is stored is then partitioned by those.
	Blocks join.Blocks
}

// Choices are by stage ID.
type Choices map[int]Choice

// followsSettings reports whether the user has described a join's shuffle, which it then has whatever the sizes.
func (s *Stage) followsSettings() bool {
	return len(s.Node.Shuffle.Sites) > 0 || s.Shuffle.Partitions > 0
}

// HasTasks reports whether tasks start at a stage, or may yet.
func (c Choices) HasTasks(s *Stage) bool {
	choice := c[s.ID]
	return s.IsHead() && (choice.Way != Shared || s.Join.Kind.HasRemainder(choice.First))
}

// Deals reports whether a stage is a join whose keys are dealt out to partitions, which keeps the table of each dense.
// The first side is stored before its size is known, so that holds even if it then becomes one shared table.
func (c Choices) Deals(s *Stage) bool {
	return s.Join != nil && s.Join.Key.IsInteger() && c[s.ID].Blocks == 0 && !s.followsSettings()
}

// Reading returns how the tasks that start at a join read its shuffle.
func (c Choices) Reading(s *Stage, slice shuffle.Slice) join.Reading {
	choice := c[s.ID]
	return join.Reading{
		Build: slice.Build, First: choice.First, InOrder: s.followsSettings(), IsDealt: c.Deals(s),
		MarksOnly: choice.Way == Shared, HasStrays: choice.Way == Windowed,
	}
}

// chooseJoin takes the next step for a join, if enough is known. It may ask for a sample instead.
func (s *Schedule) chooseJoin(j *Stage, known *state) (sample *Cut) {
	choice := s.Choices[j.ID]
	switch {
	case choice.Way == Undecided && j.followsSettings():
		choice = Choice{Way: Partitioned, First: join.RightSide}
	case choice.Way == Undecided && known.isSized[j.Inputs[0].ID] && known.isSized[j.Inputs[1].ID]:
		if choice, sample = s.chooseFirst(j, known); sample != nil {
			return sample
		}
	case choice.Way == Measuring && known.hasEnded[j.Inputs[choice.First].ID]:
		switch {
		case tableSize(j.Join, choice.First, s.Measure(j, choice.First)) <= s.scaled(maxSharedTable):
			choice.Way = Shared
		case choice.Blocks > 0:
			choice.Way = Windowed
		default:
			choice.Way, choice.IsFiltered = Partitioned, !j.Join.Kind.KeepsUnmatched(1-choice.First)
		}
	}
	s.Choices[j.ID] = choice
	return nil
}

// tableSize estimates the memory of a side's table.
func tableSize(spec *join.Spec, side int, m shuffle.Measure) int64 {
	const perInteger, perHashedKey = 8, 48
	size := m.Bytes + m.Records*lo.Ternary[int64](spec.Key.IsInteger(), perInteger, perHashedKey)
	if row := spec.Values[side].Go; schema.IsPointerFree(row) {
		size = max(size, m.Records*(perInteger+int64(row.Size())))
	}
	return size
}

// joinPartitions returns how many partitions the sides of a join are stored in, from the most bytes that each may have.
func (s *Schedule) joinPartitions(left, right int64) int {
	const least, most = 16, 256
	return max(least, int(min(most, min(left, right)/bytesPerPartition)), s.tasksFor(left+right))
}

// joinSlices gives tasks about equal shares of a join's stored sides. A hot partition's larger side is read by several.
func (s *Schedule) joinSlices(j *Stage) (all []shuffle.Slice) {
	choice, partitions := s.Choices[j.ID], s.partitions[j.ID]
	sides := [2]shuffle.Measure{s.Measure(j, join.LeftSide), s.Measure(j, join.RightSide)}
	build := choice.First
	if choice.Way != Shared && sides[1-build].Bytes < sides[build].Bytes {
		build = 1 - build
	}
	share, filled := task.Portion(sides[0].Bytes+sides[1].Bytes, s.scaled(task.BytesPerReducer)), int64(math.MaxInt64)
	for p := range partitions {
		sizes := [2]int64{lo.NthOrEmpty(sides[0].Partitions, p), lo.NthOrEmpty(sides[1].Partitions, p)}
		if choice.Way == Windowed { // Only strays make rows here, and a task for each share of the first side would write tiny files.
			sizes[choice.First] = min(sizes[choice.First], strayWeight*sizes[1-choice.First])
		}
		smaller := lo.Ternary(sizes[1-build] < sizes[build], 1-build, build)
		parts := min(maxParts, sizes[1-smaller]/max(share, sizes[smaller]))
		switch {
		case choice.Way != Shared && parts > 1:
			for part := range int(parts) {
				all = append(all, shuffle.Slice{Task: len(all), From: p, To: p + 1, Build: smaller, Part: part, Parts: int(parts)})
			}
			filled = math.MaxInt64
		case filled >= share:
			all, filled = append(all, shuffle.Slice{Task: len(all), From: p, To: p + 1, Build: build}), sizes[0]+sizes[1]
		default:
			all[len(all)-1].To++
			filled += sizes[0] + sizes[1]
		}
	}
	return all
}
