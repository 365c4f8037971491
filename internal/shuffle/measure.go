package shuffle

import (
	"math"
	"math/bits"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
)

// Measure is how much tasks have sent to one side of a shuffle. It depends on their input alone, and so not on how
// much a table had room to combine: where pairs are combined, it is what would be left if each task had room for all.
type Measure struct {
	Records, Bytes int64
	// Partitions has the bytes of each, for a join.
	Partitions []int64
	// Keys is set where pairs are combined.
	Keys keySketch
}

// Add takes in another task's.
func (m *Measure) Add(other Measure) {
	m.Records += other.Records
	m.Bytes += other.Bytes
	if m.Partitions == nil {
		m.Partitions = make([]int64, len(other.Partitions))
	}
	for i, bytes := range other.Partitions {
		m.Partitions[i] += bytes
	}
	if m.Keys == nil && other.Keys != nil {
		m.Keys = make(keySketch, sketchSize)
	}
	for i, rank := range other.Keys {
		m.Keys[i] = max(m.Keys[i], rank)
	}
}

// keySketch is a small HyperLogLog, whose error is about 6%. It is touched for each record, which a library's is too slow for.
type keySketch []uint8

const sketchSize = 256

func (s keySketch) add(hash uint64) {
	register := &s[uint8(hash)]
	*register = max(*register, uint8(bits.LeadingZeros64(hash|0xFF)+1))
}

func (s keySketch) count() int64 {
	const bias = 0.7182
	var sum, empty float64
	for _, rank := range s {
		sum += math.Ldexp(1, -int(rank))
		empty += float64(batch.Count(rank == 0))
	}
	estimate := bias * sketchSize * sketchSize / sum
	if estimate < 2.5*sketchSize && empty > 0 {
		estimate = sketchSize * math.Log(sketchSize/empty)
	}
	return int64(math.Round(estimate))
}

// sizeSampling is how many pairs there are for each whose size is taken, before they are combined.
const sizeSampling = 1024

// sizeSample finds the mean size of pairs that are about to be combined.
type sizeSample struct {
	// wait is how many pairs come before the next that counts.
	wait         int
	pairs, bytes int64
}

func (w *Writer) sampleSize(key, value schema.Ref) {
	w.encoded = w.Key.Append(w.encoded[:0], key)
	if w.Fold == nil || w.Fold.Add == nil {
		w.encoded = codec.AppendValue(w.value, w.encoded, value)
	} else {
		w.sizes.bytes += 4 * int64(len(w.value.Leaves))
	}
	w.sizes.pairs++
	w.sizes.bytes += int64(shortHeader + len(w.encoded))
	w.sizes.wait += sizeSampling
}

func (w *Writer) measured() Measure {
	m := w.measure
	if m.Keys != nil {
		m.Records = m.Keys.count()
		m.Bytes = m.Records * w.sizes.bytes / max(1, w.sizes.pairs)
	}
	return m
}

// Slice is what one task reads of a shuffle: the partitions From and before To.
type Slice struct {
	Task, From, To int
	// Build is the side that a join makes its tables of. The other side of a hot partition is read in Parts, by as many tasks.
	Build, Part, Parts int
}

// Even divides partitions among so many tasks.
func Even(partitions, tasks int) []Slice {
	return lo.Times(tasks, func(i int) Slice {
		return Slice{Task: i, From: i * partitions / tasks, To: (i + 1) * partitions / tasks}
	})
}
