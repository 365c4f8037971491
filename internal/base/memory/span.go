package memory

import (
	"encoding/binary"
	"unsafe"
)

// Slack is how many bytes past its data a loop over a Span may touch, so that
// it can move whole words. Whoever makes the Span checks that there is room.
const Slack = 16

// Span is bytes without bounds checks, for the few loops that run for every
// field of every record. Checked slices take two to three times the instructions.
type Span struct{ p unsafe.Pointer }

// SpanOf returns the bytes of b, up to its capacity.
func SpanOf(b []byte) Span { return Span{unsafe.Pointer(unsafe.SliceData(b))} }

// SpanOfText returns the bytes of s, which must not be changed.
func SpanOfText(s string) Span { return Span{unsafe.Pointer(unsafe.StringData(s))} }

// SpanOfWords returns the bytes of words.
func SpanOfWords(words []uint64) Span { return Span{unsafe.Pointer(unsafe.SliceData(words))} }

// Byte returns byte i.
func (s Span) Byte(i int) byte { return *(*byte)(unsafe.Add(s.p, i)) }

// PutByte sets byte i.
func (s Span) PutByte(i int, b byte) { *(*byte)(unsafe.Add(s.p, i)) = b }

// Word returns the eight bytes from i, the first lowest.
func (s Span) Word(i int) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(s.p, i))[:])
}

// PutWord sets the eight bytes from i.
func (s Span) PutWord(i int, word uint64) {
	binary.LittleEndian.PutUint64((*[8]byte)(unsafe.Add(s.p, i))[:], word)
}

// Aligned returns the word at i, which is a multiple of eight.
func (s Span) Aligned(i int) *uint64 { return (*uint64)(unsafe.Add(s.p, i)) }

// Text returns n bytes from i, which must never change, as a string.
func (s Span) Text(i, n int) string { return unsafe.String((*byte)(unsafe.Add(s.p, i)), n) }

// Slice returns n bytes from i, with Slack in its capacity.
func (s Span) Slice(i, n int) []byte { return (*[1 << 30]byte)(unsafe.Add(s.p, i))[: n : n+Slack] }

// Words returns the first n bytes, of up to 16, followed by any others. It suits users' strings, which have
// no slack: like the runtime's own string code, it reads past their end only within the same page.
//
//go:nocheckptr
//go:norace
func (s Span) Words(n int) (first, second uint64) {
	bytes := (*[16]byte)(s.p)
	if uintptr(s.p)%smallestPage > smallestPage-16 || n == 0 {
		bytes = new([16]byte)
		copy(bytes[:], unsafe.Slice((*byte)(s.p), n))
	}
	low, high := [8]byte(bytes[:8]), [8]byte(bytes[8:]) // The race detector must see no call read past the string.
	return binary.LittleEndian.Uint64(low[:]), binary.LittleEndian.Uint64(high[:])
}

// PutText copies text to i, and no more.
func (s Span) PutText(i int, text string) {
	copy(unsafe.Slice((*byte)(unsafe.Add(s.p, i)), len(text)), text)
}

// IsNil reports whether the span is of nothing at all, as that of a NULL cell is.
func (s Span) IsNil() bool { return s.p == nil }

// Fill copies n bytes of src to i, and up to Slack more, which both must have.
func (s Span) Fill(i int, src Span, n int) {
	for j := 0; j == 0 || j < n; j += Slack {
		*(*[Slack]byte)(unsafe.Add(s.p, i+j)) = *(*[Slack]byte)(unsafe.Add(src.p, j))
	}
}

// From returns the bytes from i on, of which there must be some.
func (s Span) From(i int) Span { return Span{unsafe.Add(s.p, i)} }

// Masks returns two words whose first n bytes, of up to 16, are all ones.
func Masks(n int) (first, second uint64) {
	s := SpanOfText(edge)
	return s.Word(MaxShort - n), s.Word(MaxShort + 8 - n)
}
