package codec

import (
	"github.com/mr2/mr2/internal/base/memory"
	"github.com/mr2/mr2/internal/schema"
)

// Most keys and many values have only strings and 64-bit integers. These loops take those, and leave any that is unusual to the
// ones in quick.go, which start again. They make no call meanwhile, so they need not save their registers.

// plainRoom is the most that one of their columns may write.
const plainRoom = 2 + memory.MaxBlock

// Append encodes the key at r.
func (k *Key) Append(dst []byte, r schema.Ref) []byte {
	if !k.isPlain || cap(dst)-len(dst) < plainRoom*len(k.quick) {
		return k.appendAny(dst, r)
	}
	out, at := memory.SpanOf(dst), len(dst)
	for i := range k.quick {
		field := r.Add(k.quick[i].Offset)
		if k.quick[i].Fast == schema.FastInt64 {
			at = putInt(out, at, *schema.At[int64](field), 0)
			continue
		}
		text, n := memory.SpanOfText(field.Text()), len(field.Text())
		if n > 2*8 || !text.CanReadOn(n) {
			return k.appendAny(dst, r)
		}
		first, second := text.Peek(0), text.Peek(8)
		out.PutWord(at, first)
		out.PutWord(at+8, second)
		if inFirst, inSecond := memory.Masks(n); needsEscape(first)&inFirst|needsEscape(second)&inSecond != 0 {
			return k.appendAny(dst, r)
		}
		out.PutByte(at+n, stringEnd)
		at += n + 1
	}
	return dst[:at]
}

// AppendValue encodes the value at r.
func AppendValue(s *schema.Shape, dst []byte, r schema.Ref) []byte {
	if !s.IsPlain || cap(dst)-len(dst) < plainRoom*len(s.Slots) {
		return appendAnyValue(s, dst, r)
	}
	out, at := memory.SpanOf(dst), len(dst)
	for _, c := range s.Slots {
		field := r.Add(c.Offset)
		if c.Fast == schema.FastInt64 {
			at = putInt(out, at, *schema.At[int64](field), 0)
			continue
		}
		text, n := memory.SpanOfText(field.Text()), len(field.Text())
		if !text.CanReadOn(n) {
			return appendAnyValue(s, dst, r)
		}
		out.PutByte(at, byte(n+1))
		out.PutBlock(at+1, text)
		at += 1 + n
	}
	return dst[:at]
}

// DecodeValue reads an encoded value into r and returns what follows it.
func DecodeValue(s *schema.Shape, src []byte, r schema.Ref, arena *schema.Arena) []byte {
	if !s.IsPlain || cap(src)-len(src) < memory.Slack {
		return decodeAnyValue(s, src, r, arena)
	}
	in, at := memory.SpanOf(src), 0
	for _, c := range s.Slots {
		field := r.Add(c.Offset)
		if c.Fast == schema.FastInt64 {
			*schema.At[int64](field), at = getInt(in, at, 0)
			continue
		}
		n := int(in.Byte(at) - 1)
		if n > maxQuickText || n+memory.Slack > arena.Room() {
			return decodeAnyValue(s, src, r, arena)
		}
		arena.Tail().Fill(0, in.From(at+1), n)
		*schema.At[string](field), at = arena.Take(n), at+1+n
	}
	return src[at:]
}

// Decode reads an encoded key into r.
func (k *Key) Decode(src []byte, r schema.Ref, arena *schema.Arena) {
	if !k.isPlain || cap(src)-len(src) < memory.Slack || len(src)+memory.Slack > arena.Room() {
		k.decodeAny(src, r, arena)
		return
	}
	in := memory.SpanOf(src)
	for i, at := 0, 0; i < len(k.quick); i++ {
		field := r.Add(k.quick[i].Offset)
		if k.quick[i].Fast == schema.FastInt64 {
			*schema.At[int64](field), at = getInt(in, at, 0)
			continue
		}
		n, isWhole := copyKeyText(arena.Tail(), in.From(at), 0)
		if !isWhole {
			k.decodeAny(src, r, arena)
			return
		}
		*schema.At[string](field), at = arena.Take(n), at+n+1
	}
}

// copyKeyText copies a string of a key as far as its end or its first escape, and reports which that was.
func copyKeyText(to, from memory.Span, mask uint64) (n int, isWhole bool) {
	for ; ; n += 8 {
		word := from.Word(n) ^ mask
		to.PutWord(n, word)
		if flags := needsEscape(word); flags != 0 {
			n += firstFlag(flags)
			return n, from.Byte(n)^byte(mask) == stringEnd
		}
	}
}
