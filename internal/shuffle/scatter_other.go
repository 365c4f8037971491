//go:build !amd64

package shuffle

import "github.com/mr2/mr2/internal/base/memory"

const hasVectors = false

func scatterInVectors(_, _ memory.Span, _ []uint32, _ []int64) {}
