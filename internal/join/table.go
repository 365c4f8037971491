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

// Table is a build side, outside the heap. Any number of tasks may probe it.
//
// # The index
//
// An index gives each key a head: the number of one of its rows. Integers that lie close together have a bit each, and a
// key's rank among the set bits finds its head. That keeps their order, so sorted input probes it in one sweep.
// Any other keys are in a hashtable.Table.
//
// # The rows
//
// The rows of a key form a ring through next, and the head is the last. Values that hold no pointer lie
// as Go lays them out. Others stay encoded and are decoded for each match, which so gets a copy of its own.
type Table struct {
	*Spec
	side int
	// longest is the size of the largest of its rows, encoded.
	rows, longest int
	// isFar is set if it outgrows the caches of one core.
	isFar bool

	least  int64
	bits   []uint64
	ranks  []uint32
	heads  []int32 // by rank; nil if that is the head itself
	hashed *hashtable.Table

	// next is nil if no key repeats, or no values are kept.
	next  []int32
	raw   batch.Vector
	isRaw bool
	// An encoded value lies at its offset or, if all are of about one size, at a multiple of stride.
	offsets []uint32
	stride  uint32
	encoded []byte
	arena   *schema.Arena // for building
}

// census is what the first pass over a build side finds.
type census struct {
	rows, longKeys int
	// values is the bytes of all, and longest those of one.
	values, longest int
	isInteger       bool
	least, greatest int64
}

func survey(spec *Spec, records shuffle.Records) (census, error) {
	c := census{isInteger: spec.Key.IsInteger(), least: math.MaxInt64, greatest: math.MinInt64}
	err := records(func(records []shuffle.Record) error {
		for i := range records {
			r := &records[i]
			if r.Value[0] != mayMatch {
				continue
			}
			c.rows++
			c.longKeys += hashtable.LongSize(r.Key)
			c.values += len(r.Value) - 1
			c.longest = max(c.longest, len(r.Value)-1)
			if c.isInteger {
				n := codec.IntegerOf(r.Key)
				c.least, c.greatest = min(c.least, n), max(c.greatest, n)
			}
		}
		return nil
	})
	return c, err
}

func (c census) words() int { return int(uint64(c.greatest-c.least)/64 + 1) }

// isDense reports whether a bit for each integer takes no more room than hashing would, or fits a near cache.
// A bit turns away a stranger much faster than a slot does.
func (c census) isDense() bool {
	const firstCache, secondCache = 4 << 10, 32 << 10
	spare := min(secondCache, firstCache+32*c.rows)
	return c.isInteger && c.rows > 0 && c.words() <= min(maxFilterWords, 4*c.rows+spare)
}

// isEven reports whether padding every value to the longest costs little more than their offsets would. It saves a cache
// miss for each match.
func (c census) isEven() bool { return c.rows*c.longest <= c.values+8*c.rows }

func eachInteger(records shuffle.Records, visit func(n int64, value []byte)) error {
	return records(func(records []shuffle.Record) error {
		for i := range records {
			if r := &records[i]; r.Value[0] == mayMatch {
				visit(codec.IntegerOf(r.Key), r.Value[1:])
			}
		}
		return nil
	})
}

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
func (t *Table) lay(c census, r *region) {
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
		t.encoded = take[byte](r, c.values+lengthSize*c.rows+2*memory.Slack)[:0]
	}
}

const (
	lengthSize = 4
	nearBytes  = 1 << 20
)

// Build returns the table of a side's records, or nil if allocate has no room for it.
func Build(spec *Spec, side int, records shuffle.Records, allocate func(size int) ([]byte, error)) (*Table, error) {
	c, err := survey(spec, records)
	if err != nil {
		return nil, err
	}
	t, size := &Table{Spec: spec, side: side, rows: c.rows, longest: c.longest, arena: new(schema.Arena)}, new(region)
	t.lay(c, size)
	if size.used > math.MaxInt32 {
		return nil, nil
	}
	bytes, err := allocate(size.used)
	if bytes == nil || err != nil {
		return nil, err
	}
	t.lay(c, &region{bytes: bytes})
	t.isFar = size.used > nearBytes
	if t.hashed != nil {
		return t, t.fillHashed(records)
	}
	return t, t.fillDense(records)
}

func (t *Table) rank(at uint64) int32 {
	return int32(t.ranks[at/64]) + int32(bits.OnesCount64(t.bits[at/64]&(1<<(at%64)-1)))
}

