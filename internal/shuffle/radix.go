package shuffle

import (
	"math/bits"
	"slices"

	"github.com/mr2/mr2/internal/base/memory"
)

// entry stands for one record while it is sorted.
type entry struct {
	prefix uint64
	key    uint32 // offset in the buffer
	packed uint32 // the key's length, then one bit that is set if the header is long
}

func (e *entry) keyLen() int { return int(e.packed >> 1) }

const (
	entrySize = 16
	// sortOverhead is a record's entry and its twin for the radix passes.
	sortOverhead = 2 * entrySize

	maxInsertion = 24
	maxDigitBits = 12
)

// radixSorter sorts entries stably by the bytes of their keys.
//
// # Prefixes
//
// Only entries move. Each holds eight bytes of its key, taken from after the
// bytes that all keys in the range share. Once a range is sorted by those, each
// run of ties loads the next eight and is sorted in turn.
//
// # Digits
//
// Text uses few of a byte's values: a decimal digit has four bits that vary and
// a letter five. So a pass builds its digit from the varying bits of up to three
// bytes, and splits a range about a thousand ways instead of ten. After the first
// pass a bucket fits the cache. Small buckets are left to an insertion sort.
type radixSorter struct {
	bytes  []byte
	counts []uint32 // a stack of histograms
}

func (s *radixSorter) keyOf(e *entry) []byte { return s.bytes[e.key : e.key+e.packed>>1] }

// sharedPrefix returns how many bytes all keys share, knowing that they share depth.
func (s *radixSorter) sharedPrefix(entries []entry, depth int) int {
	shared := s.keyOf(&entries[0])[depth:]
	for i := 1; i < len(entries) && len(shared) > 0; i++ {
		if key := s.keyOf(&entries[i])[depth:]; len(key) < len(shared) || string(key[:len(shared)]) != string(shared) {
			shared = shared[:commonPrefix(shared, key)]
		}
	}
	return depth + len(shared)
}

// sort orders entries whose keys share depth bytes. spare is as long as they are.
func (s *radixSorter) sort(entries, spare []entry, depth int) {
	if len(entries) > 1 {
		if depth >= 16 { // That is as far as the caller looked.
			depth = s.sharedPrefix(entries, depth)
		}
		s.sortFrom(entries, spare, depth)
	}
}

func (s *radixSorter) sortFrom(entries, spare []entry, depth int) {
	for depth < entries[0].keyLen() {
		if longest, varies := s.loadPrefixes(entries, depth); varies {
			tiesMayDiffer := longest > depth+8 && (longest > depth+16 || s.restsDiffer(entries, depth+8))
			s.sortByPrefix(entries, spare)
			if tiesMayDiffer {
				s.sortTies(entries, spare, depth+8)
			}
			return
		}
		if depth += 8; depth < entries[0].keyLen() {
			depth = s.sharedPrefix(entries, depth)
		}
	}
}

func (s *radixSorter) loadPrefixes(entries []entry, depth int) (longest int, varies bool) {
	bytes, first, diff := memory.SpanOf(s.bytes).From(depth), prefixOf(s.keyOf(&entries[0]), depth), uint64(0)
	for i := range entries {
		e := &entries[i]
		inKey, _ := memory.Masks(min(e.keyLen()-depth, 8))
		e.prefix = bits.ReverseBytes64(bytes.Word(int(e.key)) & inKey)
		diff |= e.prefix ^ first
		longest = max(longest, e.keyLen())
	}
	return longest, diff != 0
}

// restsDiffer reports whether two keys differ in a byte from depth on that both have, where none has more than eight.
// If none do, keys with one prefix are equal, since no key starts another.
// Often all end alike, as with a string's terminator. Finding that out is cheap while the entries are in the buffer's order.
func (s *radixSorter) restsDiffer(entries []entry, depth int) bool {
	bytes := memory.SpanOf(s.bytes).From(depth)
	var ones, zeros uint64
	for i := 0; i < len(entries) && ones&zeros == 0; i++ {
		inKey, _ := memory.Masks(max(0, entries[i].keyLen()-depth))
		word := bytes.Word(int(entries[i].key))
		ones, zeros = ones|word&inKey, zeros|^word&inKey
	}
	return ones&zeros != 0
}

