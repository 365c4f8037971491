package codec

import (
	"fmt"
	"slices"
)

// SortColumn is a leaf of a key's Shape with a direction.
type SortColumn struct {
	Leaf       int
	Descending bool
}

type keyColumn struct {
	Field
	leaf int
	fast Fast
	mask byte // 0xFF if descending
}

// Key encodes keys of one Shape so that their byte order is their sort order.
type Key struct {
	Shape   *Shape
	columns []keyColumn
}

// NewKey returns the codec that sorts by order, whose leaves are distinct, then by the other leaves ascending.
func NewKey(shape *Shape, order []SortColumn) (*Key, error) {
	k := &Key{Shape: shape}
	used := make([]bool, len(shape.Leaves))
	add := func(c SortColumn) {
		leaf := shape.Leaves[c.Leaf]
		column := keyColumn{Field: leaf, leaf: c.Leaf, fast: leaf.Type.Fast}
		if c.Descending {
			column.mask = 0xFF
		}
		k.columns, used[c.Leaf] = append(k.columns, column), true
	}
	for _, c := range order {
		add(c)
	}
	for i, leaf := range shape.Leaves {
		if leaf.Type.Contains(func(t *Type) bool { return t.Kind == Slice || t.Kind == Map }) {
			return nil, fmt.Errorf("key column %q is %s: slices and maps have no order", leaf.Name, leaf.Type)
		}
		if !used[i] {
			add(SortColumn{Leaf: i})
		}
	}
	return k, nil
}

// Order returns every column in sort order.
func (k *Key) Order() []SortColumn {
	order := make([]SortColumn, len(k.columns))
	for i, c := range k.columns {
		order[i] = SortColumn{c.leaf, c.mask != 0}
	}
	return order
}

// Append encodes the key at r.
func (k *Key) Append(dst []byte, r Ref) []byte {
	base := k.Shape.Base(r)
	for i := range k.columns {
		c := &k.columns[i]
		start, field := len(dst), base.Add(c.Offset)
		switch {
		case c.fast == FastString, c.fast == FastStringCell && !At[Cell](field).IsNull():
			dst = appendKeyString(dst, ViewBytes(field.Text()))
		case c.fast == FastInt64:
			dst = appendInt(dst, *At[int64](field))
		case c.fast == FastInt64Cell && !At[Cell](field).IsNull():
			dst = appendInt(dst, int64(At[Cell](field).bits))
		default:
			dst = appendKey(dst, c.Type, field)
		}
		if c.mask != 0 {
			invert(dst[start:])
		}
	}
	return dst
}

// Decode reads an encoded key into r.
func (k *Key) Decode(src []byte, r Ref, arena *Arena) {
	base := k.Shape.Renew(r, arena, len(src))
	for i := range k.columns {
		c := &k.columns[i]
		field := base.Add(c.Offset)
		switch {
		case c.mask != 0:
			n := skipKey(src, c.Type, c.mask)
			arena.ascending = append(arena.ascending[:0], src[:n]...)
			invert(arena.ascending)
			readKey(arena.ascending, c.Type, field, arena)
			src = src[n:]
		case c.fast == FastString, c.fast == FastStringCell && src[0] != nullTag:
			text, n := readKeyString(src, arena)
			field.SetText(arena.String(text))
			src = src[n:]
		case c.fast == FastInt64:
			v, n := readInt(src)
			*At[int64](field) = v
			src = src[n:]
		default:
			src = src[readKey(src, c.Type, field, arena):]
		}
	}
}

// Prefix returns the first n sort columns of an encoded key.
func (k *Key) Prefix(key []byte, n int) []byte {
	if n == len(k.columns) {
		return key
	}
	end := 0
	for i := range k.columns[:n] {
		end += skipKey(key[end:], k.columns[i].Type, k.columns[i].mask)
	}
	return key[:end]
}

// Projection picks columns out of encoded keys.
type Projection struct {
	key       *Key
	positions []int // in sort order
	isPrefix  bool
	ascending bool
}

// Project returns the projection on the given leaves, in that order.
func (k *Key) Project(leaves []int) *Projection {
	p := &Projection{key: k, isPrefix: true, ascending: true}
	for i, leaf := range leaves {
		position := slices.IndexFunc(k.columns, func(c keyColumn) bool { return c.leaf == leaf })
		p.positions = append(p.positions, position)
		p.isPrefix = p.isPrefix && position == i
		p.ascending = p.ascending && k.columns[position].mask == 0
	}
	return p
}

// IsPrefix reports whether the columns are the first ones in sort order.
func (p *Projection) IsPrefix() bool { return p.isPrefix }

// IsWhole reports whether the columns are all of the key's.
func (p *Projection) IsWhole() bool { return len(p.positions) == len(p.key.columns) }

// Reach returns how many leading sort columns it takes to cover the projection.
func (p *Projection) Reach() int {
	if len(p.positions) == 0 {
		return 0
	}
	return slices.Max(p.positions) + 1
}

// Of returns the columns' ascending encodings, in key itself or in *scratch.
// They do not depend on the sort order.
func (p *Projection) Of(key []byte, scratch *[]byte) []byte {
	if p.isPrefix && p.ascending {
		return p.key.Prefix(key, len(p.positions))
	}
	out := (*scratch)[:0]
	for _, position := range p.positions {
		c := &p.key.columns[position]
		column := key[len(p.key.Prefix(key, position)):]
		start := len(out)
		out = append(out, column[:skipKey(column, c.Type, c.mask)]...)
		if c.mask != 0 {
			invert(out[start:])
		}
	}
	*scratch = out
	return out
}
