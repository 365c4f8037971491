// Package guard finds out that two goroutines use a thing at once, before the second touches it.
package guard

import "sync/atomic"

// Guard admits one goroutine at a time, and never waits. The zero value is free.
type Guard struct {
	inside uint32
	bias
}

// Enter reports whether the caller may go on. If not, another is inside, and the guard may never admit anyone again.
func (g *Guard) Enter() bool { return g.EnterFrom(0) }

func (g *Guard) lock() bool { return atomic.CompareAndSwapUint32(&g.inside, 0, 1) }
