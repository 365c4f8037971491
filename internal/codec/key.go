// Package codec has the two byte formats of the shuffle: keys, whose byte order is their sort order, and values.
package codec

import (
	"fmt"
	"slices"

	"github.com/mr2/mr2/internal/base/memory"
	"github.com/mr2/mr2/internal/schema"
)

// SortColumn is a leaf of a key's Shape with a direction.
type SortColumn struct {
	Leaf       int
	Descending bool
}

type keyColumn struct {
	schema.Field
	leaf int
	mask byte // 0xFF if descending
}

// Key encodes keys of one Shape so that their byte order is their sort order.
type Key struct {
	Shape   *schema.Shape
	columns []keyColumn
	quick   []quickColumn
	// isPlain is set if the shape is, and all columns ascend.
	isPlain bool
	// oneText is set if the key is one ascending string, at textOffset.
	oneText    bool
	textOffset uintptr
	// integer is set if the key is one ascending signed integer.
	integer *schema.Field
}

// NewKey returns the codec that sorts by order, whose leaves are distinct, then by the other leaves ascending.
func NewKey(shape *schema.Shape, order []SortColumn) (*Key, error) {
	k := &Key{Shape: shape}
	used := make([]bool, len(shape.Leaves))
	add := func(c SortColumn) {
		leaf := shape.Leaves[c.Leaf]
		column := keyColumn{Field: leaf, leaf: c.Leaf}
		if c.Descending {
			column.mask = 0xFF
		}
		k.columns, used[c.Leaf] = append(k.columns, column), true
		k.quick = append(k.quick, quickColumn{shape.Slots[c.Leaf], int8(column.mask)})
	}
	for _, c := range order {
		add(c)
	}
	for i, leaf := range shape.Leaves {
		if leaf.Type.Contains(func(t *schema.Type) bool { return t.Kind == schema.Map || t.IsAny() }) {
			return nil, fmt.Errorf("key column %q is %s: maps and interfaces have no order, so they cannot be stored in a key",
				leaf.Name, leaf.Type)
		}
		if !used[i] {
			add(SortColumn{Leaf: i})
		}
	}
	k.isPlain = shape.IsPlain && !slices.ContainsFunc(order, func(c SortColumn) bool { return c.Descending })
	if len(k.quick) == 1 {
		k.oneText, k.textOffset = k.quick[0].Fast.IsText() && k.quick[0].mask == 0, k.quick[0].Offset
		if c := &k.columns[0]; c.Type.Kind == schema.Int && c.mask == 0 {
			k.integer = &c.Field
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

func appendColumns(dst []byte, columns []keyColumn, base schema.Ref) []byte {
	for i := range columns {
		c, start := &columns[i], len(dst)
		dst = appendKey(dst, c.Type, base.Add(c.Offset))
		if c.mask != 0 {
			invert(dst[start:])
		}
	}
	return dst
}

func readColumns(src []byte, columns []keyColumn, base schema.Ref, arena *schema.Arena) {
	for i := range columns {
		c, column := &columns[i], src
		if c.mask != 0 {
			arena.Ascending = append(arena.Ascending[:0], src[:skipKey(src, c.Type, c.mask)]...)
			column = arena.Ascending
			invert(column)
		}
		src = src[readKey(column, c.Type, base.Add(c.Offset), arena):]
	}
}

// Prefix returns the first n sort columns of an encoded key.
func (k *Key) Prefix(key []byte, n int) []byte {
	if n == len(k.columns) {
		return key
	}
	end := 0
	for i := range k.columns[:n] {
		switch c := &k.columns[i]; {
		case c.Type.Kind == schema.Int:
			end += skipInt(key[end])
		case c.Type.Kind == schema.String && cap(key)-len(key) >= 8:
			end = skipText(memory.SpanOf(key), end, c.mask)
		default:
			end += skipKey(key[end:], c.Type, c.mask)
		}
	}
	return key[:end]
}

// skipText returns the end of a string in a key, and reads up to seven bytes past it.
func skipText(key memory.Span, at int, mask byte) int {
	for ends := uint64(stringEnd^mask) * lowBits; ; at += 8 {
		word := key.Word(at) ^ ends
		if flags := (word - lowBits) &^ word & highBits; flags != 0 {
			return at + firstFlag(flags) + 1
		}
	}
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

// IsKey reports whether Of returns the key as it is.
func (p *Projection) IsKey() bool { return p.isPrefix && p.ascending && p.IsWhole() }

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

// KeepsAsKey reports whether values of a type come back from a key exactly as they were, and not in a canonical form.
func KeepsAsKey(t *schema.Type) bool {
	return !t.Contains(func(t *schema.Type) bool {
		return t.Kind > schema.String && t.Kind != schema.Nullable && t.Kind != schema.Struct || t.Kind == schema.Float
	})
}
