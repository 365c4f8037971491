package parquet

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/format"
	"github.com/samber/lo"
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
	// The entries, as a chunkWriter holds values. Earlier pages use the first kept of them.
	words          []int64
	data           []byte
	kept, keptData int
	// slots hold an entry's number plus one, by open addressing.
	slots []int32
	// indexes are those of the page's values.
	indexes []int32
	// closed is set once a page has done without it.
	closed bool
}

func (d *dictionaryBuilder) size() int { return len(d.data) + 8*len(d.words) }

// isWorthwhile is asked after each new entry of size bytes. room is what all dictionaries may still take.
func (d *dictionaryBuilder) isWorthwhile(size int, room *int) bool {
	*room -= size
	return *room >= 0 && d.size() <= maxDictionary &&
		(d.kept > 0 || len(d.indexes) < dictionaryTrial || 32*len(d.words) <= 31*len(d.indexes))
}

// close takes back the entries of the page.
func (d *dictionaryBuilder) close(room *int) {
	*room += d.size() - d.keptData - 8*d.kept
	*d = dictionaryBuilder{words: slices.Clone(d.words[:d.kept]), data: slices.Clone(d.data[:d.keptData]), closed: true}
}

// addBytes adds a value to the page, and reports whether the chunk has had it before.
// Bytes are numbered as they come, so that one that repeats is neither copied nor checked again.
func (c *chunkWriter) addBytes(value []byte) (repeated bool) {
	d := &c.dictionary
	c.shared.pending += len(value) + 4
	if d.closed {
		c.words, c.data = c.appendBytes(c.words, c.data, value)
		return false
	} else if 2*len(d.words) >= len(d.slots) {
		d.grow(true)
	}
	slot := d.findBytes(value)
	if *slot != 0 {
		d.indexes = append(d.indexes, *slot-1)
		return true
	}
	before := d.size()
	d.words, d.data = c.appendBytes(d.words, d.data, value)
	*slot, d.indexes = int32(len(d.words)), append(d.indexes, int32(len(d.words)-1))
	if !d.isWorthwhile(d.size()-before, &c.shared.dictionaryRoom) {
		c.expandIndexes()
	}
	return false
}

func (c *chunkWriter) appendBytes(words []int64, data, value []byte) ([]int64, []byte) {
	if c.Physical == format.ByteArray {
		data = binary.LittleEndian.AppendUint32(data, uint32(len(value)))
	}
	return append(words, wordOf(len(data), len(value))), append(data, value...)
}

// expandIndexes gives the page the bytes that its indexes stand for.
func (c *chunkWriter) expandIndexes() {
	d := &c.dictionary
	for _, index := range d.indexes {
		c.words, c.data = c.appendBytes(c.words, c.data, bytesOf(d.words[index], d.data))
	}
	d.close(&c.shared.dictionaryRoom)
}

// indexNumbers numbers a whole page, unless that makes more than most entries.
func (c *chunkWriter) indexNumbers(most int) {
	d := &c.dictionary
	for _, word := range c.words {
		if 2*len(d.words) >= len(d.slots) {
			d.grow(false)
		}
		slot := d.findWord(word)
		if *slot == 0 {
			if d.words = append(d.words, word); !d.isWorthwhile(8, &c.shared.dictionaryRoom) || len(d.words) > most {
				d.close(&c.shared.dictionaryRoom)
				return
			}
			*slot = int32(len(d.words))
		}
		d.indexes = append(d.indexes, *slot-1)
	}
}

// settle decides whether the page uses the dictionary. The first must repeat a quarter of its values,
// or nearly all if they are integers whose span of bits is short.
func (c *chunkWriter) settle(span int) bool {
	d, most := &c.dictionary, math.MaxInt
	if d.kept == 0 {
		most = max(len(c.words), len(d.indexes)) * 3 / 4
		if c.isInteger() && span <= shortSpan {
			most = len(c.words) / 8
		}
	}
	if c.isBytes() && !d.closed && len(d.words) > most {
		c.expandIndexes()
	} else if !c.isBytes() && !d.closed && c.Physical != format.Boolean {
		c.indexNumbers(most)
	}
	d.kept, d.keptData = len(d.words), len(d.data)
	return len(d.indexes) > 0
}

// distinct returns the page's values, with few repeats, and the bytes that they lie in.
func (c *chunkWriter) distinct() ([]int64, []byte) {
	d := &c.dictionary
	if len(d.indexes) == 0 {
		return c.words, c.data
	}
	used := make([]bool, len(d.words))
	for _, index := range d.indexes {
		used[index] = true
	}
	return lo.Filter(d.words, func(_ int64, i int) bool { return used[i] }), d.data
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
