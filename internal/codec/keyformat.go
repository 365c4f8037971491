package codec

import (
	"bytes"
	"encoding/binary"
	"math"
	"time"

	"github.com/mr2/mr2/internal/schema"
)

// The key format. A column's bytes sort as its values do and are never a prefix
// of another value's, so columns can follow each other, and inverting the bytes
// reverses the order. NULL is the byte 0, which starts nothing else.
//
//	bool     1 or 2
//	integer  see integer.go
//	float    1, then the float64's bits with the sign flipped, or all flipped if negative
//	string   the bytes, with 0, 1 and 2 written as 2 and then 3, 4 or 5; then 1
//	time     Unix seconds and nanoseconds, as integers
//	decimal  2 for zero; else 3, the position of the point as an integer and the
//	         digits as a string; for a negative, 1 and the rest inverted
//	struct   its fields; behind a pointer, 1 first
//	slice    2 before each element, and then 1
//	other    its own text as a string; but an address is its length in bits, its bytes and
//	         its zone as one string, and a big.Int is a decimal
//
// Hash partitioning hashes these bytes, so the format may never change.
const (
	presentTag = 1
	stringEnd  = 1
	escape     = 2
	sliceEnd   = 1
	elementTag = 2

	negativeDecimal = 1
	zeroDecimal     = 2
	positiveDecimal = 3

	signBit      = 1 << 63
	canonicalNaN = 0x7FF8000000000000
)

func appendKey(dst []byte, t *schema.Type, r schema.Ref) []byte {
	switch t.Kind {
	case schema.Bool:
		if *r.Bool() {
			return append(dst, 2)
		}
		return append(dst, 1)
	case schema.Int:
		return appendInt(dst, t.Int(r))
	case schema.Uint:
		return appendUint(dst, t.Uint(r))
	case schema.Float:
		return binary.BigEndian.AppendUint64(append(dst, presentTag), orderedBits(t.Float(r)))
	case schema.String:
		return appendKeyString(dst, schema.ViewBytes(r.Text()))
	case schema.Bytes:
		return appendKeyString(dst, *r.Bytes())
	case schema.Time:
		return appendInt(appendInt(dst, r.Time().Unix()), int64(r.Time().Nanosecond()))
	case schema.Decimal:
		return appendKeyDecimal(dst, *r.Decimal())
	case schema.BigDecimal:
		return appendKeyBigDecimal(dst, *r.BigDecimal())
	case schema.Marshaled:
		return appendKeyMarshaled(dst, t, r)
	case schema.Nullable:
		elem, value, ok := t.Deref(r)
		if !ok {
			return append(dst, nullTag)
		}
		if elem.Kind > schema.Nullable {
			dst = append(dst, presentTag)
		}
		return appendKey(dst, elem, value)
	case schema.Struct:
		for _, f := range t.Fields {
			dst = appendKey(dst, f.Type, r.Add(f.Offset))
		}
	case schema.Array:
		for i := range t.Len(r) {
			dst = appendKey(dst, t.Elem, t.Index(r, i))
		}
	case schema.Slice:
		for i := range t.Len(r) {
			dst = appendKey(append(dst, elementTag), t.Elem, t.Index(r, i))
		}
		return append(dst, sliceEnd)
	}
	return dst
}

func orderedBits(f float64) uint64 {
	switch {
	case f == 0:
		return signBit
	case math.IsNaN(f):
		return canonicalNaN | signBit
	case f < 0:
		return ^math.Float64bits(f)
	}
	return math.Float64bits(f) | signBit
}

const (
	lowBits  = 0x0101010101010101
	highBits = 0x8080808080808080
)

// needsEscape has a high bit set if any byte of word is below 3.
func needsEscape(word uint64) uint64 { return (word - 3*lowBits) &^ word & highBits }

func appendKeyString(dst, s []byte) []byte {
	for len(s) > 0 {
		plain := 0
		for plain+8 <= len(s) && needsEscape(binary.LittleEndian.Uint64(s[plain:])) == 0 {
			plain += 8
		}
		for plain < len(s) && s[plain] > escape {
			plain++
		}
		if dst, s = append(dst, s[:plain]...), s[plain:]; len(s) > 0 {
			dst, s = append(dst, escape, s[0]+escapeShift), s[1:]
		}
	}
	return append(dst, stringEnd)
}

// escapeShift moves an escaped byte clear of stringEnd, so that one search finds the end.
const escapeShift = 3

