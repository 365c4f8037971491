package aggregate

import (
	"encoding/binary"
	"slices"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/hashtable"
	"github.com/mr2/mr2/internal/schema"
)

// Sketches gathers one task's observations for each key of one field.
//
// A key's observations wait as they are until they would take more room than a sketch. So many
// keys cost little more than few, though a sketch takes long to make and to merge.
type Sketches struct {
	field *Field
	key   *codec.Key
	// table has the number of each key's part.
	table *hashtable.Table
	parts []part
	size  int

	keys  hashtable.Keys
	slots []schema.Ref
	isNew []bool
}

type part struct {
	waiting []uint64
	sketch  Sketch
}

const (
	// SketchesSize is about the most memory of all of a task's. It is fixed, so that results do not depend on the budget.
	SketchesSize = 4 << 20
	// MaxWaiting observations of one key become a sketch.
	MaxWaiting = SketchSize / 8
	// perSketchedKey is what a key takes in the table and the list.
	perSketchedKey = 128
)

// The first byte of an encoded part.
const (
	observationsTag = iota
	sketchTag
)

// NewSketches takes the codec of the keys.
func NewSketches(field *Field, key *codec.Key) *Sketches {
	return &Sketches{field: field, key: key, table: hashtable.New(1)}
}

// Size returns about the bytes that they hold.
func (s *Sketches) Size() int { return s.size }

// Add takes one observation for each selected key.
func (s *Sketches) Add(keys batch.Vector, rows []int32, observations []uint64) error {
	s.keys.Set(s.key, keys, rows)
	s.slots, s.isNew = slices.Grow(s.slots[:0], len(rows))[:len(rows)], slices.Grow(s.isNew[:0], len(rows))[:len(rows)]
	s.table.Reserve(&s.keys)
	s.table.Insert(&s.keys, s.slots, s.isNew)
	for i, slot := range s.slots {
		if s.isNew[i] {
			*schema.At[int](slot), s.parts = len(s.parts), append(s.parts, part{})
			s.size += perSketchedKey + hashtable.LongSize(s.keys.Encoded(i))
		}
		p := &s.parts[*schema.At[int](slot)]
		before := cap(p.waiting)
		p.waiting = append(p.waiting, observations[i])
		s.size += 8 * (cap(p.waiting) - before)
		if len(p.waiting) < MaxWaiting {
			continue
		} else if err := s.sketch(p); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sketches) sketch(p *part) error {
	if p.sketch == nil {
		p.sketch = s.field.NewSketch()
		s.size += SketchSize
	}
	waiting := p.waiting
	p.waiting = waiting[:0]
	return p.sketch.Add(waiting)
}

// Drain passes on each encoded key with its part, and starts anew.
func (s *Sketches) Drain(visit func(key, part []byte) error) error {
	var encoded []byte
	err := s.table.Each(func(key []byte, slot schema.Ref) (err error) {
		if encoded, err = s.encode(encoded[:0], &s.parts[*schema.At[int](slot)]); err != nil {
			return err
		}
		return visit(key, encoded)
	})
	s.table, s.parts, s.size = hashtable.New(1), nil, 0
	return err
}

func (s *Sketches) encode(dst []byte, p *part) ([]byte, error) {
	if p.sketch == nil {
		return binary.Append(append(dst, observationsTag), binary.LittleEndian, p.waiting)
	} else if err := s.sketch(p); err != nil {
		return nil, err
	}
	encoded, err := p.sketch.Encode()
	return append(append(dst, sketchTag), encoded...), err
}

// MergePart takes into a sketch what Drain has passed on. It returns room that the next call may use.
func MergePart(sketch Sketch, part []byte, room []uint64) ([]uint64, error) {
	if part[0] == sketchTag {
		return room, sketch.Merge(part[1:])
	}
	for room, part = room[:0], part[1:]; len(part) > 0; part = part[8:] {
		room = append(room, binary.LittleEndian.Uint64(part))
	}
	return room, sketch.Add(room)
}
