package pool

import (
	"context"
	"runtime/metrics"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mr2/mr2/internal/base/memory"
)

const (
	minBuffer = 16 << 10
	maxBuffer = 256 << 10
	// minShare is the least workspace, in buffers, that a sorter can work with.
	minShare = 4
)

// Need is what a task, or a part of one, must have to run.
type Need struct {
	// Buffers counts I/O buffers in the workspace, of Slot.BufferSize each.
	Buffers int
	// Shares counts sorters, which divide the rest of the workspace evenly.
	Shares int
	// Heap is what libraries such as compressors allocate, in bytes.
	Heap int64
	// Room is for a reader's pages, in bytes. Unlike the heap, it is kept from task to task, and so costs no page faults.
	Room  int64
	Files int
}

// Plus returns the need of two parts that run together.
func (n Need) Plus(other Need) Need {
	return Need{n.Buffers + other.Buffers, n.Shares + other.Shares, n.Heap + other.Heap, n.Room + other.Room, n.Files + other.Files}
}

// Max returns the need of two parts that run one after the other.
func (n Need) Max(other Need) Need {
	return Need{
		max(n.Buffers, other.Buffers), max(n.Shares, other.Shares), max(n.Heap, other.Heap),
		max(n.Room, other.Room), max(n.Files, other.Files),
	}
}

// Slot is one running task's worker, memory and files.
type Slot struct {
	// Workspace and Room are memory outside the heap, with stale contents.
	Workspace, Room []byte
	BufferSize      int

	pool *Pool
	// region is both of them.
	region       []byte
	bytes, files int64
	hasReserve   atomic.Bool
	vacate       sync.Once
}

// Acquire waits for a slot that meets need. isLong says that the task will
// likely make much garbage.
func (p *Pool) Acquire(ctx context.Context, need Need, isLong bool) (*Slot, error) {
	units := int64(max(1, need.Buffers+minShare*need.Shares))
	bufferSize := min(maxBuffer, max(minBuffer, (p.workspace-need.Heap-need.Room)/max(32, 2*units)/minBuffer*minBuffer))
	least := need.Heap + need.Room + units*bufferSize
	if least > p.work {
		budget := 2 * least
		if least > maxWorkspace {
			budget *= 2
		}
		return nil, p.tooSmall("a task's working memory", least, budget)
	}
	s := &Slot{pool: p, BufferSize: int(bufferSize)}
	s.bytes, s.files = max(least, p.workspace), int64(min(need.Files, p.taskFileCap))
	if err := p.workers.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	if err := p.working.Acquire(ctx, s.bytes); err != nil {
		p.workers.Release(1)
		return nil, err
	}
	if err := p.taskFiles.Acquire(ctx, s.files); err != nil {
		p.working.Release(s.bytes)
		p.workers.Release(1)
		return nil, err
	}
	p.busy.Add(1)
	p.busyBytes.Add(s.bytes)
	if isLong {
		p.fitBallast()
	}
	var err error
	if s.region, err = p.takeRegion(int(s.bytes-need.Heap), int(s.bytes)); err != nil {
		s.Vacate()
		return nil, err
	}
	size := len(s.region) - int(need.Room)
	s.Workspace, s.Room = s.region[:size:size], slices.Clip(s.region[size+min(-size&7, int(need.Room)):]) // It is aligned for words.
	return s, nil
}

// fitBallast keeps the ballast only while the live heap is small without it.
func (p *Pool) fitBallast() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	p.mu.Lock()
	defer p.mu.Unlock()
	if size := min(maxBallast, p.Memory/8); int64(live[0].Value.Uint64()) > int64(len(p.ballast))+size+size/2 {
		p.ballast = nil
	} else if p.ballast == nil && int64(live[0].Value.Uint64()) < size {
		p.ballast = make([]byte, size)
	}
}

// takeRegion returns size bytes, with the capacity of the whole slot for a later task that needs less heap.
// It reuses an idle region, whose pages are faulted in already.
func (p *Pool) takeRegion(size, slotBytes int) (region []byte, err error) {
	p.mu.Lock()
	i := slices.IndexFunc(p.idle, func(region []byte) bool { return len(region) == size })
	if i < 0 {
		i = slices.IndexFunc(p.idle, func(region []byte) bool { return cap(region) == slotBytes })
	}
	if i >= 0 {
		region = p.idle[i]
		p.idle = slices.Delete(p.idle, i, i+1)
	} else {
		p.dropIdle() // Idle regions are outside the accounts, so none may stay beside a new one.
		region, err = memory.Map(slotBytes, false)
	}
	p.mu.Unlock()
	if err != nil {
		return nil, err
	}
	if region, err = memory.Resize(region, size); err != nil {
		memory.Unmap(region)
	}
	return region, err
}

func (p *Pool) dropIdle() {
	memory.UnmapAll(p.idle, p.Workers)
	p.idle = nil
}

// AllowRecord checks that a record too large for the workspace fits the budget,
// and waits for the pool's reserve.
func (s *Slot) AllowRecord(ctx context.Context, size int64) error {
	if err := s.pool.CheckRecord(size); err != nil {
		return err
	}
	if s.hasReserve.Load() {
		return nil
	}
	if err := s.pool.reserve.Acquire(ctx, 1); err != nil {
		return err
	}
	s.hasReserve.Store(true)
	return nil
}

// Vacate gives the slot's place to others but leaves its workspace mapped, for
// a task that was abandoned and may still be running.
func (s *Slot) Vacate() {
	s.vacate.Do(s.giveBack)
}

func (s *Slot) giveBack() {
	if s.hasReserve.Swap(false) {
		s.pool.reserve.Release(1)
	}
	s.pool.taskFiles.Release(s.files)
	s.pool.working.Release(s.bytes)
	s.pool.workers.Release(1)
}

// Release ends the slot. Nothing may touch its workspace afterwards.
func (s *Slot) Release() {
	kept := false
	s.vacate.Do(func() {
		s.pool.busy.Add(-1)
		s.pool.busyBytes.Add(-s.bytes)
		s.pool.mu.Lock()
		s.pool.idle = append(s.pool.idle, s.region)
		s.pool.mu.Unlock()
		s.giveBack()
		kept = true
	})
	if !kept {
		memory.Unmap(s.region)
	}
}
