package scalar

import (
	"math/bits"
)

// uint128 is the magnitude of a decimal's digits.
type uint128 struct{ high, low uint64 }

// wordDigits is the largest power of ten in 64 bits.
const wordDigits = 19

var powersOfTen = [wordDigits + 1]uint64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19,
}

func tenTo(n int) uint64 { return powersOfTen[n] }

// fits reports whether m has at most MaxDigits.
func (m uint128) fits() bool {
	const limit = 100_000_000_000_000_000_000_000_000_000_000_000_000
	return m.high < limit>>64 || m.high == limit>>64 && m.low < limit&(1<<64-1)
}

func (m uint128) plus(n uint64) uint128 {
	low, carry := bits.Add64(m.low, n, 0)
	return uint128{m.high + carry, low}
}

// times reports whether the product fits.
func (m uint128) times(n uint128) (uint128, bool) {
	if n.high != 0 {
		m, n = n, m
	}
	high, low := bits.Mul64(m.low, n.low)
	lost, middle := bits.Mul64(m.high, n.low)
	high, carry := bits.Add64(high, middle, 0)
	return uint128{high, low}, n.high|lost|carry == 0 && uint128{high, low}.fits()
}

// shifted appends zeros, and reports whether the result fits.
func (m uint128) shifted(zeros int) (_ uint128, ok bool) {
	for ok = true; zeros > 0 && ok; zeros -= wordDigits {
		m, ok = m.times(uint128{0, tenTo(min(zeros, wordDigits))})
	}
	return m, ok
}

func (m uint128) over(divisor uint64) (quotient uint128, rest uint64) {
	quotient.high = m.high / divisor
	quotient.low, rest = bits.Div64(m.high%divisor, m.low, divisor)
	return quotient, rest
}

// rounded divides, with halves going up.
func (m uint128) rounded(divisor uint64) uint128 {
	quotient, rest := m.over(divisor)
	if rest >= divisor-rest {
		return quotient.plus(1)
	}
	return quotient
}
