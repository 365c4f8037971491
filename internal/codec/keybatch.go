package codec

import (
	"math/bits"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/schema"
)

// IsInteger reports whether the key is one signed integer, which a table can take as it lies in its struct.
func (k *Key) IsInteger() bool { return k.integer != nil }

// Integers returns the selected keys of that kind as a vector of int64. If they are narrower, that is room, which reaches the last row.
func (k *Key) Integers(room []int64, keys batch.Vector, rows []int32) batch.Vector {
	t, keys := k.integer.Type, keys.Field(k.integer.Offset)
	switch t.Size {
	case 8:
		return keys
	case 4:
		for _, row := range rows {
			room[row] = int64(*batch.At[int32](keys, row))
		}
	default:
		for _, row := range rows {
			room[row] = t.Int(keys.At(row))
		}
	}
	return batch.VectorOf(room)
}

// SetIntegers is the reverse of Integers, for the first rows.
func (k *Key) SetIntegers(keys batch.Vector, integers []int64) {
	t, keys := k.integer.Type, keys.Field(k.integer.Offset)
	for row, n := range integers {
		if t.Size == 8 {
			*batch.At[int64](keys, int32(row)) = n
		} else {
			t.SetUint(keys.At(int32(row)), uint64(n))
		}
	}
}

// IntegerOf decodes such a key.
func IntegerOf(encoded []byte) int64 {
	n, _ := readInt(encoded)
	return n
}

// Words is the encoding of a key of up to MaxShort bytes, the first lowest. Its last byte is the length.
type Words struct{ First, Second uint64 }

// MaxShort is the longest encoding that Words hold.
const MaxShort = 15

// TooLong is the length of Words that do not hold their key.
const TooLong = 0xFE

// Len returns the length of the encoding.
func (w Words) Len() int { return int(w.Second >> 56) }

// append adds n bytes, of which first has the low eight and second the rest.
func (w *Words) append(first, second uint64, n int) {
	at := uint(w.Second >> 56)
	switch {
	case at+uint(n) > MaxShort:
		w.Second = TooLong << 56
	case at < 8:
		w.First |= first << (8 * at & 63)
		w.Second += first>>1>>(63-8*at&63) + second<<(8*at&63) + uint64(n)<<56
	default:
		w.Second += first<<((8*at-64)&63) + uint64(n)<<56
	}
}

// Shorts encodes keys a column at a time, in registers. It reports false if their type does not suit that.
func (k *Key) Shorts(dst []Words, keys batch.Vector, rows []int32) bool {
	isQuick := func(c keyColumn) bool {
		kind := c.Type.NonNull().Kind
		return c.mask == 0 && (kind == schema.Int || kind == schema.String || kind == schema.Time || kind == schema.Bool)
	}
	if k.Shape.Schema != nil || !lo.EveryBy(k.columns, isQuick) {
		return false
	}
	dst = dst[:len(rows)]
	if len(k.columns) == 0 || k.columns[0].Type.NonNull().Kind != schema.String {
		clear(dst)
	}
	for i := range k.columns {
		switch c := &k.columns[i]; {
		case c.Type.Kind == schema.Int:
			appendShortIntegers(dst, c.Type, keys.Field(c.Offset), rows)
		case c.Type.Kind == schema.Time:
			appendShortTimes(dst, keys.Field(c.Offset), rows)
		case i == 0 && c.Type.Kind == schema.Nullable && c.Type.NonNull().Kind == schema.String:
			setShortNullableTexts(dst, c.Type, keys.Field(c.Offset), rows)
		case c.Type.Kind != schema.String:
			appendShortOthers(dst, c.Type, keys.Field(c.Offset), rows)
		case i == 0:
			setShortTexts(dst, keys.Field(c.Offset), rows)
		default:
			appendShortTexts(dst, keys.Field(c.Offset), rows)
		}
	}
	return true
}

func appendShortIntegers(dst []Words, t *schema.Type, column batch.Vector, rows []int32) {
	for i, row := range rows {
		var v int64
		if t.Size == 8 {
			v = *batch.At[int64](column, row)
		} else {
			v = t.Int(column.At(row))
		}
		dst[i].append(shortInteger(v))
	}
}

func shortInteger(v int64) (first, second uint64, size int) {
	sign := uint64(v >> 63)
	n := (bits.Len64(uint64(v)^sign) + 7) >> 3
	digits := bits.ReverseBytes64(uint64(v) << uint(64-8*n))
	return (uint64(zeroTag+n)^sign)&0xFF | digits<<8, digits >> 56, 1 + n
}

func appendShortTimes(dst []Words, column batch.Vector, rows []int32) {
	for i, row := range rows {
		at := column.At(row).Time()
		first, second, n := shortInteger(at.Unix())
		if at.Nanosecond() == 0 && n < 8 {
			dst[i].append(first|zeroTag<<(8*n&63), 0, n+1)
			continue
		}
		dst[i].append(first, second, n)
		dst[i].append(shortInteger(int64(at.Nanosecond())))
	}
}

// setShortNullableTexts is setShortTexts for a column that may be NULL.
func setShortNullableTexts(dst []Words, t *schema.Type, column batch.Vector, rows []int32) {
	var texts [batch.Max]string
	var nulls [batch.Max]int32
	n := 0
	for i, row := range rows {
		_, value, isPresent := t.Deref(column.At(row))
		if isPresent {
			texts[i] = value.Text()
		} else {
			nulls[n], n = int32(i), n+1
		}
	}
	setShortTexts(dst, batch.VectorOf(texts[:]), batch.Range(0, len(rows)))
	for _, i := range nulls[:n] {
		dst[i] = Words{}
		dst[i].append(nullTag, 0, 1)
	}
}

// appendShortOthers takes booleans and any quick column that may be NULL.
func appendShortOthers(dst []Words, t *schema.Type, column batch.Vector, rows []int32) {
	for i, row := range rows {
		switch t, value, isPresent := t.Deref(column.At(row)); {
		case !isPresent:
			dst[i].append(nullTag, 0, 1)
		case t.Kind == schema.String:
			first, second, n := ShortText(value.Text())
			dst[i].append(first, second, lo.Ternary(n > 0, n, TooLong))
		case t.Kind == schema.Int:
			dst[i].append(shortInteger(t.Int(value)))
		case t.Kind == schema.Time:
			dst[i].append(shortInteger(value.Time().Unix()))
			dst[i].append(shortInteger(int64(value.Time().Nanosecond())))
		default:
			dst[i].append(1+uint64(batch.Count(*value.Bool())), 0, 1)
		}
	}
}

func appendShortTexts(dst []Words, column batch.Vector, rows []int32) {
	for i, row := range rows {
		text := column.At(row).Text()
		if len(text) == 1 && text[0] > escape { // Flags and codes are common keys.
			dst[i].append(uint64(text[0])|stringEnd<<8, 0, 2)
			continue
		}
		first, second, n := ShortText(text)
		dst[i].append(first, second, lo.Ternary(n > 0, n, TooLong))
	}
}
