package join

import (
	"encoding/binary"
	"math"
	"math/bits"
	"reflect"

	"github.com/mr2/mr2/internal/base/memory"
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/hashtable"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
)

// region hands out aligned pieces of memory. Without memory it only adds up their sizes.
type region struct {
	bytes []byte
	used  int
}

func take[T any](r *region, n int) []T {
	size, start := n*int(reflect.TypeFor[T]().Size()), r.used
	r.used += (size + 7) &^ 7
	if r.bytes == nil {
		return nil
	}
	return memory.As[T](r.bytes[start : start+size])
}

// lay takes the table's memory.
func (t *Table) lay(c *census, r *region) {
	if c.isDense() {
		t.least, t.bits, t.ranks = c.least, take[uint64](r, c.words()), take[uint32](r, c.words())
	} else if slots := take[byte](r, hashtable.SizeOf(1, c.rows, c.longKeys)); slots != nil {
		t.hashed = hashtable.Exactly(slots, 1, c.rows)
	}
	if !t.Kind.emitsPairs() {
		return
	}
	t.next = take[int32](r, c.rows)
	if c.isDense() {
		t.heads = take[int32](r, c.rows)
	}
	shape := t.Values[t.side]
	t.isRaw = shape.Schema == nil && schema.IsPointerFree(shape.Go)
	switch {
	case t.isRaw:
		if words := take[uint64](r, 1+c.rows*int(shape.Go.Size())/8); words != nil {
			t.raw = batch.Vector{First: schema.RefOf(&words[0]), Stride: shape.Go.Size()}
		}
	case c.isEven():
		t.stride = uint32(lengthSize + c.longest)
		t.encoded = take[byte](r, c.rows*int(t.stride)+2*memory.Slack)
	default:
		t.offsets = take[uint32](r, c.rows)
		t.encoded = take[byte](r, c.values+lengthSize*c.rows+2*memory.Slack)
	}
}

const nearBytes = 1 << 20

// Build returns the table of a side's records, or nil if allocate has no room for it.
func Build(spec *Spec, side int, parts Parts, allocate func(size int) ([]byte, error)) (*Table, error) {
	c, err := survey(spec, parts)
	if err != nil {
		return nil, err
	}
	t, size := &Table{Spec: spec, side: side, rows: c.rows, longest: c.longest, shift: c.shift}, new(region)
	t.lay(&c, size)
	if size.used > math.MaxInt32 {
		return nil, nil
	}
	bytes, err := allocate(size.used)
	if bytes == nil || err != nil {
		return nil, err
	}
	t.lay(&c, &region{bytes: bytes})
	t.isFar = size.used > nearBytes
	if t.hashed != nil {
		return t, parts.Whole(t.fillHashed)
	}
	return t, t.fillDense(&c, parts)
}

func (t *Table) fillDense(c *census, parts Parts) error {
	if err := c.setBits(parts, t.bits); err != nil {
		return err
	}
	keys := 0
	for i, word := range t.bits {
		t.ranks[i] = uint32(keys)
		keys += bits.OnesCount64(word)
	}
	if !t.Kind.emitsPairs() {
		return nil
	} else if keys < t.rows {
		return parts.Whole(func(records shuffle.Records) error { return t.fillRepeated(records, keys) })
	}
	t.heads, t.next = nil, nil
	return parts.Each(func(part Part) error {
		k := &keeper{Table: t}
		for _, before := range c.parts[:part.Number] {
			k.end += uint32(before.values + lengthSize*before.rows)
		}
		return k.fillUnique(part.Records)
	})
}

func (t *Table) fillRepeated(records shuffle.Records, keys int) error {
	for i := range keys {
		t.heads[i] = NoRow
	}
	k := &keeper{Table: t}
	var row int32
	return eachInteger(records, func(n int64, value []byte) {
		head := &t.heads[t.rankOf(n)]
		t.link(head, *head == NoRow, row)
		k.keep(row, value)
		row++
	})
}

func (t *Table) fillHashed(records shuffle.Records) error {
	s, k := new(scratch), &keeper{Table: t}
	var row int32
	err := records(func(records []shuffle.Record) error {
		records = s.setKeys(records)
		t.hashed.Insert(&s.keys, s.values[:], s.isNew[:])
		for i, r := range records {
			head := schema.At[int32](s.values[i])
			if t.Kind.emitsPairs() {
				t.link(head, s.isNew[i], row)
				k.keep(row, r.Value[1:])
			} else {
				*head = row
			}
			row++
		}
		return nil
	})
	if t.hashed.Len() == t.rows {
		t.next = nil
	}
	return err
}

// link makes a row the last of its key's ring.
func (t *Table) link(head *int32, isFirst bool, row int32) {
	if isFirst {
		t.next[row] = row
	} else {
		t.next[row], t.next[*head] = t.next[*head], row
	}
	*head = row
}

// keeper stores rows' values. Several may work at once, on other rows.
type keeper struct {
	*Table
	arena schema.Arena
	// end is where the next value goes, if they have offsets.
	end uint32
}

// fillUnique puts each row at its key's rank. Those come in no order, so a batch's are fetched together.
func (k *keeper) fillUnique(records shuffle.Records) error {
	s := new(scratch)
	return records(func(records []shuffle.Record) error {
		rows, places := s.heads[:0], s.hits[:0]
		for i := range records {
			if r := &records[i]; r.Value[0] == mayMatch {
				rows, places = append(rows, k.rankOf(codec.IntegerOf(r.Key))), append(places, int32(i))
			}
		}
		if k.offsets == nil { // Else the values go one after another.
			k.prefetch(rows, s)
		}
		for i, row := range rows {
			k.keep(row, records[places[i]].Value[1:])
		}
		return nil
	})
}

func (k *keeper) keep(row int32, value []byte) {
	if k.isRaw {
		shape := k.Values[k.side]
		shape.Root.Clear(k.raw.At(row)) // A field that is not stored is zero.
		codec.DecodeValue(shape, value, k.raw.At(row), &k.arena)
		return
	}
	if k.stride == 0 {
		k.offsets[row] = k.end
		k.end += uint32(lengthSize + len(value))
	}
	stored := k.encoded[k.offsetOf(row):]
	binary.LittleEndian.PutUint32(stored, uint32(len(value)))
	copy(stored[lengthSize:], value)
}
