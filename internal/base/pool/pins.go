package pool

import (
	"context"

	"github.com/samber/lo"
)

// Pins is the memory that one job keeps for data that cannot go to disk. To make room, others' data goes there.
type Pins struct {
	pool *Pool
	// Guarded by the pool's holdMu.
	bytes  int64
	closed bool
}

// NewPins returns an account with nothing in it.
func (p *Pool) NewPins() *Pins { return &Pins{pool: p} }

// Try takes n bytes, unless too much is pinned already.
func (a *Pins) Try(n int64) (bool, error) {
	p := a.pool
	p.holdMu.Lock()
	fits := a.take(n)
	p.holdMu.Unlock()
	if !fits {
		return false, nil
	}
	return true, p.evict()
}

func (a *Pins) take(n int64) bool {
	p := a.pool
	if a.closed || p.pinned+n > p.holdable {
		return false
	}
	a.bytes, p.pinned, p.held = a.bytes+n, p.pinned+n, p.held+n // From here on, Hold leaves the room alone.
	return true
}

func (p *Pool) evict() error {
	for {
		p.holdMu.Lock()
		fits := p.held <= p.holdable
		largest := lo.MaxBy(lo.Keys(p.holders), func(a, b Holder) bool { return p.holders[a] > p.holders[b] })
		p.holdMu.Unlock()
		if fits {
			return nil
		} else if err := largest.Evict(); err != nil {
			return err
		}
	}
}

// Wait takes n bytes as soon as other jobs have released enough. The caller holds no worker.
// If that can never be, the error names what was wanted and a budget that is enough.
func (a *Pins) Wait(ctx context.Context, what string, n int64) error {
	p := a.pool
	for {
		p.holdMu.Lock()
		p.waiting[a] = n
		fits := a.take(n)
		isHopeless := !fits && (a.bytes+n > p.holdable || a.closed || a.bytes > 0 && p.isDeadlocked())
		wanted, unpinned := a.bytes+n, p.unpinned
		if fits || isHopeless || ctx.Err() != nil {
			delete(p.waiting, a)
		}
		p.holdMu.Unlock()
		switch {
		case fits:
			return p.evict()
		case isHopeless:
			return p.tooSmall(what, n, max(4*wanted+MinMemory, 2*p.Memory))
		case ctx.Err() != nil:
			return ctx.Err()
		}
		select {
		case <-unpinned:
		case <-ctx.Done():
		}
	}
}

// isDeadlocked reports whether all that is pinned belongs to waiters, none of which can go on.
func (p *Pool) isDeadlocked() bool {
	var stuck int64
	for waiter, n := range p.waiting {
		if p.pinned+n <= p.holdable {
			return false
		}
		stuck += waiter.bytes
	}
	return stuck == p.pinned
}

// Release returns bytes that were taken.
func (a *Pins) Release(n int64) {
	a.pool.holdMu.Lock()
	defer a.pool.holdMu.Unlock()
	a.release(n)
}

func (a *Pins) release(n int64) {
	p := a.pool
	if n = min(n, a.bytes); n > 0 {
		a.bytes, p.pinned, p.held = a.bytes-n, p.pinned-n, p.held-n
		close(p.unpinned)
		p.unpinned = make(chan struct{})
	}
}

// Close releases everything. An abandoned task can take no more.
func (a *Pins) Close() {
	a.pool.holdMu.Lock()
	defer a.pool.holdMu.Unlock()
	a.release(a.bytes)
	a.closed = true
}

// Loan is for data whose size is known only once it has been read into memory. What cannot be pinned
// meanwhile is lent, from the room of the reserve, to one job at a time.
type Loan struct {
	pins         *Pins
	size, pinned int64
}

// Borrow waits for the job's turn. The loan must be closed.
func (a *Pins) Borrow(ctx context.Context) (*Loan, error) {
	return &Loan{pins: a}, a.pool.lending.Acquire(ctx, 1)
}

// Grow counts n more bytes. Once it reports false they can never fit, so the caller only goes on counting.
func (l *Loan) Grow(n int64) (mayKeep bool, _ error) {
	const step = 32 << 10
	l.size += n
	if more := l.size - l.pinned; more >= step && l.size <= l.pins.pool.holdable {
		isPinned, err := l.pins.Try(more)
		if isPinned {
			l.pinned = l.size
		}
		return true, err
	}
	return l.size <= l.pins.pool.holdable, nil
}

// Settle waits until all of it is pinned.
func (l *Loan) Settle(ctx context.Context, what string) error {
	l.pins.Release(l.pinned) // Nobody waits while holding what another waiter needs.
	return l.pins.Wait(ctx, what, l.size)
}

// Close gives the next job its turn.
func (l *Loan) Close() { l.pins.pool.lending.Release(1) }
