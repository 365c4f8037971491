// Package digits spells numbers a word at a time.
package digits

import (
	"math/bits"

	"github.com/mr2/mr2/internal/base/memory"
)

// Zeros turns a word of digits into text.
const Zeros = 0x3030303030303030

// Eight returns the eight digits of v, one in each byte and the first lowest.
func Eight(v uint64) uint64 {
	high := v * 109951163 >> 40 // v / 10,000
	v = high | (v-high*10000)<<32
	high = v * 10486 >> 20 & 0x0000007F0000007F
	v = high | (v-high*100)<<16
	high = v * 103 >> 10 & 0x000F000F000F000F
	return high | (v-high*10)<<8
}

// Put writes those as text, without leading zeros, and returns its end. It may touch eight bytes.
func Put(out memory.Span, at int, eight uint64) int {
	zeros := uint(bits.TrailingZeros64(eight|1<<56)) & 56
	out.PutWord(at, (eight|Zeros)>>zeros)
	return at + 8 - int(zeros/8)
}
