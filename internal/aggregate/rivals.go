package aggregate

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/hashtable"
	"github.com/mr2/mr2/internal/schema"
)

// Rivals remembers the best ranks that a task has passed on for each key, since a row below n of them cannot be among its first n.
type Rivals struct {
	n           int
	group, rank *codec.Key
	// table has the number of each key's heap, plus one. It is nil once it has turned out to be of no use.
	table *hashtable.Table
	// Each heap has its worst rank first.
	heaps [][]rank
	// size is about their bytes. Of the rows that it has seen, so many were dropped.
	size, seen, dropped int

	keys    hashtable.Keys
	slots   []schema.Ref
	isNew   []bool
	kept    []int32
	encoded []byte
}

// maxRivals bounds their memory. Past it, more rows are shuffled.
const maxRivals = 2 << 20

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

// NewRivals takes the codecs of keys and of ranks.
func NewRivals(n int, group, rank *codec.Key) *Rivals {
	return &Rivals{n: n, group: group, rank: rank, table: hashtable.New(1)}
}

// Admit returns the rows that may yet be among the first.
func (r *Rivals) Admit(keys, ranks batch.Vector, rows []int32) []int32 {
	if r.n == 0 {
		return nil
	} else if r.size >= maxRivals && r.dropped < r.seen/8 {
		r.table, r.heaps = nil, nil
	}
	if r.table == nil {
		return rows
	}
	r.findHeaps(keys, rows)
	r.kept = r.kept[:0]
	for i, row := range rows {
		if heap := *schema.At[int](r.slots[i]); heap == 0 || r.admit(&r.heaps[heap-1], ranks.At(row)) {
			r.kept = append(r.kept, row)
		}
	}
	r.seen += len(rows)
	r.dropped += len(rows) - len(r.kept)
	return r.kept
}

func (r *Rivals) findHeaps(keys batch.Vector, rows []int32) {
	const perKey = 96
	r.keys.Set(r.group, keys, rows)
	r.slots, r.isNew = slices.Grow(r.slots[:0], len(rows))[:len(rows)], slices.Grow(r.isNew[:0], len(rows))[:len(rows)]
	r.table.Reserve(&r.keys)
	if r.size >= maxRivals {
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

func (r *Rivals) admit(heap *[]rank, value schema.Ref) bool {
	var next rank
	var padded [rankSize]byte
	r.encoded = r.rank.Append(r.encoded[:0], value)
	copy(padded[:], r.encoded)
	for i := range next {
		next[i] = binary.BigEndian.Uint64(padded[8*i:])
	}
	if len(*heap) < r.n {
		r.grow(heap, next)
		return true
	}
	order := next.compare(&(*heap)[0])
	if order < 0 {
		replaceWorst(*heap, next)
	}
	return order < 0 || order == 0 && len(r.encoded) > rankSize // Of equal ranks the earlier wins.
}

func (r *Rivals) grow(heap *[]rank, next rank) {
	if r.size >= maxRivals {
		return
	}
	r.size += rankSize
	*heap = append(*heap, next)
	if len(*heap) == r.n {
		slices.SortFunc(*heap, func(a, b rank) int { return b.compare(&a) })
	}
}

func replaceWorst(heap []rank, next rank) {
	at := 0
	for child := 1; child < len(heap); at, child = child, 2*child+1 {
		if child+1 < len(heap) && heap[child+1].compare(&heap[child]) > 0 {
			child++
		}
		if heap[child].compare(&next) <= 0 {
			break
		}
		heap[at] = heap[child]
	}
	heap[at] = next
}
