package shuffle

import (
	"math/bits"

	"github.com/mr2/mr2/internal/base/memory"
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
)

// Integer keys can be dealt out like cards. Each round of neighbouring integers gives every partition at most one, and starts at a
// partition that its hash picks. So within a partition the number of a key's round tells it from all others, and those numbers
// lie as close together as the whole shuffle's keys do.

// RoundBits returns by how many bits a dealt key is shifted to the number of its round.
func RoundBits(partitions int) uint8 { return uint8(bits.Len(uint(partitions)) - 1) }

// dealer deals among so many partitions.
type dealer struct {
	partitions int
	shift      uint8
	// place picks the bits that the shift drops.
	place int64
}

func newDealer(partitions int) dealer {
	shift := RoundBits(partitions)
	return dealer{partitions, shift, 1<<shift - 1}
}

// Deal replaces the hash of a join's key that is one integer, for all of a shuffle's writers alike.
func (w *Writer) Deal() {
	d := newDealer(w.Partitions)
	w.PartitionBy(func(key []byte, _ int) int { return d.partitionOf(codec.IntegerOf(key)) })
	w.dealer, w.integers = &d, make([]int64, batch.Max)
}

func (d dealer) partitionOf(key int64) int {
	high, low := bits.Mul64(uint64(key>>(d.shift&63))^0x2545F4914F6CDD1D, 0x9E3779B97F4A7C15)
	partition := partitionOfHash((high^low)*0xBF58476D1CE4E5B9, d.partitions) + int(key&d.place)
	return int(min(uint(partition), uint(partition-d.partitions)))
}

// deal sets the partitions of some rows, last first.
func (d dealer) deal(integers batch.Vector, rows []int32, partitions []uint32) {
	for i, row := range rows {
		partitions[len(partitions)-1-i] = uint32(d.partitionOf(*batch.At[int64](integers, row)))
	}
}

// dealFrom is assignFrom for the last records of the buffer, which were made of these rows. Their keys need no decoding.
func (w *Writer) dealFrom(start int, keys batch.Vector, rows []int32) {
	partitions := w.bufferedPartitions()[:len(rows)]
	w.dealer.deal(w.Key.Integers(w.integers, keys, rows), rows, partitions)
	w.buffer.largest = max(w.buffer.largest, addSizes(memory.SpanOf(w.buffer.bytes), start, partitions, w.offsets[1:]))
	w.measure.Records += int64(len(rows))
	w.measure.Bytes += int64(w.buffer.used - start)
	if w.Keys != nil {
		w.Keys.AddBatch(w.Key, keys, rows)
	}
}

// addSizes adds the sizes of the short records from a place on to those of their partitions.
func addSizes(bytes memory.Span, at int, partitions []uint32, sizes []int64) (largest int) {
	for i := len(partitions) - 1; i >= 0; i-- {
		size := shortHeader + int(bytes.Byte(at)) + int(bytes.Byte(at+1))
		sizes[partitions[i]] += int64(size)
		at, largest = at+size, max(largest, size)
	}
	return largest
}
