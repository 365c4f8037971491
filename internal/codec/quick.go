package codec

import (
	"math/bits"
	"slices"
	"time"

	"github.com/mr2/mr2/internal/base/memory"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/scalar"
)

// These loops take the commonest kinds of column a word at a time, and hand any other to the general code.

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

// withRoom makes sure that a caller who reuses its buffer gets the quick path next time.
func withRoom(encoded []byte) []byte {
	return slices.Grow(encoded, 2*quickRoom) // A time or a decimal takes two.
}

func appendAnyValue(s *schema.Shape, dst []byte, r schema.Ref) []byte {
	base, out, at := s.Base(r), memory.SpanOf(dst), len(dst)
	for i, c := range s.Slots {
		field, room := base.Add(c.Offset), cap(dst)-at-quickRoom
		switch {
		case c.Fast == schema.FastInt64 && room >= 0:
			at = putInt(out, at, *schema.At[int64](field), 0)
			continue
		case c.Fast == schema.FastInt64Cell && room >= 0 && !schema.At[schema.Cell](field).IsNull():
			at = putInt(out, at, schema.Scalar[int64](schema.At[schema.Cell](field)), 0)
			continue
		case c.Fast.IsText():
			if n := len(field.Text()); n <= min(room, maxQuickText) && !memory.SpanOfText(field.Text()).IsNil() {
				out.PutByte(at, byte(n+1))
				if text := memory.SpanOfText(field.Text()); text.CanReadOn(n) && room >= memory.MaxBlock {
					out.PutBlock(at+1, text)
				} else {
					out.PutText(at+1, field.Text())
				}
				at += 1 + n
				continue
			}
		case room < 0:
		case c.Fixed == schema.FixedDecimal:
			d := field.Decimal()
			if high, low := d.Digits(); high == int64(low)>>63 && d.Scale() >= 0 {
				out.PutByte(at, byte(d.Scale()+1))
				at = putInt(out, at+1, int64(low), 0)
				continue
			}
		case c.Fixed == schema.FixedInt32:
			at = putInt(out, at, int64(*schema.At[int32](field)), 0)
			continue
		case c.Fixed == schema.FixedTime && room >= quickRoom && field.Time().Location() == time.UTC:
			at = putInt(out, putInt(out, at, field.Time().Unix(), 0), int64(field.Time().Nanosecond()), 0)
			out.PutByte(at, zeroTag)
			at++
			continue
		case c.Fixed == schema.FixedFloat64:
			out.PutWord(at, *schema.At[uint64](field))
			at += 8
			continue
		case c.Fixed == schema.FixedBool:
			out.PutByte(at, 1+*schema.At[byte](field))
			at++
			continue
		}
		dst = withRoom(appendValue(dst[:at], s.Leaves[i].Type, field))
		out, at = memory.SpanOf(dst), len(dst)
	}
	return dst[:at]
}

func decodeAnyValue(s *schema.Shape, src []byte, r schema.Ref, arena *schema.Arena) []byte {
	base, in, at := s.Renew(r, arena, len(src)), memory.SpanOf(src), 0
	if cap(src)-len(src) < memory.Slack {
		for i := range s.Leaves {
			src = readValue(src, s.Leaves[i].Type, base.Add(s.Leaves[i].Offset), arena)
		}
		return src
	}
	for i, c := range s.Slots {
		field := base.Add(c.Offset)
		switch {
		case c.Fast == schema.FastInt64:
			*schema.At[int64](field), at = getInt(in, at, 0)
			continue
		case c.Fast == schema.FastInt64Cell && in.Byte(at) != nullTag:
			var v int64
			v, at = getInt(in, at, 0)
			schema.SetScalar(schema.At[schema.Cell](field), v)
			continue
		case c.Fast.IsText():
			if n := int(in.Byte(at) - 1); n <= maxQuickText && n+memory.Slack <= arena.Room() {
				arena.Tail().Fill(0, in.From(at+1), n)
				*schema.At[string](field), at = arena.Take(n), at+1+n
				continue
			}
		case c.Fixed == schema.FixedDecimal && in.Byte(at) < wideDecimal:
			digits, end := getInt(in, at+1, 0)
			*field.Decimal(), at = scalar.NewDecimal(digits, int(in.Byte(at))-1), end
			continue
		case c.Fixed == schema.FixedInt32:
			v, end := getInt(in, at, 0)
			*schema.At[int32](field), at = int32(v), end
			continue
		case c.Fixed == schema.FixedTime:
			seconds, end := getInt(in, at, 0)
			if nanos, end := getInt(in, end, 0); in.Byte(end) == zeroTag {
				*field.Time(), at = time.Unix(seconds, nanos).UTC(), end+1
				continue
			}
		case c.Fixed == schema.FixedFloat64:
			*schema.At[uint64](field), at = in.Word(at), at+8
			continue
		case c.Fixed == schema.FixedBool:
			*field.Bool(), at = in.Byte(at) == 2, at+1
			continue
		}
		at = len(src) - len(readValue(src[at:], s.Leaves[i].Type, base.Add(c.Offset), arena))
	}
	return src[at:]
}

