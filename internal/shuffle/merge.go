package shuffle

import (
	"bytes"
	"math"

	"github.com/mr2/mr2/internal/base/memory"
	"github.com/mr2/mr2/internal/task"
)

const batchSize = 128

// maxCursor keeps the buffers of a merge near the cache.
const maxCursor = 32 << 10

// merger merges sorted segments. Ties go to the earlier segment.
//
// # The tree
//
// It is a tree of losers: each inner node remembers the cursor that lost the
// match there, so a new record replays one path, one comparison a level. Nodes
// carry eight bytes of their key, from after what all keys share, and only a
// tie looks at the records.
//
// # Repeated keys
//
// A record whose key equals the one before it in its segment wins without a
// replay, so a hot key costs no more than a scan.
type merger struct {
	cursors []cursor
	losers  []contender
	winner  int
	taken   bool // the winner's record has been handed out
	depth   int
	pages   []byte
	batch   [batchSize]Record
}

type contender struct {
	prefix uint64
	cursor int
}

// merge returns the segments' records in order. If their cursors do not all fit
// in space, it first merges neighbours into longer segments, through buffer.
func merge(step *task.Step, segments []segment, buffer, space []byte) (Stream, error) {
	t := step.Task
	var previous func()
	for fanIn(segments, len(space)) < len(segments) {
		store := t.NewStore()
		var longer []segment
		for len(segments) > 0 {
			n := fanIn(segments, len(space))
			m, err := newMerger(t, segments[:n], space)
			if err != nil {
				return nil, err
			}
			merged, err := writeSegment(step, &segmentWriter{blob: store.NewWriter(buffer, t.Pages)}, m)
			if err != nil {
				return nil, err
			}
			longer, segments = append(longer, merged), segments[n:]
		}
		if previous != nil {
			previous()
		}
		segments, previous = longer, store.Free
	}
	return newMerger(t, segments, space)
}

func writeSegment(step *task.Step, w *segmentWriter, records Stream) (segment, error) {
	if err := w.writeAll(step.Task, records); err != nil {
		return segment{}, err
	}
	written, err := w.close()
	step.CountSpill(written.blob.Spilled())
	return written, err
}

// fanIn returns how many leading segments one merge can take. One whose records
// must go on the heap counts as half the space, so any two can merge.
func fanIn(segments []segment, space int) int {
	left := space
	for i := range segments {
		if left -= min(segments[i].need(), space/2); left < 0 {
			return i
		}
	}
	return len(segments)
}

func newMerger(t *task.Task, segments []segment, space []byte) (*merger, error) {
	m := &merger{cursors: make([]cursor, len(segments)), losers: make([]contender, len(segments)), pages: t.Pages}
	if len(segments) == 0 {
		m.cursors = []cursor{{done: true}}
		return m, nil
	}
	half, spare, shared := len(space)/2, len(space), segments[0].shared
	for i := range segments {
		spare -= min(segments[i].need(), half)
		shared = shared[:commonPrefix(shared, segments[i].shared)]
	}
	m.depth = len(shared)
	for i, s := range segments {
		least := min(s.need(), half)
		size := least + min(spare/len(segments), maxCursor, int(min(s.end-s.start, math.MaxInt32)))
		buffer, err := bufferFor(t, &s, space[:size])
		if err != nil {
			return nil, err
		}
		space = space[size:]
		m.cursors[i] = cursor{buffer: buffer, rest: s}
		if err := m.advance(&m.cursors[i]); err != nil {
			return nil, err
		}
	}
	m.winner = m.play(1).cursor
	return m, nil
}

func (m *merger) advance(c *cursor) error {
	err := c.advance(m.pages)
	c.prefix = math.MaxUint64
	if !c.done {
		c.prefix = prefixOf(c.Key, m.depth)
	}
	return err
}

// play fills the subtree at node and returns its winner. Leaves follow the inner nodes.
func (m *merger) play(node int) contender {
	if leaf := node - len(m.cursors); leaf >= 0 {
		return contender{m.cursors[leaf].prefix, leaf}
	}
	winner, loser := m.play(2*node), m.play(2*node+1)
	if loser.prefix < winner.prefix || loser.prefix == winner.prefix && m.winsTie(loser.cursor, winner.cursor) {
		winner, loser = loser, winner
	}
	m.losers[node] = loser
	return winner
}

func (m *merger) winsTie(i, j int) bool {
	a, b := &m.cursors[i], &m.cursors[j]
	if a.done || b.done {
		return b.done
	}
	order := bytes.Compare(a.Key[m.depth:], b.Key[m.depth:])
	return order < 0 || order == 0 && i < j
}

func (m *merger) replay() {
	prefix, winner := m.cursors[m.winner].prefix, m.winner
	for node := (winner + len(m.losers)) >> 1; node > 0; node >>= 1 {
		loser := &m.losers[node]
		otherPrefix, other := loser.prefix, loser.cursor
		if otherPrefix == prefix {
			if m.winsTie(other, winner) {
				loser.cursor, winner = winner, other
			}
			continue
		}
		// Who wins is a coin toss to the branch predictor, so swap by arithmetic.
		var swap int
		if otherPrefix < prefix {
			swap = -1
		}
		swap &= other ^ winner
		loser.prefix, loser.cursor = max(prefix, otherPrefix), other^swap
		prefix, winner = min(prefix, otherPrefix), winner^swap
	}
	m.winner = winner
}

// Next implements Stream.
func (m *merger) Next() ([]Record, error) {
	n := 0
	for ; n < batchSize; n++ {
		if m.taken {
			c := &m.cursors[m.winner]
			previous, previousPrefix := c.Key, c.prefix
			switch {
			case c.parse():
				// Many other cursors will win before this one does again.
				memory.Prefetch(memory.SpanOf(c.unread), new(uint32), 0, 1, min(len(c.Key)+len(c.Value), maxPrefetch))
				if c.prefix = prefixOf(c.Key, m.depth); c.prefix != previousPrefix || !bytes.Equal(c.Key, previous) {
					m.replay()
				}
			case n > 0: // A refill would overwrite the batch.
				return m.batch[:n], nil
			default:
				if err := m.advance(c); err != nil {
					return nil, err
				}
				m.replay()
			}
		}
		c := &m.cursors[m.winner]
		m.taken = !c.done
		if c.done {
			break
		}
		m.batch[n] = c.Record
	}
	return m.batch[:n], nil
}
