package memory

import (
	"encoding/binary"
	"unsafe"
)

// Loops and calls that depend on a string's length mispredict it, which costs more than handling a fixed number of bytes.
// Like Words, these functions read past a string's end only within the same page.

const (
	smallestPage = 4 << 10
	// MaxShort is the most bytes that a Short holds.
	MaxShort = 32
	// MaxBlock is how far a string may be read.
	MaxBlock = 64
)

// Short is some bytes, padded with zeros.
type Short struct{ A, B, C, D uint64 }

// edge has MaxShort bytes of ones, and as many of zeros.
const (
	ones  = "\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff"
	zeros = "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"
	edge  = ones + ones + zeros + zeros
)

// CanReadOn reports whether a string of n bytes fits MaxBlock, and may be read as if it had that many.
func (s Span) CanReadOn(n int) bool {
	return uintptr(s.p)%smallestPage <= smallestPage-MaxBlock && uint(n-1) < MaxBlock
}

// Peek is Word for a span that CanReadOn.
//
//go:nocheckptr
//go:norace
func (s Span) Peek(i int) uint64 {
	word := *(*[8]byte)(unsafe.Add(s.p, i)) // The race detector must see no call read past the string.
	return binary.LittleEndian.Uint64(word[:])
}

// ShortMask returns MaxShort bytes, of which the first n are all ones.
func ShortMask(n int) Span { return SpanOfText(edge).From(MaxShort - n) }

// Short returns the first n bytes, of up to MaxShort.
func (s Span) Short(n int) Short {
	if !s.CanReadOn(n) {
		var bytes [MaxShort]byte
		copy(bytes[:], s.Text(0, n))
		word := binary.LittleEndian.Uint64
		return Short{word(bytes[:]), word(bytes[8:]), word(bytes[16:]), word(bytes[24:])}
	}
	mask := ShortMask(n)
	return Short{s.Peek(0) & mask.Word(0), s.Peek(8) & mask.Word(8), s.Peek(16) & mask.Word(16), s.Peek(24) & mask.Word(24)}
}

// PutBlock copies MaxBlock bytes to i, from a span that CanReadOn.
//
//go:nocheckptr
//go:norace
func (s Span) PutBlock(i int, src Span) {
	to, from := (*[4][16]byte)(unsafe.Add(s.p, i)), (*[4][16]byte)(src.p) // One larger copy would be a call, as they might overlap.
	to[0] = from[0]
	to[1] = from[1]
	to[2] = from[2]
	to[3] = from[3]
}
