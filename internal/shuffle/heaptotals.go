package shuffle

import (
	"github.com/mr2/mr2/internal/base/memory"
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
)

const (
	maxHeapTotals = 16 << 20
	vectorBytes   = 64 << 10
	// pinnedByText is the most that a short string keeps alive.
	pinnedByText = 16 << 10
)

// heapTotals holds the totals that point into the heap, and so cannot lie in a table. A slot has a total's number instead.
//
// A string that came from the input would keep its neighbours alive, so a total gets a copy of its own.
// Where strings lie deeper, as in a slice, the neighbours are counted instead.
type heapTotals struct {
	shape  *schema.Shape
	detach schema.Detach
	// texts are the offsets of a total's strings.
	texts []uintptr
	// measure is nil if a total can hold nothing else that grows.
	measure  func(schema.Ref) int
	overhead int

	totals []schema.Ref
	arena  schema.Arena
	// spare is what is left of a vector of totals.
	spare, next schema.Ref
	spares      int
	before      []string
	// size bounds the memory of the totals, and may reach limit.
	size, limit int
}

func newHeapTotals(shape *schema.Shape, limit int) *heapTotals {
	h := &heapTotals{shape: shape, detach: schema.NewDetach(shape.Go), next: schema.New(shape.Go), limit: min(limit, maxHeapTotals)}
	const perTotal = 32 // its address in a slice that grows, and its key while the table is drained
	h.overhead = perTotal + int(shape.Go.Size())
	grows := func(t *schema.Type) bool {
		return t.Kind == schema.String || t.Kind == schema.Bytes || t.Kind == schema.Marshaled || t.Kind >= schema.Slice
	}
	for _, leaf := range shape.Leaves {
		offset, isText := leaf.Type.TextOffset()
		switch {
		case isText && shape.Schema == nil:
			h.texts = append(h.texts, leaf.Offset+offset)
		case leaf.Type.Contains(grows):
			h.measure = codec.NewMeasure(shape.Go)
		case !leaf.Type.PointerFree:
			h.overhead += 2 * int(leaf.Type.NonNull().Size)
		}
	}
	if h.measure != nil {
		h.overhead += pinnedByText
	}
	return h
}

func (h *heapTotals) isFull() bool { return h != nil && h.size >= h.limit }

func (h *heapTotals) reset() {
	if h != nil {
		clear(h.totals)
		h.totals, h.spare, h.spares, h.size = h.totals[:0], schema.Ref{}, 0, 0
	}
}

// fold turns the folder's slots into totals, and folds the values into those.
func (h *heapTotals) fold(f *folder, values batch.Vector, rows []int32) {
	h.before = h.before[:0]
	for i, slot := range f.totals {
		if f.isNew[i] {
			*schema.At[int](slot) = len(h.totals)
			h.totals = append(h.totals, h.newTotal())
			h.size += h.overhead
		}
		f.totals[i] = h.totals[*schema.At[int](slot)]
		for _, offset := range h.texts {
			h.before = append(h.before, f.totals[i].Add(offset).Text())
		}
	}
	if f.add != nil {
		f.add(f.totals, values, rows)
	}
	for i, row := range rows {
		measured := f.totals[i]
		if f.add == nil {
			measured = values.At(row)
			h.merge(f, i, measured)
		}
		if h.measure != nil {
			h.size += h.measure(measured)
		}
	}
	h.copyNewTexts(f.totals)
}

func (h *heapTotals) merge(f *folder, i int, value schema.Ref) {
	if f.isNew[i] {
		h.own(f.totals[i], value)
		return
	}
	if h.detach != nil {
		value = h.own(h.next, value)
	}
	f.Fold.Merge(f.totals[i], value)
}

// own copies a value, whose sender may reuse it.
func (h *heapTotals) own(dst, value schema.Ref) schema.Ref {
	h.shape.Root.Copy(dst, value)
	if h.detach != nil {
		h.detach(dst, &h.arena)
	}
	return dst
}

func (h *heapTotals) copyNewTexts(totals []schema.Ref) {
	for j, offset := range h.texts {
		for i, total := range totals {
			text, before := schema.At[string](total.Add(offset)), h.before[i*len(h.texts)+j]
			if len(*text) > 0 && memory.SpanOfText(*text) != memory.SpanOfText(before) {
				*text = h.arena.String(schema.ViewBytes(*text))
				h.size += len(*text)
			}
		}
	}
}

func (h *heapTotals) newTotal() schema.Ref {
	size := h.shape.Go.Size()
	if h.spares > 0 {
		h.spare, h.spares = h.spare.Add(size), h.spares-1
	} else {
		h.spares = min(len(h.totals), vectorBytes/int(size+1))
		h.spare = schema.NewVector(h.shape.Go, h.spares+1)
		// A new page that is read first is copied when it is written, which interrupts every other core.
		clear(schema.Vector[byte](h.spare, (h.spares+1)*int(size)))
	}
	return h.spare
}
