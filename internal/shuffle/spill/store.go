package spill

import (
	"sync"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/memory"
	"github.com/mr2/mr2/internal/base/pool"
)

const (
	// Slabs below this size come from the heap, which a tiny job finds cheaper.
	minMappedSlab = 64 << 10
	maxSlab       = 4 * memory.HugePage
	evictionPages = 16
)

// Store owns blobs that are freed together. Tasks may write to it at once.
type Store struct {
	budget *pool.Pool
	disk   *Disk

	// evicting is held for reading while a slab's bytes are in use.
	evicting sync.RWMutex
	mu       sync.Mutex
	slabs    []*slab // in memory
	held     int
	onDisk   []extent
}

// slab is memory that blobs share or, once evicted, its copy on disk.
type slab struct {
	bytes  []byte
	used   int
	file   *scratchFile
	offset int64
}

// NewStore returns an empty store. With a nil budget everything goes to disk.
func NewStore(budget *pool.Pool, disk *Disk) *Store { return &Store{budget: budget, disk: disk} }

// keep copies the start of p to memory, or nothing if the budget is spent.
func (s *Store) keep(p []byte) (extent, error) {
	s.evicting.RLock()
	defer s.evicting.RUnlock()
	e, err := s.allocate(len(p))
	if e.size > 0 {
		if e.size >= minMappedSlab/2 && len(e.slab.bytes) >= minMappedSlab {
			memory.Prefault(e.slab.bytes, int(e.offset), int(e.offset+e.size))
		}
		copy(e.slab.bytes[e.offset:e.offset+e.size], p)
	}
	return e, err
}

func (s *Store) allocate(n int) (_ extent, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := lo.LastOrEmpty(s.slabs)
	if last == nil || last.used == len(last.bytes) {
		// Slabs double, so at most half of what is held is unused.
		size := min(maxSlab, max(n, s.held))
		if size > memory.HugePage {
			size -= size % memory.HugePage
		}
		if s.budget == nil || !s.budget.Hold(s, int64(size)) {
			return extent{}, nil
		}
		last, s.held = new(slab), s.held+size
		if size < minMappedSlab {
			last.bytes = make([]byte, size)
		} else if last.bytes, err = memory.Map(size, false); err != nil {
			return extent{}, err
		}
		s.slabs = append(s.slabs, last)
	}
	n = min(n, len(last.bytes)-last.used)
	last.used += n
	return extent{size: int64(n), slab: last, offset: int64(last.used - n)}, nil
}

// read fills dst from a slab, wherever that is now.
func (s *Store) read(dst []byte, from *slab, offset int64, pages []byte) error {
	s.evicting.RLock()
	defer s.evicting.RUnlock()
	if from.file != nil {
		return from.file.read(dst, from.offset, offset, pages)
	}
	copy(dst, from.bytes[offset:])
	return nil
}

// Evict implements pool.Holder.
func (s *Store) Evict() error {
	s.evicting.Lock()
	defer s.evicting.Unlock()
	err := s.writeSlabs()
	if err != nil && s.disk.isOpen() {
		return s.disk.writeError(err)
	}
	s.held = 0 // If the job has ended instead, Free is about to follow.
	s.budget.Unhold(s)
	return nil
}

func (s *Store) writeSlabs() error {
	file, err := s.disk.join()
	if err != nil {
		return err
	}
	defer s.disk.leave(file)
	for pages := make([]byte, evictionPages*pageSize); len(s.slabs) > 0; s.slabs = s.slabs[1:] {
		first := s.slabs[0]
		if first.offset, err = file.write(first.bytes[:first.used], pages); err != nil {
			return err
		}
		s.free(s.slabs[:1])
		first.file = file
		s.recordOnDisk([]extent{{size: int64(first.used), file: file, offset: first.offset}})
	}
	return nil
}

func (s *Store) free(slabs []*slab) {
	var mapped [][]byte
	for _, slab := range slabs {
		if len(slab.bytes) >= minMappedSlab {
			mapped = append(mapped, slab.bytes)
		}
		slab.bytes = nil
	}
	memory.UnmapAll(mapped, s.budget.Workers)
}

func (s *Store) recordOnDisk(extents []extent) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range extents {
		if e.file != nil {
			s.onDisk = append(s.onDisk, e)
		}
	}
}

// Free releases every blob. Nobody may be using one; the store can be filled again.
func (s *Store) Free() {
	s.evicting.Lock()
	defer s.evicting.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.slabs) > 0 {
		s.free(s.slabs)
	}
	if s.held > 0 {
		s.budget.Unhold(s)
	}
	if len(s.onDisk) > 0 {
		s.disk.discard(s.onDisk)
	}
	s.slabs, s.held, s.onDisk = nil, 0, nil
}
