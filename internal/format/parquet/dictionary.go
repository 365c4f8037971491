package parquet

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/format"
	"github.com/zeebo/xxh3"
)

const (
	maxDictionary = 1 << 20
	// After this many values, a column that has hardly repeated one gets no dictionary.
	dictionaryTrial = 4096
	// Deltas of integers within this many bits are short already.
	shortSpan = 20
)

// dictionaryBuilder numbers a chunk's distinct values.
type dictionaryBuilder struct {
	// The entries, as a chunkWriter holds values.
	words []int64
	data  []byte
	// slots hold an entry's number plus one, by open addressing.
	slots []int32
	// closed is set once a page has done without it.
	closed bool
}

func (d *dictionaryBuilder) size() int { return len(d.data) + 8*len(d.words) }

// index numbers a page's values. If they repeat too rarely or need more than room, it takes them back and reports false.
func (d *dictionaryBuilder) index(c *chunkWriter, indexes []int32, span int, room *int) bool {
	if d.closed || c.Physical == format.Boolean || len(c.words) == 0 {
		return false
	}
	entries, bytes, before, most := len(d.words), len(d.data), d.size(), math.MaxInt
	if entries == 0 {
		if most = len(c.words) * 3 / 4; c.isInteger() && span <= shortSpan {
			most = len(c.words) / 8
		}
	}
	limit, isBytes := min(maxDictionary, before+*room), c.isBytes()
	for i, word := range c.words {
		if 2*len(d.words) >= len(d.slots) {
			d.grow(isBytes)
		}
		var slot *int32
		if isBytes {
			slot = d.findBytes(bytesOf(word, c.data))
		} else {
			slot = d.findWord(word)
		}
		if *slot == 0 {
			if d.add(c, word); len(d.words) > most || d.size() > limit || entries == 0 && i >= dictionaryTrial && 32*len(d.words) > 31*i {
				*d = dictionaryBuilder{words: slices.Clone(d.words[:entries]), data: slices.Clone(d.data[:bytes]), closed: true}
				return false
			}
			*slot = int32(len(d.words))
		}
		indexes[i] = *slot - 1
	}
	*room -= d.size() - before
	return true
}

func (d *dictionaryBuilder) add(c *chunkWriter, word int64) {
	if c.isBytes() {
		value := bytesOf(word, c.data)
		if c.Physical == format.ByteArray {
			d.data = binary.LittleEndian.AppendUint32(d.data, uint32(len(value)))
		}
		word, d.data = wordOf(len(d.data), len(value)), append(d.data, value...)
	}
	d.words = append(d.words, word)
}

func (d *dictionaryBuilder) findWord(word int64) *int32 {
	high, low := bits.Mul64(uint64(word), 0x9E3779B97F4A7C15)
	for at := (high ^ low) * 0xBF58476D1CE4E5B9 >> 32; ; at++ {
		if slot := &d.slots[at&uint64(len(d.slots)-1)]; *slot == 0 || d.words[*slot-1] == word {
			return slot
		}
	}
}

func (d *dictionaryBuilder) findBytes(value []byte) *int32 {
	for at := xxh3.Hash(value); ; at++ {
		if slot := &d.slots[at&uint64(len(d.slots)-1)]; *slot == 0 || bytes.Equal(bytesOf(d.words[*slot-1], d.data), value) {
			return slot
		}
	}
}

func (d *dictionaryBuilder) grow(isBytes bool) {
	d.slots = make([]int32, max(64, 4*len(d.slots)))
	for i, word := range d.words {
		if isBytes {
			*d.findBytes(bytesOf(word, d.data)) = int32(i + 1)
		} else {
			*d.findWord(word) = int32(i + 1)
		}
	}
}
