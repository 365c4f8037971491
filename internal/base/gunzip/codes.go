package gunzip

import (
	"math/bits"
	"slices"
)

// entry is what some bits of input stand for. Its lowest byte is how many to take, the next how many of those are the
// code and not extra bits, and its upper half is a value: a literal, the least length or distance, or where a subtable starts.
type entry uint32

// These flags share the second byte. An entry that is special and nothing else is for bits that are no code.
const (
	isLiteral  = 1 << 15
	isSpecial  = 1 << 14
	isSubtable = 1 << 13
	isEnd      = 1 << 12
)

func (e entry) width() uint { return uint(e & 63) }
func (e entry) value() int  { return int(e >> 16) }

// plusExtra returns the value with the extra bits that follow the code.
func (e entry) plusExtra(input uint64) int { return e.value() + int(input&(1<<e.width()-1)>>(e>>8&15)) }

// A table is indexed by so many bits. Longer codes go on in subtables, which have the rest of maxCode.
const (
	symbolBits, distanceBits, lengthBits = 11, 8, 7
	maxCode                              = 15
	symbols, distances                   = 288, 32
	endOfBlock                           = 256
)

// codes are those of one block. A subtable of a complete code has two symbols at least, which bounds their number.
type codes struct {
	symbols   [1<<symbolBits + symbols/2<<(maxCode-symbolBits)]entry
	distances [1<<distanceBits + distances/2<<(maxCode-distanceBits)]entry
	areFixed  bool
}

// symbolMeaning is as in RFC 1951, section 3.2.5. Until its code is known, an entry's width is that of its extra bits.
func symbolMeaning(symbol int) entry {
	n := symbol - endOfBlock - 1
	switch {
	case symbol < endOfBlock:
		return entry(symbol<<16 | isLiteral)
	case symbol == endOfBlock:
		return isSpecial | isEnd
	case n < 8:
		return entry(3+n) << 16
	case n < 28:
		extra := n/4 - 1
		return entry((3+(4+n%4)<<extra)<<16 | extra)
	case n == 28:
		return 258 << 16
	}
	return isSpecial
}

func distanceMeaning(symbol int) entry {
	switch {
	case symbol < 4:
		return entry(1+symbol) << 16
	case symbol < 30:
		extra := symbol/2 - 1
		return entry((1+(2+symbol%2)<<extra)<<16 | extra)
	}
	return isSpecial
}

// build fills a table from the lengths of its symbols' codes. It reports whether those make a code: a complete one, a single
// bit or none.
func build(table []entry, indexBits int, lengths []uint8, meaning func(symbol int) entry) bool {
	var counts, next [maxCode + 1]int
	for _, length := range lengths {
		counts[length]++
	}
	used := 0
	for length := 1; length <= maxCode; length++ {
		next[length] = 2 * used
		used = 2*used + counts[length]
	}
	if coded := len(lengths) - counts[0]; used != 1<<maxCode && (coded > 1 || coded != counts[1]) {
		return false
	}
	primary, end := table[:1<<indexBits], 1<<indexBits
	for i := range primary {
		primary[i] = isSpecial
	}
	for symbol, length := range lengths {
		if length == 0 {
			continue
		}
		width, into := int(length), primary
		code := int(bits.Reverse16(uint16(next[width])) >> (16 - width))
		next[width]++
		if width > indexBits {
			link, size := &primary[code%len(primary)], 1<<(maxCode-indexBits)
			if *link&isSubtable == 0 {
				*link, end = entry(end<<16|isSpecial|isSubtable|indexBits), end+size
			}
			into, code, width = table[link.value():][:size], code>>indexBits, width-indexBits
		}
		for e := meaning(symbol) + entry(width<<8|width); code < len(into); code += 1 << width {
			into[code] = e
		}
	}
	return true
}

func (c *codes) set(ofSymbols, ofDistances []uint8) bool {
	return build(c.symbols[:], symbolBits, ofSymbols, symbolMeaning) && build(c.distances[:], distanceBits, ofDistances, distanceMeaning)
}

func (c *codes) setFixed() {
	if !c.areFixed {
		same := func(n int, length uint8) []uint8 { return slices.Repeat([]uint8{length}, n) }
		c.areFixed = c.set(slices.Concat(same(144, 8), same(112, 9), same(24, 7), same(8, 8)), same(distances, 5))
	}
}

// read takes the head of a block that has codes of its own.
func (c *codes) read(in *input) error {
	c.areFixed = false
	symbolCount, distanceCount, lengthCount := 257+in.take(5), 1+in.take(5), 4+in.take(4)
	order := [...]uint8{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15}
	var ofLengths [len(order)]uint8
	for _, symbol := range order[:lengthCount] {
		ofLengths[symbol] = uint8(in.take(3))
	}
	var table [1 << lengthBits]entry
	if symbolCount > 286 || distanceCount > 30 || !build(table[:], lengthBits, ofLengths[:], symbolMeaning) {
		return errCorrupt
	}
	lengths := make([]uint8, symbols+distances)[:symbolCount+distanceCount]
	if !readLengths(in, &table, lengths) || !c.set(lengths[:symbolCount], lengths[symbolCount:]) {
		return errCorrupt
	}
	return nil
}

func readLengths(in *input, table *[1 << lengthBits]entry, lengths []uint8) bool {
	const repeat, fewZeros, manyZeros = 16, 17, 18
	for i := 0; i < len(lengths); {
		e := table[in.peek()%uint64(len(table))]
		in.take(e.width())
		length, times := uint8(e.value()), 1
		switch {
		case e&isSpecial != 0 || length == repeat && i == 0:
			return false
		case length == repeat:
			length, times = lengths[i-1], 3+in.take(2)
		case length == fewZeros:
			length, times = 0, 3+in.take(3)
		case length == manyZeros:
			length, times = 0, 11+in.take(7)
		}
		if i+times > len(lengths) {
			return false
		}
		for end := i + times; i < end; i++ {
			lengths[i] = length
		}
	}
	return true
}
