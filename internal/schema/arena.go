package schema

import (
	"reflect"
	"time"
	"unsafe"

	"github.com/mr2/mr2/internal/base/memory"
)

// A kept record pins its slab and at most two chunks: under 16 KiB.
const (
	chunkSize   = 6 << 10
	maxInChunk  = 1 << 10
	slabCells   = 128
	slabPayload = 4 << 10
	// MaxNew is the most values that New cuts from a slab.
	MaxNew   = 64
	wordSlab = 4 * MaxNew
)

// Arena cuts the strings, bytes and cells that users receive from small heap
// chunks. Nothing is ever handed out twice, so users may keep all of it. The
// zero Arena is ready.
type Arena struct {
	chunk     []byte
	chunkUsed int
	slab      []Cell
	slabUsed  int
	payload   int // encoded size of the rows in slab
	// What New has left of its slabs.
	words []uint64
	texts []string
	times []time.Time
	// Scratch space of the key decoder.
	Scratch, Ascending []byte
}

// Bytes returns a copy of b that is not nil.
func (a *Arena) Bytes(b []byte) []byte {
	if len(b) >= len(a.chunk)-a.chunkUsed {
		if len(b) > maxInChunk {
			a.texts = nil // A kept neighbour would pin it.
			return append([]byte(nil), b...)
		}
		size := chunkSize
		if a.slab == nil { // With no records about, a kept value pins one chunk.
			size *= 2
		}
		// Chunks start small, so that a job of ten rows allocates little.
		a.chunk, a.chunkUsed = make([]byte, min(size, 4*len(a.chunk)+len(b)+64)), 0
	}
	start := a.chunkUsed
	a.chunkUsed += copy(a.chunk[start:], b)
	return a.chunk[start:a.chunkUsed:a.chunkUsed]
}

// String returns a copy of b.
func (a *Arena) String(b []byte) string {
	const short = 2 * memory.Slack // One size for all spares the branches of a copy.
	if len(b) > short || cap(b) < short || a.Room() <= short {
		return View(a.Bytes(b))
	}
	a.Tail().Fill(0, memory.SpanOf(b), short)
	return a.Take(len(b))
}

//go:noinline
func (a *Arena) row(r Ref, schema *Columns, size int) Ref {
	row, n := At[Row](r), len(schema.Names)
	a.payload += size
	if a.slabUsed+n >= len(a.slab) || a.payload > slabPayload {
		rowsExpected := slabPayload / max(size, 1)
		a.slab, a.slabUsed, a.payload = make([]Cell, max(n+1, min(slabCells, n*rowsExpected))), 0, size
	}
	row.schema, row.cells = schema, &a.slab[a.slabUsed]
	a.slabUsed += n
	return Ref{unsafe.Pointer(row.cells)}
}

// Row returns a row of NULLs. What it will hold is unknown, so it counts as a typical row.
func (a *Arena) Row(schema *Columns) (row Row) {
	a.row(RefOf(&row), schema, 64)
	return row
}

// Room returns how many bytes Tail has.
func (a *Arena) Room() int { return len(a.chunk) - a.chunkUsed }

// Tail returns the free end of the chunk, to fill and then Take.
func (a *Arena) Tail() memory.Span { return memory.SpanOf(a.chunk).From(a.chunkUsed) }

// Take returns the first n bytes of Tail as a string.
func (a *Arena) Take(n int) string {
	text := a.Tail().Text(0, n)
	a.chunkUsed += n
	return text
}

// New returns n zero values, for a pointer or a slice.
func (a *Arena) New(t *Type, n int) Ref {
	switch {
	case n > MaxNew:
	case t.PointerFree && t.Size <= 32:
		return cut(&a.words, (n*int(t.Size)+7)/8, wordSlab)
	case t.Kind == String:
		return cut(&a.texts, n, MaxNew)
	case t.Kind == Time:
		return cut(&a.times, n, MaxNew)
	case n == 1:
		return New(t.Go)
	}
	return NewVector(t.Go, n)
}

func cut[T any](slab *[]T, n, size int) Ref {
	if len(*slab) < max(1, n) {
		*slab = make([]T, size)
	}
	first := &(*slab)[0]
	*slab = (*slab)[n:]
	return RefOf(first)
}

// NewVector allocates n zero values of type t, one after another.
func NewVector(t reflect.Type, n int) Ref {
	return Ref{reflect.MakeSlice(reflect.SliceOf(t), n, n).UnsafePointer()}
}
