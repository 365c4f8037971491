package join

import (
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
)

// streamer finds the partners of a probe side's rows.
type streamer interface {
	// probe takes rows, of which only the candidates can match.
	probe(b *batch.Batch, candidates []int32) error
	// finish emits whatever is left of the probe side and, if asked, the remainder.
	finish(withRemainder bool) error
}

// matcher is a streamer that has all of its build side, in a table or to sort.
type matcher interface {
	streamer
	// mark takes keys that count for the remainder, but emit nothing.
	mark(keys batch.Vector, candidates []int32) error
}

// matching is what either kind of matcher works with.
type matching struct {
	*Spec
	step *task.Step
	// build is the side that records has.
	build   int
	records shuffle.Records
	shift   shift
	emit    Emit
	// onMatch, if set, is told at least once of each key that has matched.
	onMatch func(encoded []byte) error
}

// emitsProbed reports whether the probe side's rows take part in what is emitted.
func (m *matching) emitsProbed() bool { return m.Kind.emitsPairs() || m.build == RightSide }

// inRemainder reports whether a build row is emitted at the end.
func (m *matching) inRemainder(hasMatched bool) bool { return hasMatched == (m.Kind == Semi) }

// prober is the matcher that has a table.
type prober struct {
	matching
	table   *Table
	out     *output
	scratch *scratch
	// matched has a bit for each head that was found, if the join has a remainder.
	matched []uint64
	others  []int32
	encoded []byte
}

func newProber(m matching, table *Table, s *scratch, out *output) *prober {
	p := &prober{matching: m, table: table, scratch: s, out: out}
	if m.Kind.HasRemainder(m.build) {
		p.matched = make([]uint64, table.rows/64+1)
	}
	return p
}

func (p *prober) mark(keys batch.Vector, candidates []int32) error {
	hits, heads := p.table.find(keys, candidates, p.scratch)
	return p.markHits(keys, hits, heads)
}

func (p *prober) markHits(keys batch.Vector, hits, heads []int32) error {
	for i := 0; p.matched != nil && i < len(heads); i++ {
		word, bit := &p.matched[heads[i]/64], uint64(1)<<(heads[i]%64)
		if *word&bit == 0 && p.onMatch != nil {
			p.encoded = p.Key.Append(p.encoded[:0], keys.At(hits[i]))
			if err := p.onMatch(p.encoded); err != nil {
				return err
			}
		}
		*word |= bit
	}
	return nil
}

func (p *prober) probe(b *batch.Batch, candidates []int32) error {
	t, out := p.table, p.out
	hits, heads := t.find(b.Keys, candidates, p.scratch)
	if err := p.markHits(b.Keys, hits, heads); err != nil || !p.emitsProbed() {
		return err
	}
	out.begin(b, t.next != nil)
	if t.isRaw {
		out.matches.Sides[p.build].Vector = t.raw
	}
	if p.Kind.emitsPairs() {
		t.prefetch(heads, p.scratch)
	}
	rows := hits
	if p.Kind.KeepsUnmatched(1 - p.build) {
		rows = b.Rows
	}
	switch {
	case p.Kind == Semi:
		return out.send(hits, nil)
	case p.Kind == Anti:
		p.others = batch.Without(p.others[:0], b.Rows, hits)
		return out.send(p.others, nil)
	case t.next == nil && len(rows) == len(hits) && len(hits) <= out.capacity:
		if t.isRaw {
			return out.send(hits, heads)
		} else if len(hits)*t.longest <= batch.Bytes {
			return out.send(hits, out.decodeAll(t, heads))
		}
	}
	for _, row := range rows {
		var err error
		if len(hits) > 0 && hits[0] == row {
			err = p.addPartners(row, heads[0])
			hits, heads = hits[1:], heads[1:]
		} else {
			err = out.add(row, NoRow)
		}
		if err != nil {
			return err
		}
	}
	return out.flush()
}

func (p *prober) addPartners(row, head int32) (err error) {
	t := p.table
	for partner := head; ; {
		if t.next != nil {
			partner = t.next[partner]
		}
		if t.isRaw {
			err = p.out.add(row, partner)
		} else {
			err = p.out.addEncoded(row, t.value(partner))
		}
		if err != nil || partner == head {
			return err
		}
	}
}

func (p *prober) finish(withRemainder bool) error {
	if !withRemainder || p.matched == nil {
		return nil
	}
	out := newOutput(p.Spec, p.step, p.build, p.emit)
	return newDecoder(p.Spec, p.step, p.build).each(p.records, true, func(b *batch.Batch, candidates []int32) error {
		hits, heads := p.table.find(b.Keys, candidates, p.scratch)
		out.begin(b, false)
		for _, row := range b.Rows {
			hasMatched := false
			if len(hits) > 0 && hits[0] == row {
				hasMatched = p.matched[heads[0]/64]>>(heads[0]%64)&1 != 0
				hits, heads = hits[1:], heads[1:]
			}
			if !p.inRemainder(hasMatched) {
				continue
			} else if err := out.add(row, NoRow); err != nil {
				return err
			}
		}
		return out.flush()
	})
}
