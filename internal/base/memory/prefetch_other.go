//go:build !amd64 && !arm64

package memory

// Prefetch does nothing on this architecture.
func Prefetch(Span, *uint32, int, int, int) {}
