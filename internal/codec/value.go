package codec

import (
	"encoding/binary"
	"time"

	"github.com/mr2/mr2/internal/schema"
)

// The value format keeps what the key format makes canonical: float bits,
// decimal scale, zone offset, and nil apart from empty. It lives only as long
// as a job. Lengths are stored plus one, so that 0 is NULL or nil.

func appendLength(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n)+1) }

func readLength(src []byte) (int, []byte) {
	if src[0] < 0x80 {
		return int(src[0]) - 1, src[1:]
	}
	n, size := binary.Uvarint(src)
	return int(n) - 1, src[size:]
}

// isTagged reports whether a Nullable needs a tag before its value. A number or a length is its own.
func isTagged(t *schema.Type) bool { return t.Elem.Kind > schema.Uint && t.Elem.Kind != schema.String }

func appendValue(dst []byte, t *schema.Type, r schema.Ref) []byte {
	switch t.Kind {
	case schema.Bool, schema.Uint:
		return appendKey(dst, t, r)
	case schema.Int:
		return appendInt(dst, t.Int(r))
	case schema.Float:
		return binary.LittleEndian.AppendUint64(dst, t.Uint(r))[:len(dst)+int(t.Size)]
	case schema.String:
		return append(appendLength(dst, len(r.Text())), r.Text()...)
	case schema.Time:
		_, offset := r.Time().Zone()
		return appendInt(appendInt(appendInt(dst, r.Time().Unix()), int64(r.Time().Nanosecond())), int64(offset))
	case schema.Decimal:
		return appendDecimal(dst, *r.Decimal())
	case schema.BigDecimal:
		return appendBigDecimal(dst, *r.BigDecimal())
	case schema.Marshaled:
		if t.IsAddress() {
			return appendKeyMarshaled(dst, t, r)
		}
		text := marshal(t, r)
		return append(appendLength(dst, len(text)), text...)
	case schema.Nullable:
		value, ok := t.Inner(r)
		if !ok {
			return append(dst, nullTag)
		} else if isTagged(t) {
			dst = append(dst, presentTag)
		}
		return appendValue(dst, t.Elem, value)
	case schema.Struct:
		for i := range t.Fields {
			dst = appendValue(dst, t.Fields[i].Type, r.Add(t.Fields[i].Offset))
		}
		return dst
	}
	return appendCollection(dst, t, r)
}

func isByteArray(t *schema.Type) bool {
	return t.Kind == schema.Array && t.Elem.Kind == schema.Uint && t.Elem.Size == 1
}

func appendCollection(dst []byte, t *schema.Type, r schema.Ref) []byte {
	switch {
	case t.IsNull(r):
		return append(dst, nullTag)
	case t.Kind == schema.Bytes:
		return append(appendLength(dst, len(*r.Bytes())), *r.Bytes()...)
	case isByteArray(t):
		return append(dst, t.Memory(r)...)
	case t.Kind == schema.Map:
		entries := t.Entries(r)
		dst = appendLength(dst, len(entries))
		for _, e := range entries {
			dst = appendValue(appendValue(dst, t.Key, e.Key), t.Elem, e.Value)
		}
		return dst
	}
	dst = appendLength(dst, t.Len(r))
	for i := range t.Len(r) {
		dst = appendValue(dst, t.Elem, t.Index(r, i))
	}
	return dst
}

func readValue(src []byte, t *schema.Type, r schema.Ref, arena *schema.Arena) []byte {
	var n int
	switch t.Kind {
	case schema.Bool:
		return src[readKey(src, t, r, arena):]
	case schema.Int, schema.Uint:
		v, n := readInt(src)
		t.SetUint(r, uint64(v))
		return src[n:]
	case schema.Float:
		if t.Size == 4 {
			t.SetUint(r, uint64(binary.LittleEndian.Uint32(src)))
		} else {
			t.SetUint(r, binary.LittleEndian.Uint64(src))
		}
		return src[t.Size:]
	case schema.String:
		n, src = readLength(src)
		r.SetText(arena.String(src[:n]))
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
	case schema.BigDecimal:
		return readBigDecimal(src, r.BigDecimal())
	case schema.Marshaled:
		if t.IsAddress() {
			return src[readKeyMarshaled(src, t, r, arena):]
		}
		n, src = readLength(src)
		unmarshal(src[:n], t, r, arena)
		return src[n:]
	case schema.Nullable:
		if src[0] == nullTag {
			t.Clear(r)
			return src[1:]
		} else if isTagged(t) {
			src = src[1:]
		}
		return readValue(src, t.Elem, t.NewInner(r, arena), arena)
	case schema.Struct:
		for i := range t.Fields {
			src = readValue(src, t.Fields[i].Type, r.Add(t.Fields[i].Offset), arena)
		}
		return src
	}
	return readCollection(src, t, r, arena)
}

func readCollection(src []byte, t *schema.Type, r schema.Ref, arena *schema.Arena) []byte {
	if isByteArray(t) {
		return src[copy(t.Memory(r), src):]
	}
	n, src := readLength(src)
	switch {
	case n < 0:
		t.Clear(r)
	case t.Kind == schema.Bytes:
		*r.Bytes() = arena.Bytes(src[:n])
		return src[n:]
	case t.Kind == schema.Map:
		t.Make(r, n, arena)
		for e := t.NewEntry(); n > 0; n-- {
			src = readValue(readValue(src, t.Key, e.Key, arena), t.Elem, e.Value, arena)
			t.Put(r, e)
		}
	default:
		if t.Kind == schema.Slice {
			t.Make(r, n, arena)
		}
		for i := range n {
			src = readValue(src, t.Elem, t.Index(r, i), arena)
		}
	}
	return src
}
