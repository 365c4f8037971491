package join

import (
	"math"
	"math/bits"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/shuffle"
)

// Blocks cuts integer keys into ranges of this width, a power of two, which are dealt out to partitions in turn. With 0 keys are hashed.
type Blocks uint64

func (b Blocks) of(key int64) uint64 { return uint64(key) >> (bits.TrailingZeros64(uint64(b)) & 63) }

// Partition returns which of so many has an encoded key.
func (b Blocks) Partition(encoded []byte, partitions int) int {
	return int(b.of(codec.IntegerOf(encoded)) % uint64(partitions))
}

// KeyRange is the least and the greatest of some integer keys.
type KeyRange struct{ Least, Greatest int64 }

// NoKeys is the range of none.
func NoKeys() KeyRange { return KeyRange{math.MaxInt64, math.MinInt64} }

// Widen takes in the keys of a batch.
func (r *KeyRange) Widen(key *codec.Key, b *batch.Batch) {
	var room [batch.Max]int64
	integers := key.Integers(room[:], b.Keys, b.Rows)
	for _, row := range b.Rows {
		n := *batch.At[int64](integers, row)
		r.Least, r.Greatest = min(r.Least, n), max(r.Greatest, n)
	}
}

// maxMoves is several times as many blocks as a task in key order meets.
const maxMoves = 32

// window is the matcher for a probe side that comes in the order of its keys, more or less. It holds one block of the build side,
// and moves to that of each row. Once it has moved too often, the rows of other blocks are stored, to be joined by partition.
type window struct {
	matching
	blocks Blocks
	stored shuffle.Side
	// strays is nil in a trial.
	strays *Store
	// lend gives each matcher the same memory.
	lend    func(take func())
	buffer  []byte
	scratch *scratch
	out     *output

	current  matcher
	block    uint64
	moves    int
	integers [batch.Max]int64
	part     batch.Batch
}

func newWindow(m matching, shared *Shared, strays *shuffle.Writer, s *scratch) *window {
	t, side := m.step.Task, 1-m.build
	w := &window{
		matching: m, blocks: shared.Blocks, stored: shared.Stored, buffer: t.Buffer(), lend: t.SetAside(sortingBuffers, sortingShares),
		scratch: s, out: newOutput(m.Spec, m.step, side, m.emit),
	}
	if strays != nil {
		w.strays = NewStore(m.Spec, m.step, side, strays, nil)
	}
	return w
}

// probe cuts the batch into runs of one block. An integer is never NULL, so all rows are candidates.
func (w *window) probe(b *batch.Batch, _ []int32) error {
	integers := w.Key.Integers(w.integers[:], b.Keys, b.Rows)
	for rest := b.Rows; len(rest) > 0; {
		block, n := w.blocks.of(*batch.At[int64](integers, rest[0])), 1
		for n < len(rest) && w.blocks.of(*batch.At[int64](integers, rest[n])) == block {
			n++
		}
		w.part = *b
		w.part.Rows, rest = rest[:n], rest[n:]
		if err := w.probeIn(block, &w.part); err != nil {
			return err
		}
	}
	return nil
}

func (w *window) probeIn(block uint64, b *batch.Batch) error {
	switch {
	case w.current != nil && block == w.block:
	case w.moves < maxMoves:
		if err := w.moveTo(block); err != nil {
			return err
		}
	case w.strays != nil:
		w.step.RecordsIn -= int64(len(b.Rows)) // They count when they are read.
		return w.strays.Write(b)
	default:
		return nil
	}
	return w.current.probe(b, b.Rows)
}

func (w *window) moveTo(block uint64) (err error) {
	t := w.step.Task
	place, locate, line := t.Place, t.Locate, t.Line
	err = w.finish(false)
	t.Place, t.Locate, t.Line = place, locate, line
	if err != nil {
		return err
	}
	w.block, w.records = block, w.recordsOf(block)
	w.moves++
	w.lend(func() { w.current, err = newMatcher(w.matching, w.scratch, w.out) })
	return err
}

// recordsOf leaves out the other blocks of the partition.
func (w *window) recordsOf(block uint64) shuffle.Records {
	partition := int(block % uint64(w.stored.Partitions()))
	all := w.stored.Part(w.step.Task, w.buffer, shuffle.Slice{From: partition, To: partition + 1}, new(int64))
	return func(visit func([]shuffle.Record) error) error {
		return all(func(records []shuffle.Record) error {
			kept := records[:0]
			for _, r := range records {
				if w.blocks.of(codec.IntegerOf(r.Key)) == block {
					kept = append(kept, r)
				}
			}
			return visit(kept)
		})
	}
}

func (w *window) finish(bool) error {
	if w.current == nil {
		return nil
	}
	return w.step.Fail(w.current.finish(false))
}
