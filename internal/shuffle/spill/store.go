package spill

import (
	"sync"

	"github.com/mr2/mr2/internal/base/memory"
)

const (
	// Slabs below this size come from the heap, which a tiny job finds cheaper.
	minMappedSlab = 64 << 10
	maxSlab       = 4 * memory.HugePage
)

// Budget grants memory for held data, or refuses it at once.
type Budget interface {
	Hold(bytes int64) bool
	Unhold(bytes int64)
}

// Store owns blobs that are freed together. Tasks may write to it at once.
type Store struct {
	budget Budget
	disk   *Disk

	mu     sync.Mutex
	free   []byte
	mapped [][]byte
	held   int64
	onDisk []extent
}

// NewStore returns an empty store. With a nil budget everything goes to disk.
func NewStore(budget Budget, disk *Disk) *Store { return &Store{budget: budget, disk: disk} }

// allocate returns up to n bytes of memory, or none if the budget is spent.
func (s *Store) allocate(n int) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.free) == 0 {
		// Slabs double, so at most half of what is held is unused.
		size := min(maxSlab, max(n, int(s.held)))
		if size > memory.HugePage {
			size -= size % memory.HugePage
		}
		if s.budget == nil || !s.budget.Hold(int64(size)) {
			return nil, nil
		}
		s.held += int64(size)
		if size < minMappedSlab {
			s.free = make([]byte, size)
		} else {
			slab, err := memory.Map(size, true)
			if err != nil {
				return nil, err
			}
			s.free, s.mapped = slab, append(s.mapped, slab)
		}
	}
	n = min(n, len(s.free))
	granted := s.free[:n]
	s.free = s.free[n:]
	return granted, nil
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
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, slab := range s.mapped {
		memory.Unmap(slab)
	}
	if s.held > 0 {
		s.budget.Unhold(s.held)
	}
	s.disk.mu.Lock()
	open := !s.disk.closed
	s.disk.mu.Unlock()
	for i := 0; open && i < len(s.onDisk); i++ {
		e := s.onDisk[i]
		e.file.Discard(e.offset, pagesFor(e.size)*pageSize)
	}
	s.free, s.mapped, s.held, s.onDisk = nil, nil, 0, nil
}