// readKeyString returns the string at the start of src, in src itself or in
// the arena's scratch space, and its encoded length.
func readKeyString(src []byte, arena *schema.Arena) ([]byte, int) {
	text := src[:bytes.IndexByte(src, stringEnd)]
	if bytes.IndexByte(text, escape) < 0 {
		return text, len(text) + 1
	}
	plain := arena.Scratch[:0]
	for i := 0; i < len(text); i++ {
		b := text[i]
		if b == escape {
			i++
			b = text[i] - escapeShift
		}
		plain = append(plain, b)
	}
	arena.Scratch = plain
	return plain, len(text) + 1
}

// readKey decodes the column at the start of src into r and returns its length.
func readKey(src []byte, t *schema.Type, r schema.Ref, arena *schema.Arena) (n int) {
	switch t.Kind {
	case schema.Bool:
		*r.Bool() = src[0] == 2
		return 1
	case schema.Int, schema.Uint:
		v, n := readInt(src)
		t.SetUint(r, uint64(v))
		return n
	case schema.Float:
		ordered := binary.BigEndian.Uint64(src[1:])
		if ordered&signBit == 0 {
			ordered = ^ordered | signBit
		} else {
			ordered &^= signBit
		}
		t.SetFloat(r, math.Float64frombits(ordered))
		return 9
	case schema.String:
		text, n := readKeyString(src, arena)
		r.SetText(arena.String(text))
		return n
	case schema.Bytes:
		text, n := readKeyString(src, arena)
		*r.Bytes() = arena.Bytes(text)
		return n
	case schema.Time:
		seconds, n := readInt(src)
		nanos, m := readInt(src[n:])
		*r.Time() = time.Unix(seconds, nanos).UTC()
		return n + m
	case schema.Decimal:
		*r.Decimal(), n = readKeyDecimal(src, arena)
	case schema.BigDecimal:
		*r.BigDecimal(), n = readKeyBigDecimal(src, arena)
	case schema.Marshaled:
		return readKeyMarshaled(src, t, r, arena)
	case schema.Slice:
		t.Make(r, 0, arena)
		for i := 0; src[n] == elementTag; i++ {
			n += 1 + readKey(src[n+1:], t.Elem, t.Element(r, i, arena), arena)
		}
		return n + 1
	case schema.Nullable:
		if src[0] == nullTag {
			t.Clear(r)
			return 1
		}
		if t.NonNull().Kind > schema.Nullable {
			n = 1
		}
		elem, value := t.Fill(r, arena)
		n += readKey(src[n:], elem, value, arena)
	case schema.Struct:
		for _, f := range t.Fields {
			n += readKey(src[n:], f.Type, r.Add(f.Offset), arena)
		}
	case schema.Array:
		for i := range t.Len(r) {
			n += readKey(src[n:], t.Elem, t.Index(r, i), arena)
		}
	}
	return n
}

// skipKey returns the length of the column at the start of src, whose bytes are
// inverted if mask is 0xFF.
func skipKey(src []byte, t *schema.Type, mask byte) (n int) {
	switch t.Kind {
	case schema.Bool:
		return 1
	case schema.Int, schema.Uint:
		return skipInt(src[0])
	case schema.Float:
		return 9
	case schema.String, schema.Bytes:
		return bytes.IndexByte(src, stringEnd^mask) + 1
	case schema.Time:
		n = skipInt(src[0])
		return n + skipInt(src[n])
	case schema.Decimal, schema.BigDecimal:
		return skipKeyDecimal(src, mask)
	case schema.Marshaled:
		if t.IsBigInt() {
			return skipKeyDecimal(src, mask)
		}
		return bytes.IndexByte(src, stringEnd^mask) + 1
	case schema.Slice:
		for src[n]^mask == elementTag {
			n += 1 + skipKey(src[n+1:], t.Elem, mask)
		}
		return n + 1
	case schema.Nullable:
		if src[0]^mask == nullTag {
			return 1
		}
		if t.NonNull().Kind > schema.Nullable {
			n = 1
		}
		n += skipKey(src[n:], t.NonNull(), mask)
	case schema.Struct:
		for _, f := range t.Fields {
			n += skipKey(src[n:], f.Type, mask)
		}
	case schema.Array:
		for range t.Go.Len() {
			n += skipKey(src[n:], t.Elem, mask)
		}
	}
	return n
}

// skipInt returns an integer's length, which its tag gives inverted or not.
func skipInt(tag byte) int { return 1 + int((tag^(tag>>7-1))&15) }

func invert(b []byte) {
	for ; len(b) >= 8; b = b[8:] {
		binary.LittleEndian.PutUint64(b, ^binary.LittleEndian.Uint64(b))
	}
	for i := range b {
		b[i] = ^b[i]
	}
}
