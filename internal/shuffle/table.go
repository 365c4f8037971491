package shuffle

import (
	"encoding/binary"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/memory"
)

const (
	tableBatch    = 128
	maxBatchBytes = 16 << 10
	maxInlineKey  = 15
	keyWords      = 2
	longKeyTag    = 0xFF << 56
	minSlots      = 2 * tableBatch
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
// Cache misses dominate. So pairs wait in a batch, whose slots are all prefetched
// before any is probed, and the misses overlap.
type table struct {
	flat   *codec.Flat
	stride int
	write  func(key []byte, value codec.Ref) error
	// paysOff turns false when keys repeat too rarely.
	paysOff bool

	// The slots double until halvings is zero, moving between the ends of area.
	area, slots []uint64
	halvings    int
	longKeys    []byte
	count, seen int

	// The batch: keys end to end, and a slot for each.
	keys    []byte
	pending int
	ends    [tableBatch]int
	homes   [tableBatch]int
	batch   []uint64
}

// newTable returns nil if region is too small to be of use. write takes what the table drains.
func newTable(flat *codec.Flat, region []byte, write func([]byte, codec.Ref) error) *table {
	longKeys := len(region) / 4 &^ 7
	t := &table{flat: flat, stride: keyWords + flat.Words, write: write, paysOff: true}
	t.longKeys, t.area = region[:0:longKeys], memory.As[uint64](region[longKeys:])
	if t.slotsAt(0) < minSlots {
		return nil
	}
	for t.slotsAt(t.halvings+1) >= minSlots {
		t.halvings++
	}
	t.batch = make([]uint64, tableBatch*t.stride)
	t.place()
	return t
}

// slotsAt gives the largest table two thirds of the area, which leaves room for the one before it.
func (t *table) slotsAt(halvings int) int { return len(t.area) / t.stride * 2 / 3 >> halvings }

func (t *table) place() {
	words := t.slotsAt(t.halvings) * t.stride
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

// push adds the pair whose key was just appended to keys, and reports whether the batch is full.
func (t *table) push(value codec.Ref) bool {
	t.ends[t.pending] = len(t.keys)
	t.flat.Store(&t.batch[t.pending*t.stride+keyWords], value)
	t.pending++
	return t.pending == tableBatch || len(t.keys) > maxBatchBytes
}

// combine moves the batch into the table and returns how many pairs it merged away.
func (t *table) combine() (merged int, err error) {
	defer func() { t.keys, t.pending = t.keys[:0], 0 }()
	longKeyBytes := len(t.keys) + 4*t.pending
	if 2*(t.count+t.pending) > t.slotsAt(t.halvings) && t.halvings > 0 {
		t.grow()
	}
	if 2*(t.count+t.pending) > t.slotsAt(t.halvings) || longKeyBytes > cap(t.longKeys)-len(t.longKeys) {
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

func (t *table) pendingKey(i int) []byte {
	if i == 0 {
		return t.keys[:t.ends[0]]
	}
	return t.keys[t.ends[i-1]:t.ends[i]]
}

func (t *table) passThrough() error {
	for i := range t.pending {
		if err := t.write(t.pendingKey(i), t.flat.Load(&t.batch[i*t.stride+keyWords])); err != nil {
			return err
		}
	}
	return nil
}

func (t *table) hashBatch() {
	t.keys = append(t.keys, make([]byte, 8*keyWords)...) // so that whole words can be loaded
	keys, slots, start := t.keys, uint64(t.slotsAt(t.halvings)), 0
	for i, end := range t.ends[:t.pending] {
		var first, second uint64
		if n := uint(end - start); n <= maxInlineKey {
			words := keys[start : start+16]
			first = binary.LittleEndian.Uint64(words) &^ (^uint64(0) << (8 * n))
			second = binary.LittleEndian.Uint64(words[8:])&(^uint64(0)>>(128-8*n)) | uint64(n+1)<<56
		} else {
			first, second = xxh3.Hash(keys[start:end]), longKeyTag
		}
		t.batch[i*t.stride], t.batch[i*t.stride+1] = first, second
		t.homes[i] = t.homeOf(first, second, slots)
		memory.Prefetch(memory.FirstByte(&t.slots[t.homes[i]]), 8*t.stride-1)
		start = end
	}
}

func (t *table) probeBatch() {
	slots, stride := t.slots, t.stride
	for i, at := range t.homes[:t.pending] {
		pair := t.batch[i*stride : (i+1)*stride]
		first, second := pair[0], pair[1]
		for {
			slot := slots[at : at+stride]
			if slot[0] == first && (slot[1] == second && second != longKeyTag || t.holdsLongKey(slot[1], second, i)) {
				t.flat.Merge(&slot[keyWords], &pair[keyWords])
				break
			}
			if slot[1] == 0 {
				t.insert(slot, pair, i)
				break
			}
			if at += stride; at == len(slots) {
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
	inline := make([]byte, 8*keyWords)
	for slot := t.slots; len(slot) > 0; slot = slot[t.stride:] {
		var key []byte
		switch {
		case slot[1] == 0:
			continue
		case slot[1] >= longKeyTag:
			key = t.longKey(slot[1])
		default:
			binary.LittleEndian.PutUint64(inline, slot[0])
			binary.LittleEndian.PutUint64(inline[8:], slot[1])
			key = inline[:slot[1]>>56-1]
		}
		if err := t.write(key, t.flat.Load(&slot[keyWords])); err != nil {
			return err
		}
	}
	t.count, t.seen, t.longKeys = 0, 0, t.longKeys[:0]
	return nil
}