func (t *Table) fillDense(records shuffle.Records) error {
	clear(t.bits)
	err := eachInteger(records, func(n int64, _ []byte) {
		at := uint64(n - t.least)
		t.bits[at/64] |= 1 << (at % 64)
	})
	keys := 0
	for i, word := range t.bits {
		t.ranks[i] = uint32(keys)
		keys += bits.OnesCount64(word)
	}
	if err != nil || !t.Kind.emitsPairs() {
		return err
	}
	if keys == t.rows {
		t.heads, t.next = nil, nil
		return t.fillUnique(records)
	}
	for i := range keys {
		t.heads[i] = NoRow
	}
	var row int32
	return eachInteger(records, func(n int64, value []byte) {
		head := &t.heads[t.rank(uint64(n-t.least))]
		t.link(head, *head == NoRow, row)
		t.keep(row, value)
		row++
	})
}

// fillUnique puts each row at its key's rank. Those come in no order, so a batch's are fetched together.
func (t *Table) fillUnique(records shuffle.Records) error {
	s := new(scratch)
	return records(func(records []shuffle.Record) error {
		rows, places := s.heads[:0], s.hits[:0]
		for i := range records {
			if r := &records[i]; r.Value[0] == mayMatch {
				rows, places = append(rows, t.rank(uint64(codec.IntegerOf(r.Key)-t.least))), append(places, int32(i))
			}
		}
		t.prefetch(rows, s)
		for i, row := range rows {
			t.keep(row, records[places[i]].Value[1:])
		}
		return nil
	})
}

func (t *Table) fillHashed(records shuffle.Records) error {
	s := new(scratch)
	var row int32
	err := records(func(records []shuffle.Record) error {
		records = s.setKeys(records)
		t.hashed.Insert(&s.keys, s.values[:], s.isNew[:])
		for i, r := range records {
			head := schema.At[int32](s.values[i])
			if t.Kind.emitsPairs() {
				t.link(head, s.isNew[i], row)
				t.keep(row, r.Value[1:])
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

func (t *Table) keep(row int32, value []byte) {
	if t.isRaw {
		shape := t.Values[t.side]
		shape.Root.Clear(t.raw.At(row)) // A field that is not stored is zero.
		codec.DecodeValue(shape, value, t.raw.At(row), t.arena)
		return
	}
	if t.stride == 0 {
		t.offsets[row] = uint32(len(t.encoded))
		t.encoded = t.encoded[:len(t.encoded)+lengthSize+len(value)]
	}
	stored := t.encoded[t.offsetOf(row):]
	binary.LittleEndian.PutUint32(stored, uint32(len(value)))
	copy(stored[lengthSize:], value)
}

func (t *Table) offsetOf(row int32) uint32 {
	if t.stride == 0 {
		return t.offsets[row]
	}
	return uint32(row) * t.stride
}

func (t *Table) value(row int32) []byte {
	stored := t.encoded[t.offsetOf(row):]
	return stored[lengthSize : lengthSize+binary.LittleEndian.Uint32(stored)]
}

// prefetch starts loading the first row of each head's key.
func (t *Table) prefetch(heads []int32, s *scratch) {
	const typicalRow = 31
	if !t.isFar || len(heads) == 0 {
		return
	}
	offsets := s.offsets[:len(heads)]
	for i, row := range heads {
		if t.next != nil {
			row = t.next[row]
		}
		if t.isRaw {
			offsets[i] = uint32(row) * uint32(t.raw.Stride)
		} else {
			offsets[i] = t.offsetOf(row)
		}
	}
	rows := t.encoded
	if t.isRaw {
		rows = schema.Vector[byte](t.raw.First, 1)
	}
	memory.Prefetch(memory.SpanOf(rows), &offsets[0], 4, len(offsets), typicalRow)
}

// find returns the rows whose keys are in the table, and the head of each.
func (t *Table) find(keys batch.Vector, rows []int32, s *scratch) (hits, heads []int32) {
	n := 0
	if t.hashed != nil {
		s.keys.Set(t.Key, keys, rows)
		t.hashed.Find(&s.keys, s.values[:], s.isNew[:])
		for i, row := range rows {
			s.hits[n], s.heads[n] = row, *schema.At[int32](s.values[i])
			n += batch.Count(!s.isNew[i])
		}
		return s.hits[:n], s.heads[:n]
	}
	n = s.findInBits(t.Key, keys, rows, t.bits, t.least)
	heads = s.heads[:n]
	for i, at := range heads {
		heads[i] = t.rank(uint64(at))
	}
	for i := 0; t.heads != nil && i < n; i++ {
		heads[i] = t.heads[heads[i]]
	}
	return s.hits[:n], heads
}
