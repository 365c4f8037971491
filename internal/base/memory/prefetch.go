//go:build amd64 || arm64

package memory

// Prefetch starts loading, for each of n offsets that lie stride bytes apart, the
// cache lines of base at that offset and reach bytes later, and on amd64 those between. They need not be valid.
//
//go:noescape
func Prefetch(base Span, offsets *uint32, stride, n, reach int)
