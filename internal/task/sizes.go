package task

import (
	"github.com/mr2/mr2/internal/base/pool"
)

// assumedRowSize turns a split size into rows, for sources that are not bytes.
const assumedRowSize = 64

// RowsPerSplit returns how many rows make a split.
func RowsPerSplit(splitSize int64) int64 { return max(1, splitSize/assumedRowSize) }

// SizeOfRows estimates the bytes of n rows.
func SizeOfRows(n int) int64 { return int64(n) * assumedRowSize }

// BytesPerReducer is how much input makes a reduce task by default. A partition
// of this size sorts within the workspace of a modest budget.
const BytesPerReducer = 12 << 20

// A shuffle has a block for each pair of tasks, so many small tasks would make blocks too small to be worth a fetch.
const manyTasks = 2000

// MaxPortion is the most input that a task takes by default.
const MaxPortion = 1 << 30

// Portion returns how much of an input one task takes by default: usual, until that makes
// many tasks, and from there as much more as keeps their number, up to a gibibyte.
func Portion(input, usual int64) int64 {
	return max(usual, min(MaxPortion, (input+manyTasks-1)/manyTasks))
}

// FitSplits suits the size of splits to the source that is being opened.
func (j *Job) FitSplits(input int64) {
	if size := Portion(input, j.SplitSize); size > j.SplitSize && !j.FixedSplits {
		j.SplitSize = size
		j.Note("splits of " + pool.Size(size))
	}
}

// EvenSplitSize adjusts a large split size so that a file has one, two or a multiple of four
// equal splits. Then its last one does not run alone while other workers idle.
func EvenSplitSize(fileSize, about int64) int64 {
	const group, large = 4, 8 << 20
	if about < large || fileSize <= about {
		return about
	}
	count := int64(2)
	if fileSize/about >= 2 {
		count = (fileSize/about + group/2) / group * group
	}
	return (fileSize + count - 1) / count
}
