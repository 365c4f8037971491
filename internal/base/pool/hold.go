package pool

import (
	"sync"

	"github.com/samber/lo"
)

// Holder keeps data in memory that could go to disk.
type Holder interface {
	// Evict moves all of it there, and calls Unhold.
	Evict() error
}

type holdings struct {
	holdMu  sync.Mutex
	holders map[Holder]int64
	// held includes what is pinned.
	held, pinned int64
}

// Hold takes n bytes for data that outlives a task, if they are free.
func (p *Pool) Hold(holder Holder, n int64) bool {
	p.holdMu.Lock()
	defer p.holdMu.Unlock()
	if p.held+n > p.holdable {
		return false
	}
	p.held += n
	p.holders[holder] += n
	return true
}

// Unhold returns all that a holder was granted.
func (p *Pool) Unhold(holder Holder) {
	p.holdMu.Lock()
	defer p.holdMu.Unlock()
	p.held -= p.holders[holder]
	delete(p.holders, holder)
}

// Pin takes n bytes for data that must stay in memory, and evicts holders to make room.
// It returns ErrBudget if pinned data alone would be too much. The bytes need Unpin even then.
func (p *Pool) Pin(n int64) error {
	p.Unpin(-n) // From here on, Hold leaves the room alone.
	for {
		p.holdMu.Lock()
		fits, couldFit := p.held <= p.holdable, p.pinned <= p.holdable
		largest := lo.MaxBy(lo.Keys(p.holders), func(a, b Holder) bool { return p.holders[a] > p.holders[b] })
		p.holdMu.Unlock()
		if fits {
			return nil
		} else if !couldFit {
			return ErrBudget
		} else if err := largest.Evict(); err != nil {
			return err
		}
	}
}

// Unpin returns bytes that Pin took.
func (p *Pool) Unpin(n int64) {
	p.holdMu.Lock()
	defer p.holdMu.Unlock()
	p.held, p.pinned = p.held-n, p.pinned-n
}
