package shuffle

import (
	"bytes"
	"slices"

	"github.com/mr2/mr2/internal/base/memory"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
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
	// latest is the record that was taken last, or before any the group's first.
	latest *Record
	saved  Record
	// The current group's columns are start, under masks, and then rest.
	start, masks [2]uint64
	rest, buffer []byte
	open         bool
	size         int64

	// ValueSize is the encoded size of all that made the latest value.
	ValueSize int
	// A total is measured whenever it has taken in growthStep more.
	growthStep int
	measure    func(schema.Ref) int
}

const startSize = 16

// NewGroups groups stream by a projection, or with nil by the whole key.
func NewGroups(step *task.Step, spec *Spec, group *codec.Projection, stream Stream) *Groups {
	g := &Groups{Spec: spec, step: step, stream: stream, latest: &Record{}, growthStep: int(step.Task.Env.Pool.MaxRecord() / 16)}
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
	g.saved.Key, g.latest = append(slices.Grow(g.saved.Key[:0], len(g.latest.Key)+memory.Slack), g.latest.Key...), &g.saved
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
	g.start[0], g.start[1] = startOf(identity)
	g.masks[0], g.masks[1] = memory.Masks(min(len(identity), startSize))
	g.rest = g.rest[:0]
	if len(identity) > startSize {
		g.rest = append(g.rest, identity[startSize:]...)
	}
	g.latest, g.open, g.size = first, true, 0
	step.Groups++
	return true
}

// startOf returns a key's first two words, with anything past its end.
func startOf(key []byte) (first, second uint64) {
	if cap(key) < startSize {
		key = append(make([]byte, 0, startSize), key...)
	}
	return memory.SpanOf(key).Word(0), memory.SpanOf(key).Word(8)
}

// Next takes the group's next record and returns its encoded value, which is
// valid until the next call.
func (g *Groups) Next() ([]byte, bool) {
	if !g.open || !g.step.Task.Attended() && g.step.Task.Poll() != nil || g.next == len(g.batch) && !g.refill() {
		g.open = false
		return nil, false
	}
	r := &g.batch[g.next]
	key := r.Key
	if g.scattered {
		key = g.group.Of(key, &g.buffer)
	}
	// Columns that differ do so before either ends, so lengths need no comparing.
	first, second := startOf(key)
	if (first^g.start[0])&g.masks[0]|(second^g.start[1])&g.masks[1] != 0 || len(g.rest) > 0 && !bytes.HasPrefix(key[startSize:], g.rest) {
		g.open = false
		return nil, false
	}
	g.take(r)
	return r.Value, true
}

func (g *Groups) take(r *Record) {
	g.latest = r
	g.next++
	g.size++
	g.step.RecordsIn++
}

// ByWholeKey reports whether all records of a group have one key.
func (g *Groups) ByWholeKey() bool { return g.group == nil }

// NextValue decodes the group's next value into value. With a Fold it
// merges in all that have the same key, using spare.
func (g *Groups) NextValue(value, spare schema.Ref) bool {
	encoded, ok := g.Next()
	if !ok {
		return false
	}
	t, shape := g.step.Task, g.Values[0]
	codec.DecodeValue(shape, encoded, value, &t.Arena)
	g.ValueSize = len(encoded)
	if g.Fold == nil {
		return true
	}
	carry, checkAt := 0, g.growthStep
	for r := g.peek(); r != nil && string(r.Key) == string(g.latest.Key); r = g.peek() {
		if t.Poll() != nil {
			return false
		}
		g.take(r)
		g.step.Combined++
		codec.DecodeValue(shape, r.Value, spare, &t.Arena)
		carry += g.Fold.Merge(value, spare)
		if g.ValueSize += len(r.Value); g.ValueSize > checkAt {
			checkAt = g.ValueSize + g.growthStep
			g.checkGrowth(value)
		}
	}
	if carry != 0 {
		_ = g.step.Fail(codec.SumOverflow("value", shape.Go))
	}
	g.open = g.group != nil
	return t.Err() == nil
}

// checkGrowth holds a total to the limit of a record, as it can grow with each value.
func (g *Groups) checkGrowth(total schema.Ref) {
	if g.measure == nil {
		g.measure = codec.NewMeasure(g.Values[0].Go)
	}
	if size := g.measure(total); size > g.growthStep {
		_ = g.step.Fail(g.step.Task.AllowRecord(size)) // It sticks to the task.
	}
}

// EncodedKey returns the key of the latest record, or before any that of the group's first.
func (g *Groups) EncodedKey() []byte { return g.latest.Key }

// DecodeKey reads EncodedKey into key.
func (g *Groups) DecodeKey(key schema.Ref) { g.Key.Decode(g.latest.Key, key, &g.step.Task.Arena) }

// Locate names the latest key for an error's message, or is empty before the first.
func (g *Groups) Locate() string {
	if len(g.latest.Key) == 0 {
		return ""
	}
	key := schema.New(g.Key.Shape.Go)
	g.DecodeKey(key)
	return "key " + g.Key.Shape.Describe(key)
}
