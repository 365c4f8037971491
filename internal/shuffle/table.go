package shuffle

import (
	"encoding/binary"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/mr2/mr2/internal/base/memory"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
)

const (
	tableBatch    = 256
	prefetchStep  = 16
	maxBatchBytes = 16 << 10
	maxInlineKey  = 15
	keyWords      = 2
	longKeyTag    = 0xFF << 56
	minSlots      = 2 * tableBatch
	// A table of fewer words stays sparse, since a collision costs more there than a cache miss.
	sparseWords = 32 << 10
	// A table of fewer words is near the cache.
	nearWords = 2 * sparseWords
	// After this many records, a table that has hardly merged any gives up.
	trialRecords = 32 << 10
)

// table merges the values of equal keys as they are emitted.
//
// # Slots
//
// It uses open addressing. A slot is two words of key and then the value, so a
// hit touches one cache line. A short key lies in its words, with its length
// plus one in the last byte. A long key's words are its hash, and longKeyTag
// with its place among longKeys. The second word of a free slot is zero.
//
// # Batches
//
// Cache misses dominate. So pairs wait in a batch, whose slots are prefetched
// some way ahead of the probing, and the misses overlap.
type table struct {
	flat   *codec.Flat
	stride int
	write  func(key []byte, value schema.Ref) error
	// paysOff turns false when keys repeat too rarely.
	paysOff bool

	// The slots double until halvings is zero, moving between the ends of area.
	area, slots []uint64
	slotCount   uint64
	halvings    int
	longKeys    []byte
	count, seen int

	// The batch: long keys end to end, and a slot for each.
	keys    []byte
	pending int
	ends    [tableBatch]int
	homes   [tableBatch]uint32 // in bytes
	batch   []uint64

	spelled [8 * keyWords]byte
}

// newTable returns nil if region is too small to be of use. write takes what the table drains.
func newTable(flat *codec.Flat, region []byte, expected int, write func([]byte, schema.Ref) error) *table {
	longKeys := len(region) / 4 &^ 7
	t := &table{flat: flat, stride: keyWords + flat.Words, write: write, paysOff: true}
	t.longKeys, t.area = region[:0:longKeys], memory.As[uint64](region[longKeys:])
	if t.slotsAt(0) < minSlots {
		return nil
	}
	for t.slotsAt(t.halvings+1) >= max(minSlots, 5*expected/3) {
		t.halvings++
	}
	t.batch = make([]uint64, tableBatch*t.stride)
	t.place()
	return t
}

// slotsAt gives the largest table two thirds of the area, which leaves room for the one before it.
func (t *table) slotsAt(halvings int) int { return len(t.area) / t.stride * 2 / 3 >> halvings }

func (t *table) place() {
	t.slotCount = uint64(t.slotsAt(t.halvings))
	words := int(t.slotCount) * t.stride
	if t.slots = t.area[:words]; t.halvings%2 == 1 {
		t.slots = t.area[len(t.area)-words:]
	}
	clear(t.slots)
}

// homeOf returns the first word of the slot where a key's search starts.
func (t *table) homeOf(first, second uint64, slots uint64) int {
	high, low := bits.Mul64(first^0x9E3779B97F4A7C15, second^0x2545F4914F6CDD1D)
	slot, _ := bits.Mul64((high^low)*0xBF58476D1CE4E5B9, slots)
	return int(slot) * t.stride
}

// pushLong adds the pair whose key was appended to keys from start, and reports whether the batch is full.
func (t *table) pushLong(start int, value schema.Ref) bool {
	return t.pushWords(xxh3.Hash(t.keys[start:]), longKeyTag, value) || len(t.keys) > maxBatchBytes
}

func lengthTag(n int) uint64 { return uint64(n+1) << 56 }

// mergeAtOnce merges a value if its short key lies where its search starts. Such a key has
// nothing in the batch, so the order holds. A table near the cache has no misses to overlap.
func (t *table) mergeAtOnce(first, second uint64, value schema.Ref) bool {
	slot := memory.SpanOfWords(t.slots).From(8 * t.homeOf(first, second, t.slotCount))
	if *slot.Aligned(0) != first || *slot.Aligned(8) != second {
		return false
	}
	t.seen++
	t.flat.Merge(schema.RefOf(slot.Aligned(8*keyWords)), t.flat.Base(value))
	return true
}

// takeShort takes a key that was appended to keys from start back, as words, if it fits them.
func (t *table) takeShort(start int) (first, second uint64, ok bool) {
	key := t.keys[start:]
	if len(key) > maxInlineKey {
		return 0, 0, false
	}
	first, second = startOf(key)
	inFirst, inSecond := memory.Masks(len(key))
	t.keys = t.keys[:start]
	return first & inFirst, second&inSecond | lengthTag(len(key)), true
}

func (t *table) pushWords(first, second uint64, value schema.Ref) bool {
	pair := memory.SpanOfWords(t.batch).From(8 * t.pending * t.stride)
	*pair.Aligned(0), *pair.Aligned(8), t.ends[uint8(t.pending)] = first, second, len(t.keys)
	t.flat.Store(pair.Aligned(8*keyWords), value)
	t.pending++
	return t.pending == tableBatch
}

