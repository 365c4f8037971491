package textfile

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/mr2/mr2/internal/codec"
)

// Most rows are short, unquoted strings and integers. They are parsed here a
// word at a time, with few branches that depend on the data. Whatever is unusual
// or wrong is left to the general parser, which starts the row again.

const (
	lowBits  = 0x0101010101010101
	highBits = 0x8080808080808080
)

// indexByte finds c near the start of b without the cost of a call to bytes.IndexByte.
// It may look past b's length, up to its capacity. It returns len(b) if there is no c.
func indexByte(b []byte, c byte) int {
	const near = 32
	at := 0
	if cap(b) >= near {
		words, pattern := (*[near]byte)(b[:near]), lowBits*uint64(c)
		for ; at < near; at += 8 {
			word := binary.LittleEndian.Uint64(words[at:]) ^ pattern
			if found := (word - lowBits) &^ word & highBits; found != 0 || at+8 >= len(b) {
				return min(len(b), at+bits.TrailingZeros64(found)>>3)
			}
		}
	}
	if i := bytes.IndexByte(b[at:], c); i >= 0 {
		return at + i
	}
	return len(b)
}

// eightDigits reads the first n bytes of word, 1 to 8, as a number.
func eightDigits(word uint64, n int) (uint64, bool) {
	digits := (word ^ '0'*lowBits) << (uint(64-8*n) & 63)
	ok := (digits|(digits+(0x80-10)*lowBits))&highBits == 0
	digits = (digits * (10<<8 + 1) >> 8) & 0x00FF00FF00FF00FF
	digits = (digits * (100<<16 + 1) >> 16) & 0x0000FFFF0000FFFF
	return digits * (10000<<32 + 1) >> 32, ok
}

// quickInt reads an integer of up to 16 digits.
func quickInt(field []byte) (int64, bool) {
	if len(field) == 0 || cap(field) < 17 {
		return 0, false
	}
	var negative int
	if field[0] == '-' {
		negative = 1
	}
	n, digits := len(field)-negative, field[negative:negative+16]
	var v uint64
	var ok bool
	switch {
	case n >= 1 && n <= 8:
		v, ok = eightDigits(binary.LittleEndian.Uint64(digits), n)
	case n > 8 && n <= 16:
		high, highOK := eightDigits(binary.LittleEndian.Uint64(digits), n-8)
		low, lowOK := eightDigits(binary.LittleEndian.Uint64(digits[n-8:]), 8)
		v, ok = high*1e8+low, highOK && lowOK
	}
	return (int64(v) ^ -int64(negative)) + int64(negative), ok
}

// canBeQuick reports whether the dialect and every column suit parseQuickly.
func (p *delimitedParser) canBeQuick() bool {
	for _, c := range p.columns {
		if c.Type != nil && c.Type.Fast == codec.NotFast {
			return false
		}
	}
	return len(p.Separator) == 1 && !p.decoded
}

// parseQuickly reports whether it filled the row from a record that is known to be valid text.
func (p *delimitedParser) parseQuickly(record []byte, base codec.Ref) bool {
	separator, columns, quotes := p.Separator[0], p.columns, p.Syntax == CSV
	for i := range columns {
		c, end := &columns[i], indexByte(record, separator)
		field := record[:end]
		if (end == len(record)) != (i == len(columns)-1) || quotes && end > 0 && field[0] == '"' {
			return false
		}
		record = record[min(end+1, len(record)):]
		if c.Type == nil {
			continue
		}
		r, fast := base.Add(c.Offset), c.Type.Fast
		if fast >= codec.FastStringCell && string(field) == p.Null {
			continue // A new record's cells are NULL already.
		}
		if fast == codec.FastString || fast == codec.FastStringCell {
			r.SetText(p.arena.String(field))
			continue
		}
		v, ok := quickInt(field)
		if !ok {
			return false
		} else if fast == codec.FastInt64 {
			*codec.At[int64](r) = v
		} else {
			codec.SetScalar(codec.At[codec.Cell](r), v)
		}
	}
	return true
}

// isASCII reports whether b needs no check for valid UTF-8.
func isASCII(b []byte) bool {
	var seen uint64
	for le := binary.LittleEndian; len(b) >= 32; b = b[32:] {
		seen |= le.Uint64(b) | le.Uint64(b[8:]) | le.Uint64(b[16:]) | le.Uint64(b[24:])
	}
	for _, c := range b {
		seen |= uint64(c)
	}
	return seen&highBits == 0
}
