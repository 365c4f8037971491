package codec

import (
	"math/bits"

	"github.com/mr2/mr2/internal/memory"
)

// Most columns are short strings and 64-bit integers. These loops take them a
// word at a time and make no calls, so their state stays in registers. At the
// first column that is anything else, they hand the rest to the general code.

const (
	// maxQuickText has a length of one byte in the value format.
	maxQuickText = 0x7E
	// quickRoom holds a tag and an integer, or a length and the slack of a string.
	quickRoom = 2 + memory.Slack
)

func putInt(out memory.Span, at int, v int64, mask uint64) int {
	sign := uint64(v >> 63)
	n := (bits.Len64(uint64(v)^sign) + 7) >> 3
	out.PutWord(at, uint64(zeroTag+n)^sign^mask)
	out.PutWord(at+1, bits.ReverseBytes64(uint64(v)<<(uint(-8*n)&63)^mask))
	return at + 1 + n
}

func getInt(in memory.Span, at int, mask uint64) (int64, int) {
	tag := uint64(in.Byte(at) ^ byte(mask))
	sign := tag>>7 - 1
	n := int((tag ^ sign) & 15)
	return int64((bits.ReverseBytes64(in.Word(at+1))^mask^sign)>>uint(64-8*n) ^ sign), at + 1 + n
}

// AppendValue encodes the value at r.
func (s *Shape) AppendValue(dst []byte, r Ref) []byte {
	base, out, at := s.Base(r), memory.SpanOf(dst), len(dst)
	for i, c := range s.columns {
		field, room := base.Add(c.offset), cap(dst)-at-quickRoom
		switch {
		case c.fast == FastInt64 && room >= 0:
			at = putInt(out, at, *At[int64](field), 0)
			continue
		case c.fast == FastInt64Cell && room >= 0 && !At[Cell](field).IsNull():
			at = putInt(out, at, int64(At[Cell](field).bits), 0)
			continue
		case c.fast.IsText():
			// A NULL's nil pointer is the end of a page.
			if text, n := memory.SpanOfText(field.Text()), len(field.Text()); n <= min(room, maxQuickText) && text.CanPeek(n) {
				out.PutByte(at, byte(n+1))
				out.Fill(at+1, text, n)
				at += 1 + n
				continue
			}
		}
		return appendFields(dst[:at], s.Leaves[i:], base)
	}
	return dst[:at]
}

// DecodeValue reads an encoded value into r and returns what follows it.
func (s *Shape) DecodeValue(src []byte, r Ref, arena *Arena) []byte {
	base, in, at := s.Renew(r, arena, len(src)), memory.SpanOf(src), 0
	if cap(src)-len(src) < memory.Slack {
		return readFields(src, s.Leaves, base, arena)
	}
	for i, c := range s.columns {
		switch field := base.Add(c.offset); {
		case c.fast == FastInt64:
			*At[int64](field), at = getInt(in, at, 0)
			continue
		case c.fast == FastInt64Cell && in.Byte(at) != nullTag:
			At[Cell](field).pointer = present()
			*At[int64](field.Add(bitsOffset)), at = getInt(in, at, 0)
			continue
		case c.fast.IsText():
			if n := int(in.Byte(at) - 1); n <= maxQuickText && n+memory.Slack <= len(arena.chunk)-arena.chunkUsed {
				chunk := memory.SpanOf(arena.chunk)
				chunk.Fill(arena.chunkUsed, in.From(at+1), n)
				*At[string](field) = chunk.Text(arena.chunkUsed, n)
				arena.chunkUsed, at = arena.chunkUsed+n, at+1+n
				continue
			}
		}
		return readFields(src[at:], s.Leaves[i:], base, arena)
	}
	return src[at:]
}

// Append encodes the key at r.
func (k *Key) Append(dst []byte, r Ref) []byte {
	base, out, at := k.Shape.Base(r), memory.SpanOf(dst), len(dst)
	for i, c := range k.quick {
		field, room, mask := base.Add(c.offset), cap(dst)-at-quickRoom, uint64(c.mask)
		switch {
		case c.fast.IsText():
			text, n := memory.SpanOfText(field.Text()), len(field.Text())
			if n > room || !text.CanPeek(n) {
				break
			}
			var escapes uint64
			for j := 0; j < n; j += 16 {
				first, second := text.Peek(j), text.Peek(j+8)
				out.PutWord(at+j, first^mask)
				out.PutWord(at+j+8, second^mask)
				inFirst, inSecond := memory.Masks(min(n-j, 16))
				escapes |= needsEscape(first)&inFirst | needsEscape(second)&inSecond
			}
			if escapes == 0 {
				out.PutByte(at+n, stringEnd^byte(mask))
				at += n + 1
				continue
			}
		case c.fast == FastInt64 && room >= 0:
			at = putInt(out, at, *At[int64](field), mask)
			continue
		case c.fast == FastInt64Cell && room >= 0 && !At[Cell](field).IsNull():
			at = putInt(out, at, int64(At[Cell](field).bits), mask)
			continue
		}
		return appendColumns(dst[:at], k.columns[i:], base)
	}
	return dst[:at]
}

// Short returns the encoding, of n bytes, of a key that is one ascending string
// and takes under 16. For any other it may return an n of 0.
func (k *Key) Short(r Ref) (first, second uint64, n int) {
	if !k.oneText {
		return 0, 0, 0
	}
	field := k.Shape.Base(r).Add(k.textOffset).Text()
	text, n := memory.SpanOfText(field), len(field)
	if n >= 15 || !text.CanPeek(n) {
		return 0, 0, 0
	}
	inFirst, inSecond := memory.Masks(n)
	endFirst, endSecond := memory.Masks(n + 1)
	if first, second = text.Peek(0)|^inFirst, text.Peek(8)|^inSecond; needsEscape(first)|needsEscape(second) != 0 {
		return 0, 0, 0
	}
	const ends = stringEnd * lowBits
	return first & (inFirst | endFirst&ends), second & (inSecond | endSecond&ends), n + 1
}

// Decode reads an encoded key into r.
func (k *Key) Decode(src []byte, r Ref, arena *Arena) {
	base, in, at := k.Shape.Renew(r, arena, len(src)), memory.SpanOf(src), 0
	if cap(src)-len(src) < memory.Slack {
		readColumns(src, k.columns, base, arena)
		return
	}
	for i, c := range k.quick {
		switch field, mask := base.Add(c.offset), uint64(c.mask); {
		case c.fast.IsText() && len(src)+memory.Slack <= len(arena.chunk)-arena.chunkUsed:
			chunk, n, flags := memory.SpanOf(arena.chunk).From(arena.chunkUsed), -8, uint64(0)
			for flags == 0 {
				n += 8
				word := in.Word(at+n) ^ mask
				chunk.PutWord(n, word)
				flags = needsEscape(word)
			}
			if n += firstFlag(flags); chunk.Byte(n) == stringEnd {
				*At[string](field) = chunk.Text(0, n)
				arena.chunkUsed, at = arena.chunkUsed+n, at+n+1
				continue
			}
		case c.fast == FastInt64:
			*At[int64](field), at = getInt(in, at, mask)
			continue
		case c.fast == FastInt64Cell && in.Byte(at)^byte(mask) != nullTag:
			At[Cell](field).pointer = present()
			*At[int64](field.Add(bitsOffset)), at = getInt(in, at, mask)
			continue
		}
		readColumns(src[at:], k.columns[i:], base, arena)
		return
	}
}

// quickColumn is all that these loops need of a column.
type quickColumn struct {
	offset uintptr
	fast   Fast
	mask   int8 // -1 if descending
}
