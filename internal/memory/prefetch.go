//go:build amd64 || arm64

package memory

// Prefetch starts loading the cache lines of *first and of the byte at distance
// from it, and does not wait for them. The second address need not be valid.
//
//go:noescape
func Prefetch(first *byte, distance int)
