package shuffle

import (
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
	totals  map[string]schema.Ref
	keys    []string
	next    schema.Ref
	// size bounds the memory of the entries, and may reach limit.
	size, limit int
	seen        int
}

const (
	maxHeapTable = 4 << 20
	// entryOverhead is about what a Go map and the list of keys take for an entry.
	entryOverhead = 80
)

func newHeapTable(spec *Spec, arena *schema.Arena, limit int) *heapTable {
	shape := spec.Values[0]
	t := &heapTable{shape: shape, merge: spec.Merge, arena: arena, detach: schema.NewDetach(shape.Go), totals: map[string]schema.Ref{}, next: schema.New(shape.Go), limit: limit}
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

// push reports whether the pair was merged away.
func (t *heapTable) push(key []byte, value schema.Ref) bool {
	if t.seen++; t.measure != nil {
		t.size += t.measure(value)
	}
	total, found := t.totals[string(key)]
	if found {
		if t.detach != nil {
			value = t.own(t.next, value)
		}
		t.merge(total, value)
		return true
	}
	t.keys, t.size = append(t.keys, string(key)), t.size+len(key)+entryOverhead+int(t.shape.Go.Size())+16*len(t.shape.Leaves)
	if t.totals[t.keys[len(t.keys)-1]] = t.own(schema.New(t.shape.Go), value); t.measure != nil {
		t.size += pinnedByText
	}
	return false
}

// pinnedByText is the most that a short string keeps alive.
const pinnedByText = 16 << 10

// drain writes every pair out, and reports whether keys repeated enough to go on.
func (t *heapTable) drain(write func(key []byte, value schema.Ref) error) (paysOff bool, _ error) {
	for _, key := range t.keys {
		if err := write(schema.ViewBytes(key), t.totals[key]); err != nil {
			return false, err
		}
	}
	paysOff = 2*len(t.keys) < t.seen
	clear(t.totals)
	t.keys, t.size, t.seen = nil, 0, 0
	return paysOff, nil
}
