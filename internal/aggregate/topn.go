package aggregate

import (
	"cmp"
	"container/heap"
	"encoding/binary"
	"slices"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/hashtable"
	"github.com/mr2/mr2/internal/schema"
)

// TopN remembers the best ranks that a task has passed on for each key, since a row below n of them cannot be among its first n.
type TopN struct {
	n           int
	group, rank *codec.Key
	// table has the number of each key's heap, plus one. It is nil once it has turned out to be of no use.
	table *hashtable.Table
	heaps []rankHeap
	// size is about their bytes. Of the rows that it has seen, so many were dropped.
	size, seen, dropped int

	keys    hashtable.Keys
	slots   []schema.Ref
	isNew   []bool
	kept    []int32
	encoded []byte
}

// maxTopNSize bounds its memory. Past it, more rows are shuffled.
const maxTopNSize = 2 << 20

// rank is the start of an encoded one, in the same order.
type rank [rankSize / 8]uint64

const rankSize = 24

func (a *rank) compare(b *rank) int {
	for i := range a {
		if a[i] != b[i] {
			return cmp.Compare(a[i], b[i])
		}
	}
	return 0
}

// NewTopN takes the codecs of keys and of ranks.
func NewTopN(n int, group, rank *codec.Key) *TopN {
	return &TopN{n: n, group: group, rank: rank, table: hashtable.New(1)}
}

// Admit returns the rows that may yet be among the first.
func (r *TopN) Admit(keys, ranks batch.Vector, rows []int32) []int32 {
	if r.n == 0 {
		return nil
	} else if r.size >= maxTopNSize && r.dropped < r.seen/8 {
		r.table, r.heaps = nil, nil
	}
	if r.table == nil {
		return rows
	}
	r.findHeaps(keys, rows)
	r.kept = r.kept[:0]
	for i, row := range rows {
		if number := *schema.At[int](r.slots[i]); number == 0 || r.admit(&r.heaps[number-1], ranks.At(row)) {
			r.kept = append(r.kept, row)
		}
	}
	r.seen += len(rows)
	r.dropped += len(rows) - len(r.kept)
	return r.kept
}

func (r *TopN) findHeaps(keys batch.Vector, rows []int32) {
	const perKey = 96
	r.keys.Set(r.group, keys, rows)
	r.slots, r.isNew = slices.Grow(r.slots[:0], len(rows))[:len(rows)], slices.Grow(r.isNew[:0], len(rows))[:len(rows)]
	r.table.Reserve(&r.keys)
	if r.size >= maxTopNSize {
		r.table.Find(&r.keys, r.slots, r.isNew)
		return
	}
	r.table.Insert(&r.keys, r.slots, r.isNew)
	for i, slot := range r.slots {
		if r.isNew[i] {
			r.heaps = append(r.heaps, nil)
			*schema.At[int](slot) = len(r.heaps)
			r.size += perKey + hashtable.LongSize(r.keys.Encoded(i))
		}
	}
}

func (r *TopN) admit(ranks *rankHeap, value schema.Ref) bool {
	var next rank
	var padded [rankSize]byte
	r.encoded = r.rank.Append(r.encoded[:0], value)
	copy(padded[:], r.encoded)
	for i := range next {
		next[i] = binary.BigEndian.Uint64(padded[8*i:])
	}
	if len(*ranks) < r.n {
		r.grow(ranks, next)
		return true
	}
	order := next.compare(&(*ranks)[0])
	if order < 0 {
		(*ranks)[0] = next
		heap.Fix(ranks, 0)
	}
	return order < 0 || order == 0 && len(r.encoded) > rankSize // Of equal ranks the earlier wins.
}

func (r *TopN) grow(ranks *rankHeap, next rank) {
	if r.size >= maxTopNSize {
		return
	}
	r.size += rankSize
	*ranks = append(*ranks, next)
	if len(*ranks) == r.n {
		heap.Init(ranks)
	}
}

// rankHeap has its worst rank first, once it is full. From then on it keeps its size.
type rankHeap []rank

func (h *rankHeap) Len() int           { return len(*h) }
func (h *rankHeap) Less(i, j int) bool { return (*h)[i].compare(&(*h)[j]) > 0 }
func (h *rankHeap) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *rankHeap) Push(any)           { panic("a full heap of ranks cannot grow") }
func (h *rankHeap) Pop() any           { panic("a full heap of ranks cannot shrink") }
