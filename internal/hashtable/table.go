// Package hashtable is the one table of joins, aggregates and distinct rows. Keys are equal if package codec encodes them alike.
//
// # Slots
//
// It uses open addressing. A slot is two words of key and then some words of value, so a
// hit touches one cache line. The second word of a free slot is zero.
//
// # Batches
//
// Cache misses dominate. So keys come in batches, and a first pass loads
// the slot of each without waiting for the one before.
package hashtable

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/mr2/mr2/internal/base/memory"
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
)

const (
	keyWords = 2
	minSlots = 64
	// maxPrefetch is how much of a slot is asked for ahead.
	maxPrefetch = 256
	// typicalLong is how much of a long key is asked for ahead.
	typicalLong = 40
	// eachStep is how many slots are listed at a time, to visit them or to fetch their long keys.
	eachStep = 256
	// A table of fewer words stays sparse, since a collision costs more there than a cache miss.
	sparseWords = 32 << 10
	// A table of fewer words is near the cache.
	nearWords = 2 * sparseWords
)

// Table maps keys to values of some words, which start as zeros. The values hold no pointers, and move when it grows.
type Table struct {
	stride    int
	slots     []uint64
	slotCount int
	count     int
	long      []byte

	// The slots double until halvings is zero, moving between the ends of area. With no area they are on the heap.
	area     []uint64
	halvings int
	onHeap   bool
}

// New returns a table that grows on the heap.
func New(valueWords int) *Table {
	stride := keyWords + valueWords
	return &Table{stride: stride, slots: make([]uint64, minSlots*stride), slotCount: minSlots, onHeap: true}
}

// In returns a table that grows within a region, from about the size for the expected keys. It is nil if that is too small to be of use.
func In(region []byte, valueWords, expected int) *Table {
	long := len(region) / 4 &^ 7
	t := &Table{stride: keyWords + valueWords, long: region[:0:long], area: memory.As[uint64](region[long:])}
	if t.slotsAt(0) < minSlots {
		return nil
	}
	for t.slotsAt(t.halvings+1) >= max(minSlots, 5*expected/3) {
		t.halvings++
	}
	t.place()
	return t
}

func slotsFor(keys int) int { return max(minSlots, 2*keys) }

// SizeOf returns the bytes of a table that is Exactly for so many keys, whose LongSize is long.
func SizeOf(valueWords, keys, long int) int { return 8*(keyWords+valueWords)*slotsFor(keys) + long }

// Exactly returns a table that needs no Reserve.
func Exactly(region []byte, valueWords, keys int) *Table {
	t := &Table{stride: keyWords + valueWords, slotCount: slotsFor(keys)}
	size := SizeOf(valueWords, keys, 0)
	t.slots, t.long = memory.As[uint64](region[:size]), region[size:size:len(region)]
	clear(t.slots)
	return t
}

// slotsAt gives the largest table two thirds of the area, which leaves room for the one before it.
func (t *Table) slotsAt(halvings int) int { return len(t.area) / t.stride * 2 / 3 >> halvings }

func (t *Table) place() {
	t.slotCount = t.slotsAt(t.halvings)
	words := t.slotCount * t.stride
	t.slots = t.area[:words]
	if t.halvings%2 == 1 {
		t.slots = t.area[len(t.area)-words:]
	}
	clear(t.slots)
}

// Len returns the number of keys.
func (t *Table) Len() int { return t.count }

// Size returns the bytes that are in use.
func (t *Table) Size() int { return 8*len(t.slots) + len(t.long) }

// Reset empties the table.
func (t *Table) Reset() {
	clear(t.slots)
	t.count, t.long = 0, t.long[:0]
}

// homeOf returns the first word of the slot where a key's search starts.
func (t *Table) homeOf(k key) int {
	slot, _ := bits.Mul64(k.hash(), uint64(t.slotCount))
	return int(slot) * t.stride
}

// Reserve reports whether there is room for the keys even if all are new.
func (t *Table) Reserve(keys *Keys) bool {
	// Two thirds of the slots may fill. Frequent keys come early, and so lie where their search starts.
	isCrowded := func() bool { return 3*(t.count+keys.Len()) > 2*t.slotCount }
	for (t.onHeap || t.halvings > 0) && (isCrowded() || !t.onHeap && len(t.slots) < sparseWords && 8*t.count > t.slotCount) {
		t.grow()
	}
	return !isCrowded() && (t.onHeap || len(keys.long) <= cap(t.long)-len(t.long))
}

