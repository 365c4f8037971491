package parquet

import (
	"bytes"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/mr2/mr2/internal/base/memory"
	"github.com/mr2/mr2/internal/batch"
)

// This is how a dictionaryBuilder finds its entries.

const wordSize = 8

// homeOf is Fibonacci hashing, under which numbers in even steps, such as dates, hardly ever collide.
func (d *dictionaryBuilder) homeOf(hash uint64) uint64 {
	return hash * 0x9E3779B97F4A7C15 >> (d.shift & 63)
}

func (d *dictionaryBuilder) findWord(word int64) *int32 {
	for at := d.homeOf(uint64(word)); ; at++ {
		if slot := &d.slots[at&uint64(len(d.slots)-1)]; *slot == 0 || d.words[*slot-1] == word {
			return slot
		}
	}
}

func (d *dictionaryBuilder) findBytes(value []byte) *int32 {
	if len(value) > memory.MaxShort {
		return d.findLong(value)
	}
	short := memory.SpanOf(value).Short(len(value))
	for at := d.homeOf(hashOf(short)); ; at++ {
		slot := &d.slots[at&uint64(len(d.slots)-1)]
		if *slot == 0 {
			return slot
		}
		word := d.words[*slot-1]
		if int(uint32(word)) == len(value) && memory.SpanOf(d.data).From(int(word>>32)).Short(len(value)) == short {
			return slot
		}
	}
}

func (d *dictionaryBuilder) findLong(value []byte) *int32 {
	for at := xxh3.Hash(value); ; at++ {
		if slot := &d.slots[at&uint64(len(d.slots)-1)]; *slot == 0 || bytes.Equal(bytesOf(d.words[*slot-1], d.data), value) {
			return slot
		}
	}
}

// isCrowded keeps a small table sparse, since each collision is a mispredicted branch.
func (d *dictionaryBuilder) isCrowded() bool {
	const sparseSlots = 4 << 10
	return 2*len(d.words) >= len(d.slots) || len(d.slots) < min(sparseSlots, len(d.indexes)) && 32*len(d.words) >= len(d.slots)
}

func (d *dictionaryBuilder) grow(isBytes bool) {
	d.slots = make([]int32, max(64, 4*len(d.slots)))
	d.shift = uint8(64 - bits.TrailingZeros(uint(len(d.slots))))
	for i, word := range d.words {
		if isBytes {
			*d.findBytes(bytesOf(word, d.data)) = int32(i + 1)
		} else {
			*d.findWord(word) = int32(i + 1)
		}
	}
}

// indexKnown numbers the values before the first new one, and returns those from there.
func (d *dictionaryBuilder) indexKnown(values []int64) (rest []int64) {
	if len(d.slots) == 0 {
		return values
	}
	slots, words, indexes := d.slots, d.words, d.indexes[len(d.indexes):][:len(values)]
	for i, value := range values {
		for at := d.homeOf(uint64(value)); ; at++ {
			index := slots[at&uint64(len(slots)-1)] - 1
			if index < 0 {
				d.indexes = d.indexes[:len(d.indexes)+i]
				return values[i:]
			} else if words[index] == value {
				indexes[i] = index
				break
			}
		}
	}
	d.indexes = d.indexes[:len(d.indexes)+len(values)]
	return nil
}

// indexTexts numbers strings, of which none is longer than longest, and returns how many. It stops before any that is new.
func (d *dictionaryBuilder) indexTexts(column batch.Vector, rows []int32, longest int) (n int) {
	start := len(d.indexes)
	indexes := extend(&d.indexes, len(rows))
	if longest <= wordSize {
		n = d.indexTinyTexts(column, rows, indexes)
	} else {
		n = d.indexShortTexts(column, rows, indexes)
	}
	d.indexes = d.indexes[:start+n]
	return n
}

// indexTinyTexts is for strings of up to a word.
func (d *dictionaryBuilder) indexTinyTexts(column batch.Vector, rows, indexes []int32) int {
	slots, words, data := d.slots, d.words, memory.SpanOf(d.data)
	indexes = indexes[:len(rows)]
	for i, row := range rows {
		text := *batch.At[string](column, row)
		if !memory.SpanOfText(text).CanReadOn(len(text)) {
			return i
		}
		mask, _ := memory.Masks(len(text))
		value := memory.SpanOfText(text).Peek(0) & mask
		for at := d.homeOf(value); ; at++ {
			index := slots[at&uint64(len(slots)-1)] - 1
			if index < 0 {
				return i
			} else if word := words[index]; int(uint32(word)) == len(text) && data.Word(int(word>>32))&mask == value {
				indexes[i] = index
				break
			}
		}
	}
	return len(rows)
}

// indexShortTexts is for strings of up to memory.MaxShort bytes.
func (d *dictionaryBuilder) indexShortTexts(column batch.Vector, rows, indexes []int32) int {
	indexes = indexes[:len(rows)]
	for i, row := range rows {
		text := *batch.At[string](column, row)
		bytes, mask := memory.SpanOfText(text), memory.ShortMask(len(text))
		if !bytes.CanReadOn(len(text)) {
			return i
		}
		short := memory.Short{
			A: bytes.Peek(0) & mask.Word(0), B: bytes.Peek(8) & mask.Word(8),
			C: bytes.Peek(16) & mask.Word(16), D: bytes.Peek(24) & mask.Word(24),
		}
		for at := d.homeOf(hashOf(short)); ; at++ {
			index := d.slots[at&uint64(len(d.slots)-1)] - 1
			if index < 0 {
				return i
			}
			word := d.words[index]
			stored := memory.SpanOf(d.data).From(int(word >> 32))
			if uint64(int(uint32(word))^len(text))|(stored.Word(0)&mask.Word(0)^short.A)|(stored.Word(8)&mask.Word(8)^short.B)|
				(stored.Word(16)&mask.Word(16)^short.C)|(stored.Word(24)&mask.Word(24)^short.D) == 0 {
				indexes[i] = index
				break
			}
		}
	}
	return len(rows)
}

// hashOf is the first word itself if the others are zero.
func hashOf(s memory.Short) uint64 {
	return s.A + bits.RotateLeft64(s.B*0xBF58476D1CE4E5B9, 32) + bits.RotateLeft64(s.C*0x94D049BB133111EB, 32) +
		bits.RotateLeft64(s.D*0xD6E8FEB86659FD93, 32)
}
