package parquet

import (
	"bytes"
	"cmp"
	"math"
	"math/bits"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// boundLength is about how much of a long value stands for it in a file's statistics, which are held in memory.
const boundLength = 256

// chunkBounds gathers the statistics of a chunk and of each of its pages.
type chunkBounds struct {
	statistics
	index format.ColumnIndex
	// unknown is set once a page has no bounds, as one with NaN has none.
	unknown bool
}

// addPage returns, for integers, the number of bits between the page's least and greatest.
func (b *chunkBounds) addPage(c *chunkWriter, values int, nulls int64) (span int) {
	least, greatest := []byte{}, []byte{}
	b.Nulls = thrift.New(b.Nulls.V + nulls)
	if values > 0 {
		if c.isBytes() {
			least, greatest = c.byteBounds()
		} else {
			least, greatest, span = c.numberBounds()
		}
		if b.unknown = b.unknown || least == nil || greatest == nil; b.unknown {
			b.Least, b.Greatest, b.index = nil, nil, format.ColumnIndex{}
			return span
		}
		if b.Least == nil || c.compare(least, b.Least) < 0 {
			b.Least = least
		}
		if b.Greatest == nil || c.compare(greatest, b.Greatest) > 0 {
			b.Greatest = greatest
		}
	}
	x := &b.index
	x.NullPages, x.NullCounts = append(x.NullPages, values == 0), append(x.NullCounts, nulls)
	x.MinValues, x.MaxValues = append(x.MinValues, least), append(x.MaxValues, greatest)
	return span
}

// compare orders two plain values as the format does.
func (c *Column) compare(a, b []byte) int {
	if !c.isBytes() {
		words := make([]int64, 2)
		(&plainValues{data: a}).read(c, words[:1])
		(&plainValues{data: b}).read(c, words[1:])
		return cmp.Compare(c.ordered(words[0]), c.ordered(words[1]))
	} else if c.Meaning == decimalMeaning && a[0] != b[0] {
		return cmp.Compare(int8(a[0]), int8(b[0]))
	}
	return bytes.Compare(a, b)
}

// ordered maps a number's word to an integer of the same order, and back.
func (c *Column) ordered(word int64) int64 {
	switch {
	case c.Physical == format.Double:
		return word ^ int64(uint64(word>>63)>>1)
	case c.Physical == format.Float:
		return int64(int32(word) ^ int32(uint32(int32(word)>>31)>>1))
	case c.Unsigned && c.Physical == format.Int64:
		return word ^ math.MinInt64
	case c.Unsigned:
		return int64(uint32(word))
	}
	return word
}

func (c *chunkWriter) numberBounds() (least, greatest []byte, span int) {
	low, high := int64(math.MaxInt64), int64(math.MinInt64)
	if c.isInteger() && !c.Unsigned {
		low, high = extremes(c.words)
	} else {
		for _, word := range c.words {
			low, high = min(low, c.ordered(word)), max(high, c.ordered(word))
		}
	}
	if infinity := map[format.Type]int64{format.Float: 0x7F800000, format.Double: 0x7FF << 52}[c.Physical]; infinity != 0 {
		if high > infinity || low < ^infinity {
			return nil, nil, 0
		} else if low == 0 { // The two zeros are equal, so a bound takes in both.
			low = -1
		}
		if high == -1 {
			high = 0
		}
	}
	return appendPlain(nil, c.Column, []int64{c.ordered(low)},
		nil), appendPlain(nil, c.Column, []int64{c.ordered(high)}, nil), bits.Len64(uint64(high - low))
}

// extremes takes four numbers a step, since each step waits for the one before.
func extremes(words []int64) (low, high int64) {
	low, high = math.MaxInt64, math.MinInt64
	for ; len(words) >= 4; words = words[4:] {
		low = min(low, min(min(words[0], words[1]), min(words[2], words[3])))
		high = max(high, max(max(words[0], words[1]), max(words[2], words[3])))
	}
	for _, word := range words {
		low, high = min(low, word), max(high, word)
	}
	return low, high
}

func (c *chunkWriter) byteBounds() (least, greatest []byte) {
	if c.Meaning == float16Meaning || c.Meaning == intervalMeaning || c.Length > boundLength {
		return nil, nil
	}
	words, data := c.distinct()
	least, greatest = bytesOf(words[0], data), bytesOf(words[0], data)
	for _, word := range words {
		// Most values differ from both in their first byte.
		if value := bytesOf(word, data); len(least) > 0 && len(value) > 0 && least[0] < value[0] && value[0] < greatest[0] &&
			c.Meaning != decimalMeaning {
			continue
		} else if c.compare(value, least) < 0 {
			least = value
		} else if c.compare(value, greatest) > 0 {
			greatest = value
		}
	}
	least, _ = shorten(least)
	greatest, cut := shorten(greatest)
	if cut {
		greatest = utf8.AppendRune(greatest, utf8.MaxRune)
	}
	return least, greatest
}

// shorten copies a value. It cuts a long one between characters, and before a byte that sorts below
// the greatest character, or returns nil if there is no such place nearby.
func shorten(value []byte) (prefix []byte, cut bool) {
	for i := boundLength; i < len(value); i++ {
		if utf8.RuneStart(value[i]) && value[i] < string(utf8.MaxRune)[0] {
			return bytes.Clone(value[:i]), true
		} else if i > 2*boundLength {
			return nil, false
		}
	}
	return append([]byte{}, value...), false
}
