//go:build !race

package guard

import (
	"runtime"
	"sync/atomic"
)

// bias spares the first goroutine that enters a locked instruction, which costs a tenth of a word count.
//
// The owner sets inside with a plain store, and then checks that it is still the owner. That check may overtake
// the store, so a second goroutine pays for both: it revokes the bias and then stops the world, once. After that,
// either it sees the owner's store or the owner sees the revocation. From then on all take the lock.
type bias struct {
	// owner is a goroutine, or one of these states.
	owner uintptr
	// frame is what the owner last gave EnterFrom.
	frame uintptr
}

const (
	unowned = iota
	revoking
	revoked
)

// goroutine returns a number that no other running goroutine has.
func goroutine() uintptr

// Reenter admits the owner without a call, by a frame that it has entered from last. If it reports false, EnterFrom must follow.
// Another goroutine gets that frame only after the owner's stack has moved or ended, and only until the owner enters again.
// It is generic because only such a function is inlined into one that is compiled in the user's package.
func Reenter[_ any](g *Guard, frame uintptr) bool {
	if g.frame != frame || g.inside != 0 || atomic.LoadUintptr(&g.owner) <= revoked {
		return false
	}
	g.inside = 1
	return atomic.LoadUintptr(&g.owner) > revoked
}

// EnterFrom is Enter for a caller that has a memory.Frame.
func (g *Guard) EnterFrom(frame uintptr) bool {
	caller := goroutine()
	if atomic.LoadUintptr(&g.owner) != caller || g.inside != 0 {
		return g.enterSlowly(caller)
	}
	g.inside, g.frame = 1, frame
	return atomic.LoadUintptr(&g.owner) == caller
}

// IsCallersAlone reports whether the caller has entered before, and no other goroutine has.
func (g *Guard) IsCallersAlone() bool { return atomic.LoadUintptr(&g.owner) == goroutine() }

func (g *Guard) enterSlowly(caller uintptr) bool {
	if atomic.LoadUintptr(&g.owner) != revoked && !atomic.CompareAndSwapUintptr(&g.owner, unowned, caller) {
		atomic.StoreUintptr(&g.owner, revoking)
		runtime.ReadMemStats(new(runtime.MemStats)) // It is the cheapest call that stops the world.
		atomic.StoreUintptr(&g.owner, revoked)
	}
	return g.lock()
}

// Leave follows an Enter that reported true. On this processor no store overtakes an earlier access.
func (g *Guard) Leave() { g.inside = 0 }
