package shuffle

import (
	"github.com/mr2/mr2/internal/memory"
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
	sorter           radixSorter
}

// slack covers the alignment of what follows the records.
const slack = 2 * entrySize

func newBuffer(region []byte, copies, overhead int) buffer {
	return buffer{bytes: region, copies: copies, overhead: overhead, sorter: radixSorter{bytes: region}}
}

func (b *buffer) fits(size int) bool {
	return (b.used+size)*b.copies+(b.count+1)*b.overhead+slack <= len(b.bytes)
}

// tooLarge reports whether a record must become a run of its own.
func (b *buffer) tooLarge(size int) bool { return size > len(b.bytes)/4 }

// took accounts for a record that lies at the end already.
func (b *buffer) took(size int) {
	b.used += size
	b.count++
	b.largest = max(b.largest, size)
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

func (b *buffer) reset() { b.used, b.count, b.largest = 0, 0, 0 }

// free returns the aligned space behind the records.
func (b *buffer) free() []byte { return b.bytes[(b.used+entrySize-1)&^(entrySize-1):] }

// entries lists the records in the order they came, with as many spare entries.
func (b *buffer) entries() (entries, spare []entry) {
	all := memory.As[entry](b.free())
	entries, spare = all[:b.count], all[b.count:2*b.count]
	at := 0
	for i := range entries {
		key, value, end := bounds(b.bytes[at:])
		entries[i] = entry{key: uint32(at + key), packed: uint32(value-key)<<1 | uint32(key&1)}
		at += end
	}
	return entries, spare
}

// sorted returns the records in key order.
func (b *buffer) sorted() *sortedStream {
	entries, spare := b.entries()
	b.sorter.sort(entries, spare)
	return &sortedStream{bytes: b.bytes, entries: entries}
}

// lookahead is how many records are on their way into the cache while as many are used.
const lookahead = 16

// sortedStream reads a buffer in the order of its entries.
type sortedStream struct {
	bytes   []byte
	entries []entry
	batch   [lookahead]Record
}

// Next implements Stream.
func (s *sortedStream) Next() ([]Record, error) {
	entries := s.entries[:min(lookahead, len(s.entries))]
	s.entries = s.entries[len(entries):]
	for i := range entries {
		stored := s.bytes[entries[i].start():]
		key, value, end := bounds(stored)
		s.batch[i] = Record{stored[key:value], stored[value:end]}
		if i < len(s.entries) { // Its size is likely this one's.
			memory.Prefetch(&s.bytes[s.entries[i].start()], end-1)
		}
	}
	return s.batch[:len(entries)], nil
}
