//go:build !unix

package pool

import "math"

func openFileLimit() int { return math.MaxInt32 }
