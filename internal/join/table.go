package join

import (
	"encoding/binary"
	"math/bits"

	"github.com/mr2/mr2/internal/base/memory"
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/hashtable"
	"github.com/mr2/mr2/internal/schema"
)

// Table is a build side, outside the heap. Any number of tasks may probe it.
//
// # The index
//
// An index gives each key a head: the number of one of its rows. Integers that lie close together have a bit each, and a
// key's rank among the set bits finds its head. That keeps their order, so sorted input probes it in one sweep.
// Any other keys are in a hashtable.Table.
//
// # The rows
//
// The rows of a key form a ring through next, and the head is the last. Values that hold no pointer lie
// as Go lays them out. Others stay encoded and are decoded for each match, which so gets a copy of its own.
type Table struct {
	*Spec
	side int
	// longest is the size of the largest of its rows, encoded.
	rows, longest int
	// isFar is set if it outgrows the caches of one core.
	isFar bool

	least  int64
	shift  shift
	bits   []uint64
	ranks  []uint32
	heads  []int32 // by rank; nil if that is the head itself
	hashed *hashtable.Table

	// next is nil if no key repeats, or no values are kept.
	next  []int32
	raw   batch.Vector
	isRaw bool
	// An encoded value lies at its offset or, if all are of about one size, at a multiple of stride.
	offsets []uint32
	stride  uint32
	encoded []byte
}

const lengthSize = 4

func (t *Table) rank(at uint64) int32 {
	return int32(t.ranks[at/64]) + int32(bits.OnesCount64(t.bits[at/64]&(1<<(at%64)-1)))
}

func (t *Table) rankOf(key int64) int32 { return t.rank(uint64(t.shift.of(key) - t.least)) }

func (t *Table) offsetOf(row int32) uint32 {
	if t.stride == 0 {
		return t.offsets[row]
	}
	return uint32(row) * t.stride
}

func (t *Table) value(row int32) []byte {
	stored := t.encoded[t.offsetOf(row):]
	return stored[lengthSize : lengthSize+binary.LittleEndian.Uint32(stored)]
}

// prefetch starts loading the first row of each head's key.
func (t *Table) prefetch(heads []int32, s *scratch) {
	const typicalRow = 31
	if !t.isFar || len(heads) == 0 {
		return
	}
	offsets := s.offsets[:len(heads)]
	for i, row := range heads {
		if t.next != nil {
			row = t.next[row]
		}
		if t.isRaw {
			offsets[i] = uint32(row) * uint32(t.raw.Stride)
		} else {
			offsets[i] = t.offsetOf(row)
		}
	}
	rows := t.encoded
	if t.isRaw {
		rows = schema.Vector[byte](t.raw.First, 1)
	}
	memory.Prefetch(memory.SpanOf(rows), &offsets[0], 4, len(offsets), typicalRow)
}

// find returns the rows whose keys are in the table, and the head of each.
func (t *Table) find(keys batch.Vector, rows []int32, s *scratch) (hits, heads []int32) {
	n := 0
	if t.hashed != nil {
		s.keys.Set(t.Key, keys, rows)
		t.hashed.Find(&s.keys, s.values[:], s.isNew[:])
		for i, row := range rows {
			s.hits[n], s.heads[n] = row, *schema.At[int32](s.values[i])
			n += batch.Count(!s.isNew[i])
		}
		return s.hits[:n], s.heads[:n]
	}
	n = s.findInBits(t.Key, keys, rows, t.bits, t.least, t.shift)
	heads = s.heads[:n]
	for i, at := range heads {
		heads[i] = t.rank(uint64(at))
	}
	for i := 0; t.heads != nil && i < n; i++ {
		heads[i] = t.heads[heads[i]]
	}
	return s.hits[:n], heads
}