// grow keeps the slots' order, so it writes almost sequentially.
func (t *Table) grow() {
	old := t.slots
	if t.onHeap {
		t.slots, t.slotCount = make([]uint64, 2*len(old)), 2*t.slotCount
	} else {
		t.halvings--
		t.place()
	}
	for ; len(old) > 0; old = old[t.stride:] {
		if old[1] == 0 {
			continue
		}
		at := t.homeOf(key{old[0], old[1]})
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

// IsNear reports whether the table is near the cache, so that a batch has no misses to overlap.
func (t *Table) IsNear() bool { return len(t.slots) < nearWords }

// AtHome returns the value of a short key, if that lies where its search starts.
func (t *Table) AtHome(w codec.Words) (schema.Ref, bool) {
	k := shortKey(w)
	slot := memory.SpanOfWords(t.slots).From(8 * t.homeOf(k))
	return schema.RefOf(slot.Aligned(8 * keyWords)), *slot.Aligned(0) == k.First && *slot.Aligned(8) == k.Second
}

// Insert sets values[i] to the value of key i, and isNew[i] to whether it has added that. It follows Reserve.
func (t *Table) Insert(keys *Keys, values []schema.Ref, isNew []bool) {
	t.probe(keys, values, isNew, true)
}

// Find is Insert that adds nothing, so several goroutines may call it. The value of a missing key is zeros that must not be changed.
func (t *Table) Find(keys *Keys, values []schema.Ref, isMissing []bool) {
	t.probe(keys, values, isMissing, false)
}

func (t *Table) probe(keys *Keys, values []schema.Ref, isNew []bool, inserts bool) {
	clear(isNew[:keys.Len()])
	slots, size, end := memory.SpanOfWords(t.slots), 8*t.stride, 8*len(t.slots)
	others := t.findAtHome(keys, values)
	if len(keys.long) > 0 && !t.IsNear() {
		t.prefetchLongAtHome(keys, others)
	}
	for _, i := range others {
		k, at := keys.keys[i], int(keys.homes[i])
		for {
			second := *slots.Aligned(at + 8)
			if *slots.Aligned(at) == k.First && (second == k.Second && !k.isLong() || t.holdsLong(second, k, keys)) {
				break
			}
			if second == 0 {
				isNew[i] = true
				if inserts {
					t.add(t.slots[at/8:], k, keys)
				}
				break
			}
			if at += size; at == end {
				at = 0
			}
		}
		values[i] = schema.RefOf(slots.Aligned(at + 8*keyWords))
	}
}

// findAtHome sets the values of the short keys that lie where their search starts, and returns the other keys in order.
// It has no branch on what it loads, so its cache misses overlap.
func (t *Table) findAtHome(keys *Keys, values []schema.Ref) (others []int32) {
	n := keys.Len()
	keys.homes = slices.Grow(keys.homes[:0], n)[:n]
	keys.others = slices.Grow(keys.others[:0], n)[:n]
	all, homes, others, values := keys.keys[:n], keys.homes[:n], keys.others[:n], values[:n]
	slotCount, size := uint64(t.slotCount), uint32(8*t.stride)
	for i, k := range all {
		slot, _ := bits.Mul64(k.hash(), slotCount)
		homes[i] = uint32(slot) * size
	}
	slots, count := memory.SpanOfWords(t.slots), 0
	if n > 0 && !t.IsNear() {
		memory.Prefetch(slots, &homes[0], 4, n, min(8*t.stride-1, maxPrefetch))
	}
	for i, k := range all {
		slot := slots.From(int(homes[i]))
		difference := (*slot.Aligned(0) ^ k.First) | (*slot.Aligned(8) ^ k.Second) | k.Second>>63
		values[i], others[count] = schema.RefOf(slot.Aligned(8*keyWords)), int32(i)
		count += batch.Count(difference != 0)
	}
	return others[:count]
}

// prefetchLongAtHome starts loading the bytes of the long keys that lie where some searches start.
func (t *Table) prefetchLongAtHome(keys *Keys, some []int32) {
	var places [eachStep]uint32
	for some := range slices.Chunk(some, eachStep) {
		for j, i := range some {
			places[uint8(j)] = keys.homes[i] / 8
		}
		t.prefetchLong(t.slots, places[:len(some)])
	}
}

func (t *Table) holdsLong(stored uint64, k key, keys *Keys) bool {
	return k.isLong() && stored >= longTag && string(longKey(t.long, stored)) == string(longKey(keys.long, k.Second))
}

func (t *Table) add(slot []uint64, k key, keys *Keys) {
	slot[0], slot[1] = k.First, k.Second
	t.count++
	if k.isLong() {
		encoded := longKey(keys.long, k.Second)
		slot[1] = longTag | uint64(len(t.long))
		t.long = append(binary.LittleEndian.AppendUint32(t.long, uint32(len(encoded))), encoded...)
	}
}

// Each visits every key and its value, in no useful order.
func (t *Table) Each(visit func(encoded []byte, value schema.Ref) error) error {
	var taken [eachStep]uint32
	room := new([16 + memory.Slack]byte)
	for slots := t.slots; len(slots) > 0; {
		// Whether a slot is taken cannot be predicted, so they are listed without a branch.
		n, end := 0, min(len(slots), len(taken)*t.stride)
		for at := 0; at < end; at += t.stride {
			taken[uint8(n)] = uint32(at)
			n += int((slots[at+1] | -slots[at+1]) >> 63)
		}
		t.prefetchLong(slots, taken[:n])
		for _, at := range taken[:n] {
			if err := visit(key{slots[at], slots[at+1]}.bytes(t.long, room), schema.RefOf(&slots[at+keyWords])); err != nil {
				return err
			}
		}
		slots = slots[end:]
	}
	return nil
}

// prefetchLong starts loading the long keys of the slots at some places.
func (t *Table) prefetchLong(slots []uint64, places []uint32) {
	var offsets [eachStep]uint32
	if len(t.long) == 0 {
		return
	}
	for i, at := range places {
		offsets[uint8(i)] = uint32(slots[at+1]) & -uint32(batch.Count(slots[at+1] >= longTag))
	}
	memory.Prefetch(memory.SpanOf(t.long), &offsets[0], 4, len(places), typicalLong)
}

// EachByNumber is Each for a table whose values are the numbers from zero, in their order.
func (t *Table) EachByNumber(visit func(encoded []byte, number int) error) error {
	keys := make([]key, t.count+1)
	for slot := t.slots; len(slot) > 0; slot = slot[t.stride:] {
		isTaken := (slot[1] | -slot[1]) >> 63
		keys[slot[keyWords]+isTaken] = key{slot[0], slot[1]} // Free slots all go to the first.
	}
	room := new([16 + memory.Slack]byte)
	for number, k := range keys[1:] {
		if err := visit(k.bytes(t.long, room), number); err != nil {
			return err
		}
	}
	return nil
}
