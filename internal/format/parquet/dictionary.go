package parquet

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/format"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/memory"
)

const (
	maxDictionary = 1 << 20
	// lengthSize comes before a plain byte array.
	lengthSize = 4
	// After this many values, a column that has hardly repeated one gets no dictionary.
	dictionaryTrial = 4096
	// shortTrial is enough, with no repeat at all, if the column's last chunk had no dictionary either.
	shortTrial = 256
	// Deltas of integers within this many bits are short already.
	shortSpan = 20
)

// dictionaryBuilder numbers a chunk's distinct values.
type dictionaryBuilder struct {
	// The entries, as a chunkWriter holds values. Earlier pages use the first kept of them.
	words          []int64
	data           []byte
	kept, keptData int
	// slots hold an entry's number plus one, by open addressing. A hash shifted by shift is the first to try.
	slots []int32
	shift uint8
	// indexes are those of the page's values.
	indexes []int32
	// closed is set once a page has done without it.
	closed bool
	// isDoubted is set if the chunk before had none.
	isDoubted bool
}

func (d *dictionaryBuilder) size() int { return len(d.data) + 8*len(d.words) }

// isWorthwhile is asked after each new entry, when the page has so many values.
func (d *dictionaryBuilder) isWorthwhile(values int) bool {
	if d.isDoubted && d.kept == 0 && len(d.words) >= max(values, shortTrial) {
		return false
	}
	return d.size() <= maxDictionary && (d.kept > 0 || values < dictionaryTrial || 32*len(d.words) <= 31*values)
}

// growth returns the size of the entries that the page has added.
func (d *dictionaryBuilder) growth() int { return d.size() - d.keptData - 8*d.kept }

// close takes back the entries of the page.
func (d *dictionaryBuilder) close() {
	*d = dictionaryBuilder{words: slices.Clone(d.words[:d.kept]), data: slices.Clone(d.data[:d.keptData]), closed: true}
}

// addBytes adds a value to the page, and reports whether the chunk has had it before.
// Bytes are numbered as they come, so that one that repeats is neither copied nor checked again.
func (c *chunkWriter) addBytes(value []byte) (repeated bool) {
	c.shared.pending += len(value) + lengthSize
	return c.addCounted(value)
}

// addCounted is addBytes for a value whose size is pending already.
func (c *chunkWriter) addCounted(value []byte) (repeated bool) {
	d := &c.dictionary
	if d.closed {
		c.words, c.data = c.appendBytes(c.words, c.data, value)
		return false
	} else if d.isCrowded() {
		d.grow(true)
	}
	slot := d.findBytes(value)
	if *slot != 0 {
		d.indexes = append(d.indexes, *slot-1)
		return true
	}
	d.words, d.data = c.appendBytes(d.words, d.data, value)
	*slot, d.indexes = int32(len(d.words)), append(d.indexes, int32(len(d.words)-1))
	if !d.isWorthwhile(len(d.indexes)) {
		c.expandIndexes()
	}
	return false
}

func (c *chunkWriter) appendBytes(words []int64, data, value []byte) ([]int64, []byte) {
	if c.Physical == format.ByteArray {
		data = binary.LittleEndian.AppendUint32(data, uint32(len(value)))
	}
	return append(words, wordOf(len(data), len(value))), slices.Grow(append(data, value...), memory.MaxShort)
}

// expandIndexes gives the page the bytes that its indexes stand for.
func (c *chunkWriter) expandIndexes() {
	d := &c.dictionary
	for _, index := range d.indexes {
		c.words, c.data = c.appendBytes(c.words, c.data, bytesOf(d.words[index], d.data))
	}
	d.close()
}

// indexNumbers numbers a whole page, unless that makes more than most entries.
func (c *chunkWriter) indexNumbers(most int) {
	d := &c.dictionary
	d.indexes = slices.Grow(d.indexes, len(c.words))
	for rest := d.indexKnown(c.words); len(rest) > 0; rest = d.indexKnown(rest) {
		if d.isCrowded() {
			d.grow(false)
		}
		slot := d.findWord(rest[0])
		d.words = append(d.words, rest[0])
		if !d.isWorthwhile(len(d.indexes)) || len(d.words) > most {
			d.close()
			return
		}
		*slot = int32(len(d.words))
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
	// Only now does it ask for room, so the order in which the columns were filled decides nothing.
	room := &c.shared.dictionaryRoom
	if c.isBytes() && !d.closed && (len(d.words) > most || d.growth() > *room) {
		c.expandIndexes()
	} else if !c.isBytes() && !d.closed && c.Physical != format.Boolean {
		c.indexNumbers(min(most, d.kept+*room/8))
	}
	if !d.closed {
		*room -= d.growth()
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