func (k *Key) appendAny(dst []byte, r schema.Ref) []byte {
	base, out, at := k.Shape.Base(r), memory.SpanOf(dst), len(dst)
	for i, c := range k.quick {
		field, room, mask := base.Add(c.Offset), cap(dst)-at-quickRoom, uint64(c.mask)
		switch {
		case c.Fast.IsText():
			text, n := memory.SpanOfText(field.Text()), len(field.Text())
			if n > room || text.IsNil() {
				break
			}
			var escapes uint64
			for j := 0; j < n; j += 16 {
				first, second := text.From(j).Words(min(n-j, 16))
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
		case c.Fast == schema.FastInt64 && room >= 0:
			at = putInt(out, at, *schema.At[int64](field), mask)
			continue
		case c.Fast == schema.FastInt64Cell && room >= 0 && !schema.At[schema.Cell](field).IsNull():
			at = putInt(out, at, schema.Scalar[int64](schema.At[schema.Cell](field)), mask)
			continue
		case c.Fixed == schema.FixedInt32 && room >= 0:
			at = putInt(out, at, int64(*schema.At[int32](field)), mask)
			continue
		case c.Fixed == schema.FixedTime && room >= quickRoom:
			at = putInt(out, putInt(out, at, field.Time().Unix(), mask), int64(field.Time().Nanosecond()), mask)
			continue
		case c.Fixed == schema.FixedDecimal && room >= quickRoom:
			if end := putKeyDecimal(out, at, field.Decimal(), mask); end > at {
				at = end
				continue
			}
		}
		dst = withRoom(appendColumns(dst[:at], k.columns[i:i+1], base))
		out, at = memory.SpanOf(dst), len(dst)
	}
	return dst[:at]
}

// OnlyText returns the string of a key that is one ascending string. For any other it may report false.
func (k *Key) OnlyText(r schema.Ref) (string, bool) {
	if !k.oneText {
		return "", false
	}
	return k.Shape.Base(r).Add(k.textOffset).Text(), true
}

// ShortText returns the encoding, of n bytes, of a string. n is 0 if that is long or has escapes.
func ShortText(field string) (first, second uint64, n int) {
	text, n := memory.SpanOfText(field), len(field)
	if n >= MaxShort {
		return 0, 0, 0
	}
	inFirst, inSecond := memory.Masks(n)
	endFirst, endSecond := memory.Masks(n + 1)
	first, second = text.Words(n)
	first, second = first|^inFirst, second|^inSecond
	if needsEscape(first)|needsEscape(second) != 0 {
		return 0, 0, 0
	}
	const ends = stringEnd * lowBits
	return first & (inFirst | endFirst&ends), second & (inSecond | endSecond&ends), n + 1
}

func (k *Key) decodeAny(src []byte, r schema.Ref, arena *schema.Arena) {
	base, in, at := k.Shape.Renew(r, arena, len(src)), memory.SpanOf(src), 0
	if cap(src)-len(src) < memory.Slack {
		readColumns(src, k.columns, base, arena)
		return
	}
	for i, c := range k.quick {
		field, mask := base.Add(c.Offset), uint64(c.mask)
		switch {
		case c.Fast.IsText() && len(src)+memory.Slack <= arena.Room():
			if n, isWhole := copyKeyText(arena.Tail(), in.From(at), mask); isWhole {
				*schema.At[string](field) = arena.Take(n)
				at += n + 1
				continue
			}
		case c.Fast == schema.FastInt64:
			*schema.At[int64](field), at = getInt(in, at, mask)
			continue
		case c.Fast == schema.FastInt64Cell && in.Byte(at)^byte(mask) != nullTag:
			var v int64
			v, at = getInt(in, at, mask)
			schema.SetScalar(schema.At[schema.Cell](field), v)
			continue
		case c.Fixed == schema.FixedInt32:
			v, end := getInt(in, at, mask)
			*schema.At[int32](field), at = int32(v), end
			continue
		case c.Fixed == schema.FixedTime:
			seconds, end := getInt(in, at, mask)
			nanos, end := getInt(in, end, mask)
			*field.Time(), at = time.Unix(seconds, nanos).UTC(), end
			continue
		}
		readColumns(src[at:], k.columns[i:], base, arena)
		return
	}
}

// quickColumn is all that these loops need of a column.
type quickColumn struct {
	schema.Slot
	mask int8 // -1 if descending
}
