package join

import (
	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
)

// Shared is what a job has made of the side that it stored first, for the tasks that bring the other.
type Shared struct {
	// Table is nil if the side is large, or the budget has no room for it. Filter may be set then.
	Table  *Table
	Filter *Filter
	Stored shuffle.Side
	// Blocks is set if each task holds only the block that its rows are in.
	Blocks Blocks
}

// ProbeNeed returns what a Probe takes from its task.
func (s *Shared) ProbeNeed() pool.Need {
	if s.Table != nil {
		return pool.Need{}
	}
	return pool.Need{Buffers: sortingBuffers + 1, Shares: sortingShares}
}

// Probe joins a task's rows, as they come, with all of the other side.
type Probe struct {
	matching
	matcher streamer
	scratch *scratch
	filter  *Filter
	// singles is set if the table lies beyond the cache.
	singles *gatherer
	keys    *task.KeyTally
}

// NewProbe may be given a writer, for what the join's own tasks need: the keys that match, for a remainder, or the rows outside a window.
func NewProbe(spec *Spec, step *task.Step, build int, shared *Shared, writer *shuffle.Writer, emit Emit) *Probe {
	p := &Probe{matching: matching{Spec: spec, step: step, build: build, emit: emit}, scratch: new(scratch), filter: shared.Filter}
	p.keys = task.NewKeyTally(step)
	if shared.Blocks > 0 {
		p.matcher = newWindow(p.matching, shared, writer, p.scratch)
		return p
	}
	if writer != nil {
		writer.Tag, p.onMatch = mayMatch, writer.AddKey
	}
	if shared.Table != nil {
		p.matcher = newProber(p.matching, shared.Table, p.scratch, newOutput(spec, step, 1-build, emit))
		if shared.Table.isFar {
			p.singles = newGatherer(spec, step, 1-build, p.write)
		}
		return p
	}
	p.records = shared.Stored.All(step.Task, step.Task.Buffer())
	p.matcher = newSorting(p.matching)
	return p
}

// Write takes a batch.
func (p *Probe) Write(b *batch.Batch) error {
	if p.singles != nil && len(b.Rows) == 1 {
		return p.singles.add(b.Keys.At(b.Rows[0]), b.Values.At(b.Rows[0]))
	}
	if err := p.singles.send(); err != nil {
		return err
	}
	return p.write(b)
}

func (p *Probe) write(b *batch.Batch) error {
	p.keys.AddBatch(p.Key, b.Keys, b.Rows)
	candidates := p.matchable(p.scratch.candidates(), b.Keys, b.Rows)
	if p.filter == nil {
		return p.matcher.probe(b, candidates)
	}
	kept := *b
	candidates = p.filter.keep(p.Key, b.Keys, candidates, p.scratch)
	if !p.Kind.KeepsUnmatched(1 - p.build) {
		kept.Rows = candidates
	}
	return p.matcher.probe(&kept, candidates)
}

// Close is called after the last batch.
func (p *Probe) Close() error {
	if err := p.singles.send(); err != nil {
		return err
	}
	return p.matcher.finish(false)
}
