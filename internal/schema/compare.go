package schema

import (
	"cmp"
	"strings"
)

// Compare orders two values of a type that can be a key, as a shuffle does.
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
	case Nullable:
		_, a, hasA := t.Deref(a)
		_, b, hasB := t.Deref(b)
		if hasA && hasB {
			return t.Elem.Compare(a, b)
		}
		return (&Type{Kind: Bool}).Compare(RefOf(&hasA), RefOf(&hasB))
	case Struct:
		for i := 0; i < len(t.Fields) && order == 0; i++ {
			f := &t.Fields[i]
			order = f.Type.Compare(a.Add(f.Offset), b.Add(f.Offset))
		}
	case Array:
		for i := 0; i < t.Len(a) && order == 0; i++ {
			order = t.Elem.Compare(t.Index(a, i), t.Index(b, i))
		}
	}
	return order
}
