//go:build !amd64 || race

package guard

import "sync/atomic"

type bias struct{}

// Reenter admits nobody here, and leaves that to EnterFrom.
func Reenter[_ any](*Guard, uintptr) bool { return false }

// EnterFrom is Enter for a caller that has a memory.Frame.
func (g *Guard) EnterFrom(uintptr) bool { return g.lock() }

// IsCallersAlone reports false, since goroutines cannot be told apart here.
func (*Guard) IsCallersAlone() bool { return false }

// Leave follows an Enter that reported true.
func (g *Guard) Leave() { atomic.StoreUint32(&g.inside, 0) }