func (s *radixSorter) sortTies(entries, spare []entry, depth int) {
	const ahead = 64
	for start, fetched := 0, 0; start < len(entries); {
		end := start + 1
		for end < len(entries) && entries[end].prefix == entries[start].prefix {
			end++
		}
		if end-start > 1 {
			if fetched < min(len(entries), end+ahead/2) { // Ties come in company, and each alone is too short to overlap its cache misses.
				from := max(start, fetched)
				fetched = min(len(entries), from+ahead)
				memory.Prefetch(memory.SpanOf(s.bytes).From(depth), &entries[from].key, entrySize, fetched-from, 0)
			}
			s.sortFrom(entries[start:end], spare, depth)
		}
		start = end
	}
}

// digit gathers up to three bit fields of a prefix. Each is rotated into place.
type digit struct {
	rotation [3]int
	mask     [3]uint64
}

// newDigit picks the highest bits of diff's bytes, up to width in all, and returns those left.
func newDigit(diff uint64, width int) (d digit, buckets int, rest uint64) {
	used := 0
	var low, size [3]int
	for i := 0; i < 3 && diff != 0 && used < width; i++ {
		top := bits.Len64(diff)
		size[i] = min((top-1)%8+1, width-used)
		low[i] = top - size[i]
		used += size[i]
		diff &= 1<<low[i] - 1
	}
	place, rotated := used, 0
	for i := 0; i < 3 && size[i] > 0; i++ {
		place -= size[i]
		d.rotation[i], d.mask[i], rotated = place-low[i]-rotated, (1<<size[i]-1)<<place, place-low[i]
	}
	return d, 1 << used, diff
}

func (d *digit) of(prefix uint64) uint64 {
	first := bits.RotateLeft64(prefix, d.rotation[0])
	second := bits.RotateLeft64(first, d.rotation[1])
	return first&d.mask[0] | second&d.mask[1] | bits.RotateLeft64(second, d.rotation[2])&d.mask[2]
}

func (s *radixSorter) sortByPrefix(entries, spare []entry) {
	if len(entries) <= maxInsertion {
		insertionSort(entries)
		return
	}
	var diff, unsorted uint64
	previous := entries[0].prefix
	for i := range entries {
		prefix := entries[i].prefix
		_, borrow := bits.Sub64(prefix, previous, 0)
		diff, unsorted, previous = diff|(prefix^previous), unsorted|borrow, prefix
	}
	if unsorted == 0 {
		return
	}
	d, buckets, rest := newDigit(diff, min(maxDigitBits, bits.Len(uint(len(entries)))+1))
	base := len(s.counts)
	s.counts = slices.Grow(s.counts, buckets)[:base+buckets]
	ends := s.counts[base:]
	distribute(entries, spare[:len(entries)], ends, &d)
	if rest != 0 {
		// Neighbouring small buckets share one insertion sort: nothing crosses a boundary.
		small, start := uint32(0), uint32(0)
		for _, end := range ends {
			if end-start > maxInsertion {
				insertionSort(entries[small:start])
				s.sortByPrefix(entries[start:end], spare)
				small = end
			}
			start = end
		}
		insertionSort(entries[small:])
	}
	s.counts = s.counts[:base]
}

// distribute orders entries by digit and leaves each bucket's end in ends.
func distribute(entries, spare []entry, ends []uint32, d *digit) {
	clear(ends)
	spare = spare[:len(entries)]
	for i := range entries {
		spare[i] = entries[i]
		ends[d.of(entries[i].prefix)]++
	}
	var total uint32
	for i, count := range ends {
		ends[i] = total
		total += count
	}
	for i := range spare {
		next := &ends[d.of(spare[i].prefix)]
		entries[*next] = spare[i]
		*next++
	}
}

func insertionSort(entries []entry) {
	for i := 1; i < len(entries); i++ {
		if entries[i].prefix >= entries[i-1].prefix {
			continue
		}
		moved, j := entries[i], i
		for ; j > 0 && entries[j-1].prefix > moved.prefix; j-- {
			entries[j] = entries[j-1]
		}
		entries[j] = moved
	}
}
