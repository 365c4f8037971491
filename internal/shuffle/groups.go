package shuffle

import (
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/task"
)

// Groups cuts a sorted stream into runs of records with equal grouping columns.
// After a false result, Err tells a failure from the end.
type Groups struct {
	*Spec
	step   *task.Step
	stream Stream
	// group is nil if groups are whole keys.
	group *codec.Projection
	// scattered is set if the grouping columns are not the first in sort order.
	scattered bool
	reach     int

	batch []Record
	next  int
	// identity is the current group's columns, and key that of its latest record.
	identity, key []byte
	open          bool
	size          int64
	saved, buffer []byte
}

// NewGroups groups stream by a projection, or with nil by the whole key.
func NewGroups(step *task.Step, spec *Spec, group *codec.Projection, stream Stream) *Groups {
	g := &Groups{Spec: spec, step: step, stream: stream}
	if group != nil && !group.IsWhole() {
		g.group, g.scattered, g.reach = group, !group.IsPrefix(), group.Reach()
	}
	return g
}

// Err returns the task's error.
func (g *Groups) Err() error { return g.step.Task.Err() }

// peek returns the next record without taking it, or nil.
func (g *Groups) peek() *Record {
	if g.next == len(g.batch) && !g.refill() {
		return nil
	}
	return &g.batch[g.next]
}

func (g *Groups) refill() bool {
	g.saved = append(g.saved[:0], g.key...)
	g.key = g.saved
	var err error
	g.batch, err = g.stream.Next()
	g.next = 0
	return g.step.Fail(err) == nil && len(g.batch) > 0
}

// NextGroup skips what is left of the current group and moves to the next.
func (g *Groups) NextGroup() bool {
	for g.open {
		g.Next()
	}
	step := g.step
	step.LargestGroup, step.LargestPartition = max(step.LargestGroup, g.size), step.RecordsIn
	if step.Task.Poll() != nil {
		return false
	}
	first := g.peek()
	if first == nil {
		return false
	}
	identity := first.Key
	if g.scattered {
		identity = g.group.Of(identity, &g.buffer)
	} else if g.group != nil {
		identity = g.Key.Prefix(identity, g.reach)
	}
	g.identity, g.key, g.open, g.size = append(g.identity[:0], identity...), first.Key, true, 0
	step.Groups++
	return true
}

// Next takes the group's next record and returns its encoded value, which is
// valid until the next call.
func (g *Groups) Next() ([]byte, bool) {
	if g.open && g.step.Task.Poll() == nil {
		if r := g.peek(); r != nil && (g.size == 0 || g.inGroup(r.Key)) {
			g.take(r)
			return r.Value, true
		}
	}
	g.open = false
	return nil, false
}

func (g *Groups) take(r *Record) {
	g.key = r.Key
	g.next++
	g.size++
	g.step.RecordsIn++
}

func (g *Groups) inGroup(key []byte) bool {
	if g.scattered {
		key = g.group.Of(key, &g.buffer)
	}
	return len(key) >= len(g.identity) && string(key[:len(g.identity)]) == string(g.identity)
}

// NextValue decodes the group's next value into value. With a merge function it
// folds in all that have the same key, using spare.
func (g *Groups) NextValue(value, spare codec.Ref) bool {
	encoded, ok := g.Next()
	if !ok {
		return false
	}
	t, shape := g.step.Task, g.Values[0]
	shape.DecodeValue(encoded, value, &t.Arena)
	for g.Merge != nil {
		r := g.peek()
		if r == nil || string(r.Key) != string(g.key) {
			g.open = g.group != nil
			return t.Err() == nil
		}
		if t.Poll() != nil {
			return false
		}
		g.take(r)
		g.step.Combined++
		shape.DecodeValue(r.Value, spare, &t.Arena)
		g.Merge(value, spare)
	}
	return true
}

// EncodedKey returns the key of the latest record, or before any that of the group's first.
func (g *Groups) EncodedKey() []byte { return g.key }

// DecodeKey reads EncodedKey into key.
func (g *Groups) DecodeKey(key codec.Ref) { g.Key.Decode(g.key, key, &g.step.Task.Arena) }