// combine moves the batch into the table and returns how many pairs it merged away.
func (t *table) combine() (merged int, err error) {
	defer func() { t.keys, t.pending = t.keys[:0], 0 }()
	longKeyBytes := len(t.keys) + 4*t.pending
	if (t.crowded() || len(t.slots) < sparseWords && 8*t.count > t.slotsAt(t.halvings)) && t.halvings > 0 {
		t.grow()
	}
	if t.crowded() || longKeyBytes > cap(t.longKeys)-len(t.longKeys) {
		t.paysOff = 4*t.count <= 3*t.seen
		if err := t.drain(); err != nil {
			return 0, err
		}
		clear(t.slots)
		if longKeyBytes > cap(t.longKeys) {
			return 0, t.passThrough()
		}
	}
	t.hashBatch()
	before := t.count
	t.probeBatch()
	if t.seen += t.pending; t.seen >= trialRecords && 32*(t.seen-t.count) < t.seen {
		t.paysOff = false
	}
	return t.pending - (t.count - before), nil
}

// crowded allows two thirds of the slots to fill. Frequent keys come early, and so lie where their search starts.
func (t *table) crowded() bool { return 3*(t.count+t.pending) > 2*t.slotsAt(t.halvings) }

func (t *table) pendingKey(i int) []byte {
	if i == 0 {
		return t.keys[:t.ends[0]]
	}
	return t.keys[t.ends[i-1]:t.ends[i]]
}

func (t *table) passThrough() error {
	for i := range t.pending {
		pair, key := t.batch[i*t.stride:], t.pendingKey(i)
		if pair[1] != longKeyTag {
			key = t.shortKey(pair)
		}
		if err := t.write(key, t.flat.Load(&pair[keyWords])); err != nil {
			return err
		}
	}
	return nil
}

func (t *table) keyIn(slot []uint64) []byte {
	if slot[1] >= longKeyTag {
		return t.longKey(slot[1])
	}
	return t.shortKey(slot)
}

func (t *table) shortKey(slot []uint64) []byte {
	binary.LittleEndian.PutUint64(t.spelled[:], slot[0])
	binary.LittleEndian.PutUint64(t.spelled[8:], slot[1])
	return t.spelled[:slot[1]>>56-1]
}

func (t *table) hashBatch() {
	batch, slots := memory.SpanOfWords(t.batch), uint64(t.slotsAt(t.halvings))
	for i := range t.homes[:t.pending] {
		t.homes[i] = uint32(8 * t.homeOf(*batch.Aligned(8 * i * t.stride), *batch.Aligned(8*i*t.stride + 8), slots))
	}
}

func (t *table) probeBatch() {
	slots, size := memory.SpanOfWords(t.slots), 8*t.stride
	memory.Prefetch(slots, &t.homes[0], 4, min(prefetchStep, t.pending), size-1)
	for i := range t.pending {
		if ahead := i + prefetchStep; i%prefetchStep == 0 && ahead < t.pending {
			memory.Prefetch(slots, &t.homes[ahead], 4, min(prefetchStep, t.pending-ahead), size-1)
		}
		pair := memory.SpanOfWords(t.batch).From(i * size)
		for at := int(t.homes[i]); ; {
			slot, second := slots.From(at), *pair.Aligned(8)
			if *slot.Aligned(0) == *pair.Aligned(0) && (*slot.Aligned(8) == second && second != longKeyTag || t.holdsLongKey(*slot.Aligned(8), second, i)) {
				t.flat.Merge(schema.RefOf(slot.Aligned(8*keyWords)), schema.RefOf(pair.Aligned(8*keyWords)))
				break
			}
			if *slot.Aligned(8) == 0 {
				t.insert(t.slots[at/8:], t.batch[i*t.stride:][:t.stride], i)
				break
			}
			if at += size; at == 8*len(t.slots) {
				at = 0
			}
		}
	}
}

func (t *table) holdsLongKey(stored, wanted uint64, i int) bool {
	return wanted == longKeyTag && stored >= longKeyTag && string(t.longKey(stored)) == string(t.pendingKey(i))
}

func (t *table) longKey(word uint64) []byte {
	stored := t.longKeys[word&^longKeyTag:]
	return stored[4 : 4+binary.LittleEndian.Uint32(stored)]
}

func (t *table) insert(slot, pair []uint64, i int) {
	copy(slot, pair)
	t.count++
	if pair[1] == longKeyTag {
		key := t.pendingKey(i)
		slot[1] |= uint64(len(t.longKeys))
		t.longKeys = append(binary.LittleEndian.AppendUint32(t.longKeys, uint32(len(key))), key...)
	}
}

// grow keeps the slots' order, so it writes almost sequentially.
func (t *table) grow() {
	old := t.slots
	t.halvings--
	t.place()
	slots := uint64(t.slotsAt(t.halvings))
	for ; len(old) > 0; old = old[t.stride:] {
		if old[1] == 0 {
			continue
		}
		at := t.homeOf(old[0], min(old[1], longKeyTag), slots)
		for t.slots[at+1] != 0 {
			if at += t.stride; at == len(t.slots) {
				at = 0
			}
		}
		for j, word := range old[:t.stride] {
			t.slots[at+j] = word
		}
	}
}

// drain writes every pair out. The slots must be cleared before they are used again.
func (t *table) drain() error {
	var taken [tableBatch]uint32
	for slots := t.slots; len(slots) > 0; {
		// Whether a slot is taken cannot be predicted, so they are listed without a branch.
		n, end := 0, min(len(slots), tableBatch*t.stride)
		for at := 0; at < end; at += t.stride {
			taken[uint8(n)] = uint32(at)
			n += int((slots[at+1] | -slots[at+1]) >> 63)
		}
		for _, at := range taken[:n] {
			if err := t.write(t.keyIn(slots[at:]), t.flat.Load(&slots[at+keyWords])); err != nil {
				return err
			}
		}
		slots = slots[end:]
	}
	t.count, t.seen, t.longKeys = 0, 0, t.longKeys[:0]
	return nil
}
