//go:build amd64 || arm64

package memory

// Prefetch starts loading, for each of n offsets that lie stride bytes apart, the
// cache lines of base at that offset and reach bytes later. Those need not be valid.
//
//go:noescape
func Prefetch(base Span, offsets *uint32, stride, n, reach int)
