package shuffle

import (
	"math/bits"

	"github.com/mr2/mr2/internal/base/memory"
)

// buffer holds stored records at the front of a region, and keeps room behind
// them for laying them out again.
type buffer struct {
	bytes []byte
	used  int
	count int
	// largest is the size of the largest stored record.
	largest int
	// A record costs its size times copies, plus overhead.
	copies, overhead int
	room             int
	sorter           radixSorter
}

// slack covers the alignment of what follows the records, and reading them by the word.
const slack = 4 * entrySize

func newBuffer(region []byte, copies, overhead int) buffer {
	return buffer{bytes: region, copies: copies, overhead: overhead, room: len(region) - slack, sorter: radixSorter{bytes: region}}
}

func (b *buffer) fits(size int) bool { return size*b.copies+b.overhead <= b.room }

// tooLarge reports whether a record must become a run of its own.
func (b *buffer) tooLarge(size int) bool { return size > len(b.bytes)/4 }

// took accounts for a record that lies at the end already.
func (b *buffer) took(size int) {
	b.used += size
	b.count++
	b.room -= size*b.copies + b.overhead
	b.largest = max(b.largest, size)
}

// takeShort completes a record that was encoded at the end. It reports false if that is long, or has outgrown the buffer.
func (b *buffer) takeShort(stored []byte, keyLen int) bool {
	valueLen := len(stored) - shortHeader - keyLen
	if max(keyLen, valueLen) >= longMark || !b.fits(len(stored)) || &stored[0] != &b.bytes[b.used] {
		return false
	}
	stored[0], stored[1] = byte(keyLen), byte(valueLen)
	b.took(len(stored))
	return true
}

// add stores a record that fits. Its bytes may overlap their new place, if they move right.
func (b *buffer) add(r Record) {
	dst := b.bytes[b.used:]
	header := headerSize(len(r.Key), len(r.Value))
	copy(dst[header+len(r.Key):], r.Value)
	copy(dst[header:], r.Key)
	appendHeader(dst[:0], r)
	b.took(header + len(r.Key) + len(r.Value))
}

func (b *buffer) reset() { b.used, b.count, b.largest, b.room = 0, 0, 0, len(b.bytes)-slack }

// free returns the aligned space behind the records.
func (b *buffer) free() []byte { return b.bytes[(b.used+entrySize-1)&^(entrySize-1):] }

// takeWhole accounts for the whole records, as far as they fit, among n bytes that
// were put at the end. It returns the size of the next, or 0 if that is not known.
func (b *buffer) takeWhole(n int) (next int) {
	bytes, at, end, room, count, largest := memory.SpanOf(b.bytes), b.used, b.used+n, b.room, b.count, b.largest
	for ; end-at >= longHeader || end-at >= shortHeader && bytes.Byte(at) != longMark; next = 0 {
		header, key, value := sizesAt(bytes, at)
		if next = header + key + value; next > end-at || next*b.copies+b.overhead > room {
			break
		}
		at, room, count, largest = at+next, room-next*b.copies-b.overhead, count+1, max(largest, next)
	}
	b.used, b.room, b.count, b.largest = at, room, count, largest
	return next
}

// entries lists the records in the order they came, with as many spare entries.
// All keys share their first depth bytes, and maybe more.
func (b *buffer) entries() (entries, spare []entry, depth int) {
	all, bytes := memory.As[entry](b.free()), memory.SpanOf(b.bytes)
	entries, spare = all[:b.count], all[b.count:2*b.count]
	if b.count == 0 {
		return entries, spare, 0
	}
	header, firstSize, _ := sizesAt(bytes, 0)
	first, second, at := bytes.Word(header), bytes.Word(header+8), 0
	var firstVaries, secondVaries uint64
	for i := range entries {
		header, key, value := sizesAt(bytes, at)
		at += header
		entries[i].key, entries[i].packed = uint32(at), uint32(key<<1|header&1)
		firstVaries, secondVaries = firstVaries|(bytes.Word(at)^first), secondVaries|(bytes.Word(at+8)^second)
		at += key + value
	}
	if depth = bits.TrailingZeros64(firstVaries) / 8; depth == 8 {
		depth += bits.TrailingZeros64(secondVaries) / 8
	}
	return entries, spare, min(depth, firstSize)
}

// sorted returns the records in key order.
func (b *buffer) sorted() *sortedStream {
	entries, spare, depth := b.entries()
	b.sorter.sort(entries, spare, depth)
	return &sortedStream{buffer: b, entries: entries}
}

// lookahead is how many records are on their way into the cache while as many are used.
const lookahead = 64

// maxPrefetch is how much of a record is asked for ahead.
const maxPrefetch = 256

// sortedStream reads a buffer in the order of its entries.
type sortedStream struct {
	buffer  *buffer
	entries []entry
	batch   [lookahead]Record
}

// Next implements Stream.
func (s *sortedStream) Next() ([]Record, error) {
	entries, bytes := s.entries[:min(lookahead, len(s.entries))], memory.SpanOf(s.buffer.bytes)
	batch := s.batch[:len(entries)]
	for i := range batch {
		at, key := int(entries[i].key), entries[i].keyLen()
		value := int(bytes.Byte(at - 1))
		if entries[i].packed&1 != 0 {
			value = int(uint32(bytes.Word(at - 4)))
		}
		batch[i].Key, batch[i].Value = bytes.Slice(at, key), bytes.Slice(at+key, value)
	}
	// Prefetching comes last, or the loads above would queue behind it. It reaches
	// past the record, as decoding does.
	if s.entries = s.entries[len(entries):]; len(s.entries) > 0 {
		memory.Prefetch(bytes, &s.entries[0].key, entrySize, min(lookahead, len(s.entries)),
			min(s.buffer.used/s.buffer.count, maxPrefetch)-shortHeader+memory.Slack)
	}
	return batch, nil
}
