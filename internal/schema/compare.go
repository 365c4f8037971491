package schema

import (
	"bytes"
	"cmp"
	"math/big"
	"net/netip"
	"reflect"
	"slices"
	"strings"
)

// Compare orders two values, as a shuffle does those that can be keys.
func (t *Type) Compare(a, b Ref) (order int) {
	switch t.Kind {
	case Bool:
		return cmp.Compare(*At[uint8](a), *At[uint8](b))
	case Int:
		return cmp.Compare(t.Int(a), t.Int(b))
	case Uint:
		return cmp.Compare(t.Uint(a), t.Uint(b))
	case Float:
		return cmp.Compare(-t.Float(b), -t.Float(a)) // NaN is the greatest.
	case String, Bytes:
		return strings.Compare(a.Text(), b.Text())
	case Time:
		return a.Time().Compare(*b.Time())
	case Decimal:
		return a.Decimal().Cmp(*b.Decimal())
	case BigDecimal:
		return a.BigDecimal().Cmp(*b.BigDecimal())
	case Marshaled:
		return t.compareMarshaled(a, b)
	case Nullable:
		_, a, hasA := t.Deref(a)
		_, b, hasB := t.Deref(b)
		if hasA && hasB {
			return t.NonNull().Compare(a, b)
		}
		return (&Type{Kind: Bool}).Compare(RefOf(&hasA), RefOf(&hasB))
	case Struct:
		for i := 0; i < len(t.Fields) && order == 0; i++ {
			f := &t.Fields[i]
			order = f.Type.Compare(a.Add(f.Offset), b.Add(f.Offset))
		}
	case Map:
		return slices.CompareFunc(t.Entries(a), t.Entries(b), func(x, y Entry) int {
			return cmp.Or(t.Key.Compare(x.Key, y.Key), t.Elem.Compare(x.Value, y.Value))
		})
	case Array, Slice:
		for i := 0; i < min(t.Len(a), t.Len(b)) && order == 0; i++ {
			order = t.Elem.Compare(t.Index(a, i), t.Index(b, i))
		}
		return cmp.Or(order, cmp.Compare(t.Len(a), t.Len(b)))
	}
	return order
}

// compareMarshaled goes by text, unless the type's own order is known.
func (t *Type) compareMarshaled(a, b Ref) int {
	switch {
	case t.IsAddress():
		return At[netip.Addr](a).Compare(*At[netip.Addr](b))
	case t.IsBigInt():
		return At[big.Int](a).Cmp(At[big.Int](b))
	}
	x, _ := t.AppendOwn(nil, a) // Whoever writes the value reports its error.
	y, _ := t.AppendOwn(nil, b)
	return bytes.Compare(x, y)
}

// IsAddress reports whether t is netip.Addr.
func (t *Type) IsAddress() bool { return t.Go == reflect.TypeFor[netip.Addr]() }

// IsBigInt reports whether t is big.Int.
func (t *Type) IsBigInt() bool { return t.Go == reflect.TypeFor[big.Int]() }
