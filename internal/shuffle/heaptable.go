package shuffle

import (
	"github.com/zeebo/xxh3"

	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
)

// heapTable merges, as they are emitted, values that point into the heap and so cannot lie in a table.
// It is small, and serves the few keys of a summary.
type heapTable struct {
	shape  *schema.Shape
	merge  codec.Merge
	arena  *schema.Arena
	detach schema.Detach
	// measure is nil if merging cannot make a value grow.
	measure func(schema.Ref) int
	// slots hold an entry's number plus one, by open addressing. keys has the entries' own, end to end.
	slots   []int32
	entries []heapEntry
	keys    []byte
	// spare is what is left of a vector of totals.
	spare, next schema.Ref
	spares      int
	// size bounds the memory of the entries, and may reach limit.
	size, limit int
	seen        int
}

type heapEntry struct {
	hash, keyStart, keyEnd uint32
	total                  schema.Ref
}

const (
	maxHeapTable = 4 << 20
	// entryOverhead is about what an entry and its slots take, with room to grow.
	entryOverhead = 80
	vectorBytes   = 8 << 10
)

func newHeapTable(spec *Spec, arena *schema.Arena, limit int) *heapTable {
	shape := spec.Values[0]
	t := &heapTable{shape: shape, merge: spec.Merge, arena: arena, detach: schema.NewDetach(shape.Go), slots: make([]int32, 16), next: schema.New(shape.Go), limit: limit}
	if shape.Root.Contains(func(t *schema.Type) bool {
		return t.Kind == schema.String || t.Kind == schema.Bytes || t.Kind == schema.Marshaled || t.Kind >= schema.Slice
	}) {
		t.measure = codec.NewMeasure(shape.Go)
	}
	return t
}

// own copies a value, whose sender may reuse it.
func (t *heapTable) own(dst, value schema.Ref) schema.Ref {
	if t.shape.Root.Copy(dst, value); t.detach != nil {
		t.detach(dst, t.arena)
	}
	return dst
}

func (t *heapTable) keyOf(e *heapEntry) []byte { return t.keys[e.keyStart:e.keyEnd] }

// find returns the slot that has a key, or the free one where it belongs.
func (t *heapTable) find(key []byte, hash uint32) *int32 {
	for at := hash; ; at++ {
		slot := &t.slots[at&uint32(len(t.slots)-1)]
		if *slot == 0 || t.entries[*slot-1].hash == hash && string(t.keyOf(&t.entries[*slot-1])) == string(key) {
			return slot
		}
	}
}

// push reports whether the pair was merged away.
func (t *heapTable) push(key []byte, value schema.Ref) bool {
	if t.seen++; t.measure != nil {
		t.size += t.measure(value)
	}
	hash := uint32(xxh3.Hash(key))
	slot := t.find(key, hash)
	if *slot != 0 {
		if t.detach != nil {
			value = t.own(t.next, value)
		}
		t.merge(t.entries[*slot-1].total, value)
		return true
	}
	t.keys, t.size = append(t.keys, key...), t.size+2*len(key)+entryOverhead+int(t.shape.Go.Size())+16*len(t.shape.Leaves)
	t.entries = append(t.entries, heapEntry{hash, uint32(len(t.keys) - len(key)), uint32(len(t.keys)), t.own(t.newTotal(), value)})
	if *slot = int32(len(t.entries)); t.measure != nil {
		t.size += pinnedByText
	}
	if 3*len(t.entries) > len(t.slots) {
		t.slots = make([]int32, 2*len(t.slots))
		for i := range t.entries {
			*t.find(t.keyOf(&t.entries[i]), t.entries[i].hash) = int32(i + 1)
		}
	}
	return false
}

func (t *heapTable) newTotal() schema.Ref {
	if size := t.shape.Go.Size(); t.spares > 0 {
		t.spare, t.spares = t.spare.Add(size), t.spares-1
	} else {
		t.spares = min(len(t.entries), vectorBytes/int(size+1))
		t.spare = schema.NewVector(t.shape.Go, t.spares+1)
	}
	return t.spare
}

// pinnedByText is the most that a short string keeps alive.
const pinnedByText = 16 << 10

// drain writes every pair out, and reports whether keys repeated enough to go on.
func (t *heapTable) drain(write func(key []byte, value schema.Ref) error) (paysOff bool, _ error) {
	for i := range t.entries {
		if err := write(t.keyOf(&t.entries[i]), t.entries[i].total); err != nil {
			return false, err
		}
	}
	paysOff = 2*len(t.entries) < t.seen
	clear(t.slots)
	clear(t.entries)
	t.entries, t.keys, t.spare, t.spares, t.size, t.seen = t.entries[:0], t.keys[:0], schema.Ref{}, 0, 0, 0
	return paysOff, nil
}
