package shuffle

import (
	"bytes"
	"math/bits"
	"slices"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/memory"
	"github.com/mr2/mr2/internal/batch"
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

	// IsInput is set if the groups are what their task reads.
	IsInput bool
	// Listener may be set only then.
	Listener Listener
	// areSimple is set if values are neither records nor merged, and have only the commonest kinds of field.
	areSimple bool

	batch []Record
	// shared has how many of its first startSize bytes each key shares with the one before.
	shared []uint8
	next   int
	// latest is the record that was taken last, or before any the group's first. It is -1 if that was in the batch before,
	// and saved then has its key.
	latest int
	saved  []byte
	// place follows latest. It is the task's while the listener needs that, and else unused.
	place  *int64
	unused int64
	// skipped counts the batch's records that nobody has asked for.
	skipped int

	// A record that shares enough bytes is in the current group, and one with fewer than doubtful is not.
	// Any other is held against identity, the group's columns.
	enough, doubtful int
	identity, buffer []byte
	// first is how many records came before the group.
	first int64

	// ValueSize is the encoded size of all that made the latest value.
	ValueSize int
	// A total is measured whenever it has taken in growthStep more.
	growthStep int
	measure    func(schema.Ref) int
}

// Listener is told when Groups moves from one batch of records to the next.
type Listener interface {
	// EndBatch is the last moment at which the batch's places can be located.
	EndBatch()
	// BeginBatch is told whether DecodeAhead is worth it. If it needs places, the task's is the latest record's in the batch.
	BeginBatch(records int, decodesAhead bool) (needsPlaces bool)
}

const (
	startSize = 16
	// opening is what a group's first record is said to share, and ended what is enough once the group has ended.
	opening, ended = 255, 256
)

// NewGroups groups stream by a projection, or with nil by the whole key.
func NewGroups(step *task.Step, spec *Spec, group *codec.Projection, stream Stream) *Groups {
	g := &Groups{Spec: spec, step: step, stream: stream, latest: -1, enough: ended, first: step.RecordsIn}
	g.place, g.growthStep = &g.unused, int(step.Task.Env.Pool.MaxRecord()/16)
	g.areSimple = spec.Fold == nil && len(spec.Values) == 1 && spec.Values[0].Schema == nil &&
		lo.EveryBy(spec.Values[0].Slots, func(s schema.Slot) bool { return s.Fast != schema.NotFast || s.Fixed != schema.NotFixed })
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
	if g.Listener != nil {
		g.Listener.EndBatch()
	}
	key := g.EncodedKey()
	g.saved = append(slices.Grow(g.saved[:0], len(key)+memory.Slack), key...)
	g.moveTo(-1)
	var err error
	g.batch, err = g.stream.Next()
	g.next, g.shared = 0, slices.Grow(g.shared[:0], len(g.batch))[:len(g.batch)]
	if g.step.Fail(err) != nil || len(g.batch) == 0 {
		g.batch, g.shared = nil, g.shared[:0]
		return false
	}
	size := compareNeighbours(g.saved, g.batch, g.shared)
	if g.Listener != nil {
		needsPlaces := g.Listener.BeginBatch(len(g.batch), g.areSimple && size <= batch.Bytes && 2*g.skipped < len(g.batch))
		g.place, g.skipped = lo.Ternary(needsPlaces, &g.step.Task.Place, &g.unused), 0
		g.moveTo(-1)
	}
	return true
}

// compareNeighbours fills in shared, and returns the size of the values. Columns that differ do so before either ends,
// so what lies past a key's end does not matter.
func compareNeighbours(previous []byte, records []Record, shared []uint8) (size int) {
	shared = shared[:len(records)]
	low, high := startOf(previous)
	for i := range records {
		first, second := startOf(records[i].Key)
		inFirst, inSecond := bits.TrailingZeros64(first^low), bits.TrailingZeros64(second^high)
		shared[i] = uint8((inFirst + inSecond&-(inFirst>>6)) >> 3)
		low, high, size = first, second, size+len(records[i].Value)
	}
	return size
}

// startOf returns a key's first two words, with anything past its end.
func startOf(key []byte) (first, second uint64) {
	if cap(key) < startSize {
		key = append(make([]byte, 0, startSize), key...)
	}
	return memory.SpanOf(key).Word(0), memory.SpanOf(key).Word(8)
}

func (g *Groups) moveTo(record int) { g.latest, *g.place = record, int64(record) }

// NextGroup skips what is left of the current group and moves to the next.
func (g *Groups) NextGroup() bool {
	for g.enough != ended {
		if _, ok := g.Next(); ok {
			g.skipped++
		}
	}
	step := g.step
	step.LargestGroup, step.LargestPartition = max(step.LargestGroup, step.RecordsIn-g.first), step.RecordsIn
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
	g.enough, g.doubtful = len(identity), len(identity)
	if g.scattered || len(identity) > startSize {
		g.enough, g.doubtful, g.identity = opening, lo.Ternary(g.scattered, 0, startSize), append(g.identity[:0], identity...)
	}
	g.shared[g.next], g.first = opening, step.RecordsIn
	g.moveTo(g.next)
	step.Groups++
	return true
}

// Next takes the group's next record and returns its encoded value, which is
// valid until the next call.
func (g *Groups) Next() ([]byte, bool) {
	if g.enough == ended || g.step.Task.Poll() != nil || g.next == len(g.batch) && !g.refill() {
		g.enough = ended
		return nil, false
	}
	r, shared := &g.batch[g.next], int(g.shared[g.next])
	if shared < g.enough && (shared < g.doubtful || !g.hasIdentity(r.Key)) {
		g.enough = ended
		return nil, false
	}
	g.take()
	return r.Value, true
}

func (g *Groups) hasIdentity(key []byte) bool {
	if g.scattered {
		key = g.group.Of(key, &g.buffer)
	}
	return bytes.HasPrefix(key, g.identity)
}

func (g *Groups) take() {
	g.moveTo(g.next)
	g.next++
	g.step.RecordsIn++
}

// TakeAlike is Next for a record that needs no closer look. If it reports false, it has done nothing.
// Like Latest, it is generic only to be inlined: see [batch.At].
func TakeAlike[_ any](g *Groups) bool {
	if g.next >= len(g.shared) || int(g.shared[g.next]) < g.enough {
		return false
	}
	g.latest, *g.place = g.next, int64(g.next)
	g.next++
	g.step.RecordsIn++
	return true
}

// Latest returns where in its batch the record lies that was just taken.
func Latest[_ any](g *Groups) int { return g.latest }

// ByWholeKey reports whether all records of a group have one key.
func (g *Groups) ByWholeKey() bool { return g.group == nil }

// EncodedKey returns the key of the latest record, or before any that of the group's first.
func (g *Groups) EncodedKey() []byte { return g.keyAt(g.latest) }

func (g *Groups) keyAt(place int) []byte {
	if place < 0 {
		return g.saved
	}
	return g.batch[place].Key
}

// DecodeKey reads EncodedKey into key.
func (g *Groups) DecodeKey(key schema.Ref) { g.Key.Decode(g.EncodedKey(), key, &g.step.Task.Arena) }

// Locate names the key at the task's place for an error's message, or is empty before the first.
func (g *Groups) Locate() string {
	t, encoded := g.step.Task, g.EncodedKey()
	if *g.place < int64(len(g.batch)) {
		encoded = g.keyAt(int(*g.place))
	}
	if len(encoded) == 0 {
		return ""
	}
	key := schema.New(g.Key.Shape.Go)
	g.Key.Decode(encoded, key, &t.Arena)
	return "key " + g.Key.Shape.Describe(key)
}
