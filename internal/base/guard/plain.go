//go:build !amd64 || race

package guard

import "sync/atomic"

type bias struct{}

// Enter reports whether the caller may go on. If not, another is inside, and the guard may never admit anyone again.
func (g *Guard) Enter() bool { return g.lock() }

// Leave follows an Enter that reported true.
func (g *Guard) Leave() { atomic.StoreUint32(&g.inside, 0) }
