package engine

import (
	"fmt"
	"maps"
	"sync"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/memory"
	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/exec"
	"github.com/mr2/mr2/internal/join"
	"github.com/mr2/mr2/internal/lookup"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
)

// Shares holds, in one process, what tasks need at hand of the first sides of joins and lookups.
type Shares struct {
	job *Job
	// values are as exec.Links takes them.
	values map[int]any
	free   map[int]func()
}

// NewShares returns an empty set, which is freed when the job ends.
func (j *Job) NewShares() *Shares {
	s := &Shares{job: j, values: map[int]any{}, free: map[int]func(){}}
	j.Defer(func() {
		for id := range s.free {
			s.Release(id)
		}
	})
	return s
}

// Has reports whether a stage's side is at hand.
func (s *Shares) Has(id int) bool { return lo.HasKey(s.values, id) }

// Values returns all that is at hand now.
func (s *Shares) Values() map[int]any { return maps.Clone(s.values) }

// Release frees a stage's side. No task may be using it.
func (s *Shares) Release(id int) {
	if free := s.free[id]; free != nil {
		free()
	}
	delete(s.values, id)
	delete(s.free, id)
}

// SetFilter gives a join a filter that another process has made.
func (s *Shares) SetFilter(id int, filter *join.Filter) { s.values[id] = &join.Shared{Filter: filter} }

// Load makes what a phase needs and is not at hand yet. sideOf returns a stage's first side.
func (s *Shares) Load(phase *plan.Phase, sideOf func(stage *plan.Stage, side int) shuffle.Side) error {
	missing := lo.Reject(phase.Shares(), func(stage *plan.Stage, _ int) bool { return s.Has(stage.ID) })
	joins, lookups := lo.FilterReject(missing, func(stage *plan.Stage, _ int) bool { return stage.Join != nil })
	if err := s.loadLookups(lookups, sideOf); err != nil { // They come first, since a join can do without its table.
		return err
	}
	var group sync.WaitGroup
	for _, stage := range joins {
		choice, shared := phase.Choices[stage.ID], new(join.Shared)
		shared.Stored = sideOf(stage, choice.First)
		held := &heldMemory{pins: s.job.Pins}
		s.values[stage.ID], s.free[stage.ID] = shared, held.free
		if choice.Way == plan.Windowed {
			shared.Blocks = choice.Blocks
			continue
		}
		load := func() error { return s.loadJoin(stage.Join, choice, s.partsOf(stage, shared.Stored), shared, held) }
		group.Go(func() {
			if err := exec.Protect(load); err != nil {
				s.job.fail(&task.Error{Stage: stage.Name, Err: err})
			}
		})
	}
	group.Wait()
	return s.job.Context.Err()
}

// partsOf reads a side in tasks, which fail the job themselves.
func (s *Shares) partsOf(stage *plan.Stage, side shuffle.Side) join.Parts {
	const worthACore int64 = 512 << 10
	each := func(parts []shuffle.Side, read func(join.Part) error) error {
		var group sync.WaitGroup
		for i, part := range parts {
			s.job.fail(s.job.launch(&group, preparatory(stage, i, pool.Need{Buffers: 1, Shares: 1}, func(step *task.Step) error {
				t := step.Task
				spare := func(size int) []byte { return t.Shares(1, size) }
				return read(join.Part{Number: i, Records: part.All(t, t.Buffer()), Spare: spare})
			})))
		}
		group.Wait()
		return s.job.Context.Err()
	}
	parts := side.Divide(s.job.Pool.Workers, max(1, worthACore>>s.job.Plan.Shrink))
	return join.Parts{
		Count: len(parts),
		Each:  func(read func(join.Part) error) error { return each(parts, read) },
		Whole: func(read func(shuffle.Records) error) error {
			return each([]shuffle.Side{side}, func(whole join.Part) error { return read(whole.Records) })
		},
	}
}

func (s *Shares) loadJoin(spec *join.Spec, choice plan.Choice, parts join.Parts, shared *join.Shared, held *heldMemory) (err error) {
	if choice.Way == plan.Shared && !s.job.ForceSpills {
		shared.Table, err = join.Build(spec, choice.First, parts, held.allocate)
	}
	if shared.Table != nil || err != nil {
		return err
	}
	if shared.Filter, err = join.NewFilter(spec, parts); err != nil {
		return err
	}
	_, err = held.pin(shared.Filter.Size()) // It is small, and needed whatever the budget: sizes that are measured depend on it.
	return err
}

// loadLookups asks for the memory of all at once, so that a job never waits for one while it holds another.
func (s *Shares) loadLookups(lookups []*plan.Stage, sideOf func(*plan.Stage, int) shuffle.Side) error {
	if len(lookups) == 0 {
		return nil
	}
	each := func(work func(i int, side *lookup.Side, spec *shuffle.Spec, records shuffle.Records) error) error {
		var group sync.WaitGroup
		for i, stage := range lookups {
			side := sideOf(stage, 0)
			s.job.fail(s.job.launch(&group, preparatory(stage, 0, pool.Need{Buffers: 1}, func(step *task.Step) error {
				return work(i, stage.Node.Side, &stage.Side.Spec, side.All(step.Task, step.Task.Buffer()))
			})))
		}
		group.Wait()
		return s.job.Context.Err()
	}
	sizes, values := make([]int64, len(lookups)), make([]any, len(lookups))
	err := each(func(i int, side *lookup.Side, spec *shuffle.Spec, records shuffle.Records) (err error) {
		sizes[i], err = side.Size(spec, records)
		return err
	})
	if err != nil {
		return err
	} else if err := s.job.Pins.Wait(s.job.Context, "a small side", lo.Sum(sizes)); err != nil {
		return fmt.Errorf("stage %q: %w", lookups[0].Name, err)
	}
	err = each(func(i int, side *lookup.Side, spec *shuffle.Spec, records shuffle.Records) (err error) {
		values[i], err = side.Load(spec, records)
		return err
	})
	for i, stage := range lookups {
		s.values[stage.ID], s.free[stage.ID] = values[i], func() { s.job.Pins.Release(sizes[i]) }
	}
	return err
}

// heldMemory is what one join has pinned, and mapped.
type heldMemory struct {
	pins   *pool.Pins
	pinned int64
	mapped []byte
}

func (h *heldMemory) pin(size int64) (bool, error) {
	isPinned, err := h.pins.Try(size)
	if isPinned {
		h.pinned += size
	}
	return isPinned, err
}

// allocate returns nil if the budget has no room.
func (h *heldMemory) allocate(size int) (_ []byte, err error) {
	const worthMapping = 64 << 10
	if isPinned, err := h.pin(int64(size)); !isPinned || err != nil {
		return nil, err
	} else if size < worthMapping {
		return make([]byte, max(size, 16)), nil
	}
	h.mapped, err = memory.Map(size, size >= 8*memory.HugePage)
	return h.mapped, err
}

func (h *heldMemory) free() {
	h.pins.Release(h.pinned)
	if h.mapped != nil {
		memory.Unmap(h.mapped)
	}
}
