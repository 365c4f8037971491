package codec

import (
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/schema"
)

// Packer encodes many pairs at once, each as the lengths of its key and its value in a byte each, and then those.
// It is in assembly, and Key.Append and AppendValue are its twins.
type Packer struct {
	program []instruction
	// Reach is the most that it writes past its limit.
	Reach int
}

// instruction encodes a field, or ends a key or a value.
type instruction struct {
	kind, offset uint32
}

// The assembly knows these by their numbers.
const (
	packInt64 = iota
	packKeyText
	packValueText
	packEndOfKey
	packEndOfValue
	packInt32
	packDecimal
	packFloat64
	packTag
)

// NewPacker returns nil unless the processor and the types suit one. Each value starts with a tag if hasTag.
func NewPacker(key *Key, value *schema.Shape, hasTag bool) *Packer {
	const mostOfField, mostOfOffset = 2 + 256 + 64, 1 << 30
	suits := func(s *schema.Shape) bool { return s != nil && s.Schema == nil && s.Go.Size() <= mostOfOffset }
	if !canPack || !suits(key.Shape) || !suits(value) {
		return nil
	}
	p := &Packer{Reach: mostOfField * (1 + len(key.quick) + len(value.Slots))}
	for _, c := range key.quick {
		if c.mask != 0 || !p.add(c.Slot, true) {
			return nil
		}
	}
	p.program = append(p.program, instruction{kind: packEndOfKey})
	if hasTag {
		p.program = append(p.program, instruction{kind: packTag})
	}
	for _, slot := range value.Slots {
		if !p.add(slot, false) {
			return nil
		}
	}
	p.program = append(p.program, instruction{kind: packEndOfValue})
	return p
}

func (p *Packer) add(slot schema.Slot, isInKey bool) bool {
	next := instruction{offset: uint32(slot.Offset)}
	switch {
	case slot.Fast == schema.FastInt64:
		next.kind = packInt64
	case slot.Fixed == schema.FixedInt32:
		next.kind = packInt32
	case slot.Fast == schema.FastString && isInKey:
		next.kind = packKeyText
	case isInKey:
		return false
	case slot.Fast == schema.FastString:
		next.kind = packValueText
	case slot.Fixed == schema.FixedDecimal:
		next.kind = packDecimal
	case slot.Fixed == schema.FixedFloat64:
		next.kind = packFloat64
	default:
		return false
	}
	p.program = append(p.program, next)
	return true
}

// Pack encodes the leading rows that start before a limit in dst, and returns their number and size.
// It stops before one with a key or a value of 255 bytes or more, a long string in its key, an escape or a wide decimal.
func (p *Packer) Pack(dst []byte, limit int, b *batch.Batch, rows []int32, tag byte) (n, size int) {
	if limit = min(limit, len(dst)-p.Reach); limit <= 0 || len(rows) == 0 {
		return 0, 0
	}
	return packInVectors(&dst[0], limit, &p.program[0], b.Keys, b.Values, &rows[0], len(rows), tag)
}
