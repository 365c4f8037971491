package codec

import (
	"encoding/binary"
	"math/big"
	"time"

	"github.com/shopspring/decimal"

	"github.com/mr2/mr2/internal/schema"
)

// The value format keeps what the key format makes canonical: float bits,
// decimal scale, zone offset, and nil apart from empty. It lives only as long
// as a job. Lengths are stored plus one, so that 0 is NULL or nil.

func appendFields(dst []byte, fields []schema.Field, base schema.Ref) []byte {
	for i := range fields {
		f := &fields[i]
		switch field, t := base.Add(f.Offset), f.Type; {
		case t.IsNull(field):
			dst = append(dst, nullTag)
		case t.Fast.IsText():
			dst = append(appendLength(dst, len(field.Text())), field.Text()...)
		case t.Fast == schema.FastInt64Cell:
			dst = appendInt(dst, schema.Scalar[int64](schema.At[schema.Cell](field)))
		default:
			dst = appendValue(dst, t, field)
		}
	}
	return dst
}

func readFields(src []byte, fields []schema.Field, base schema.Ref, arena *schema.Arena) []byte {
	for i := range fields {
		f := &fields[i]
		switch field, t := base.Add(f.Offset), f.Type; {
		case t.Fast == schema.NotFast:
			src = readValue(src, t, field, arena)
		case src[0] == nullTag: // A new record's cells are NULL already.
			src = src[1:]
		case t.Fast.IsText():
			n, rest := readLength(src)
			field.SetText(arena.String(rest[:n]))
			src = rest[n:]
		default:
			_, field = t.Fill(field)
			v, n := readInt(src)
			*schema.At[int64](field), src = v, src[n:]
		}
	}
	return src
}

func appendLength(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n)+1) }

func readLength(src []byte) (int, []byte) {
	if src[0] < 0x80 {
		return int(src[0]) - 1, src[1:]
	}
	n, size := binary.Uvarint(src)
	return int(n) - 1, src[size:]
}

func appendValue(dst []byte, t *schema.Type, r schema.Ref) []byte {
	if t.IsNull(r) {
		return append(dst, nullTag)
	}
	switch t.Kind {
	case schema.Bool, schema.Int, schema.Uint:
		return appendKey(dst, t, r)
	case schema.Float:
		return binary.LittleEndian.AppendUint64(dst, t.Uint(r))[:len(dst)+int(t.Size)]
	case schema.String:
		return append(appendLength(dst, len(r.Text())), r.Text()...)
	case schema.Bytes:
		return append(appendLength(dst, len(*r.Bytes())), *r.Bytes()...)
	case schema.Time:
		_, offset := r.Time().Zone()
		return appendInt(appendKey(dst, t, r), int64(offset))
	case schema.Decimal:
		d := r.Decimal()
		magnitude := d.Coefficient().Bytes()
		dst = appendInt(appendInt(dst, int64(d.Exponent())), int64(d.Sign()))
		return append(appendLength(dst, len(magnitude)), magnitude...)
	case schema.Nullable:
		elem, value, _ := t.Deref(r)
		return appendValue(append(dst, presentTag), elem, value)
	case schema.Struct:
		for _, f := range t.Fields {
			dst = appendValue(dst, f.Type, r.Add(f.Offset))
		}
	case schema.Array, schema.Slice:
		dst = appendLength(dst, t.Len(r))
		for i := range t.Len(r) {
			dst = appendValue(dst, t.Elem, t.Index(r, i))
		}
	case schema.Map:
		entries := t.Entries(r)
		dst = appendLength(dst, len(entries))
		for _, e := range entries {
			dst = appendValue(appendValue(dst, t.Key, e.Key), t.Elem, e.Value)
		}
	}
	return dst
}

func readValue(src []byte, t *schema.Type, r schema.Ref, arena *schema.Arena) []byte {
	if t.AllowsNull() && src[0] == nullTag {
		t.SetNull(r)
		return src[1:]
	}
	var n int
	switch t.Kind {
	case schema.Bool, schema.Int, schema.Uint:
		return src[readKey(src, t, r, arena):]
	case schema.Float:
		var word [8]byte
		copy(word[:t.Size], src)
		t.SetUint(r, binary.LittleEndian.Uint64(word[:]))
		return src[t.Size:]
	case schema.String:
		n, src = readLength(src)
		r.SetText(arena.String(src[:n]))
		return src[n:]
	case schema.Bytes:
		n, src = readLength(src)
		*r.Bytes() = arena.Bytes(src[:n])
		return src[n:]
	case schema.Time:
		src = src[readKey(src, t, r, arena):]
		offset, n := readInt(src)
		if offset != 0 {
			*r.Time() = r.Time().In(time.FixedZone("", int(offset)))
		}
		return src[n:]
	case schema.Decimal:
		return readDecimal(src, r.Decimal())
	case schema.Nullable:
		elem, value := t.Fill(r)
		return readValue(src[1:], elem, value, arena)
	case schema.Struct:
		for _, f := range t.Fields {
			src = readValue(src, f.Type, r.Add(f.Offset), arena)
		}
	case schema.Array, schema.Slice:
		n, src = readLength(src)
		if t.Kind == schema.Slice {
			t.Make(r, n)
		}
		for i := range n {
			src = readValue(src, t.Elem, t.Index(r, i), arena)
		}
	case schema.Map:
		n, src = readLength(src)
		t.Make(r, n)
		e := t.NewEntry()
		for range n {
			src = readValue(readValue(src, t.Key, e.Key, arena), t.Elem, e.Value, arena)
			t.Put(r, e)
		}
	}
	return src
}

func readDecimal(src []byte, d *decimal.Decimal) []byte {
	exponent, n := readInt(src)
	sign, m := readInt(src[n:])
	n, src = readLength(src[n+m:])
	var coefficient big.Int
	coefficient.SetBytes(src[:n])
	if sign < 0 {
		coefficient.Neg(&coefficient)
	}
	*d = decimal.NewFromBigInt(&coefficient, int32(exponent))
	return src[n:]
}
