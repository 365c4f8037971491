package pool

import "sync"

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
	// waiting has the bytes that each waiter wants. unpinned is closed, and replaced, whenever one of them should look again.
	waiting  map[*Pins]int64
	unpinned chan struct{}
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
