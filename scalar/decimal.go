package scalar

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"math/big"
	"math/bits"
	"strconv"
)

// MaxDigits is the most digits of a [Decimal], and the most after its point.
const MaxDigits = 38

// ErrOverflow is the error of a [Decimal] that would need more than [MaxDigits].
var ErrOverflow = errors.New("scalar: a decimal overflowed 38 digits")

// Decimal is an exact number of up to 38 digits. The zero value is 0. It keeps its scale, the
// number of digits after the point, so compare with [Decimal.Cmp]: 1.5 and 1.50 differ under ==.
//
// Only Round and Div round. A result that does not fit is overflowed, and so is all that is
// computed from it, so a chain of arithmetic needs one check of [Decimal.Err], at its end. Inside a
// job it needs none: an overflowed decimal fails the job when it is shuffled, written or compared.
type Decimal struct {
	// The digits, in two's complement.
	low  uint64
	high int64
	// scale is negative after an overflow.
	scale int8
}

func overflowed() Decimal { return Decimal{scale: -1} }

// NewDecimal returns digits / 10^scale, so NewDecimal(1999, 2) is 19.99. The scale is 0 to 38.
func NewDecimal(digits int64, scale int) Decimal {
	if uint(scale) > MaxDigits {
		return overflowed()
	}
	return Decimal{uint64(digits), digits >> 63, int8(scale)}
}

// NewDecimal128 is [NewDecimal] for digits of 128 bits in two's complement, as Arrow and Parquet hold them.
func NewDecimal128(high int64, low uint64, scale int) Decimal {
	if d := (Decimal{low, high, int8(scale)}); uint(scale) <= MaxDigits && d.magnitude().fits() {
		return d
	}
	return overflowed()
}

// Digits returns the number without its point, as [NewDecimal128] takes it.
func (d Decimal) Digits() (high int64, low uint64) { return d.high, d.low }

// Scale returns the number of digits after the point.
func (d Decimal) Scale() int { return int(d.scale) }

// Err returns [ErrOverflow] if d is overflowed.
func (d Decimal) Err() error {
	if d.scale < 0 {
		return ErrOverflow
	}
	return nil
}

func (d Decimal) magnitude() uint128 {
	if d.high < 0 {
		d = d.Neg()
	}
	return uint128{uint64(d.high), d.low}
}

func signed(m uint128, negative bool, scale int) Decimal {
	d := Decimal{m.low, int64(m.high), int8(scale)}
	if negative {
		return d.Neg()
	}
	return d
}

// Neg returns -d.
func (d Decimal) Neg() Decimal {
	low, borrow := bits.Sub64(0, d.low, 0)
	return Decimal{low, -d.high - int64(borrow), d.scale}
}

// Abs returns d without its sign.
func (d Decimal) Abs() Decimal { return signed(d.magnitude(), false, d.Scale()) }

// Add returns d + e, at the larger of their scales.
func (d Decimal) Add(e Decimal) Decimal {
	low, carry := bits.Add64(d.low, e.low, 0)
	high := d.high + e.high + int64(carry)
	if d.scale == e.scale && uint64(high+1<<62) < 1<<63 { // That is under 10^38, and no sum wraps so far.
		return Decimal{low, high, d.scale}
	}
	return d.addUnlike(e)
}

func (d Decimal) addUnlike(e Decimal) Decimal {
	if min(d.scale, e.scale) < 0 {
		return overflowed()
	} else if d == (Decimal{}) { // Every sum starts so.
		return e
	}
	scale := max(d.Scale(), e.Scale())
	if d.scale != e.scale {
		if a, b := d.Round(scale), e.Round(scale); a.scale == b.scale {
			return a.Add(b)
		}
	}
	return fromBig(new(big.Int).Add(d.bigAt(scale), e.bigAt(scale)), scale)
}

// Sub returns d - e, at the larger of their scales.
func (d Decimal) Sub(e Decimal) Decimal { return d.Add(e.Neg()) }

// Mul returns d × e, at the sum of their scales. Like Add, it drops zeros from the end only to make the result fit.
func (d Decimal) Mul(e Decimal) Decimal {
	if min(d.scale, e.scale) < 0 {
		return overflowed()
	}
	scale := d.Scale() + e.Scale()
	if d.high|e.high == 0 && (d.low|e.low)>>63 == 0 && scale <= MaxDigits { // The product is under 2^126, which is under 10^38.
		high, low := bits.Mul64(d.low, e.low)
		return Decimal{low, int64(high), int8(scale)}
	}
	if product, ok := d.magnitude().times(e.magnitude()); ok && scale <= MaxDigits {
		return signed(product, d.high^e.high < 0, scale)
	}
	return fromBig(new(big.Int).Mul(d.bigAt(d.Scale()), e.bigAt(e.Scale())), scale)
}

// Div returns d / e at a scale of 0 to 38, with halves rounded away from zero. It panics if e is 0.
func (d Decimal) Div(e Decimal, scale int) Decimal {
	if min(d.scale, e.scale) < 0 || uint(scale) > MaxDigits {
		return overflowed()
	} else if e.Sign() == 0 {
		panic("scalar: division by zero")
	}
	shift := scale + e.Scale() - d.Scale()
	dividend, fits := d.magnitude().shifted(max(0, shift))
	if divisor, ok := e.magnitude().shifted(max(0, -shift)); fits && ok && divisor.high == 0 {
		return signed(dividend.rounded(divisor.low), d.high^e.high < 0, scale)
	}
	a, b := d.Abs().bigAt(d.Scale()+max(0, shift)), e.Abs().bigAt(e.Scale()+max(0, -shift))
	a.Add(a.Lsh(a, 1), b).Quo(a, b.Lsh(b, 1))
	if d.high^e.high < 0 {
		a.Neg(a)
	}
	return fromBig(a, scale).Round(scale)
}

// Round returns d at a scale of 0 to 38: with more zeros, or with halves rounded away from zero.
func (d Decimal) Round(scale int) Decimal {
	if d.scale < 0 || uint(scale) > MaxDigits {
		return overflowed()
	}
	m, drop := d.magnitude(), d.Scale()-scale
	if drop > 0 {
		for ; drop > wordDigits; drop -= wordDigits {
			m, _ = m.over(tenTo(wordDigits))
		}
		return signed(m.rounded(tenTo(drop)), d.high < 0, scale)
	} else if m, ok := m.shifted(-drop); ok {
		return signed(m, d.high < 0, scale)
	}
	return overflowed()
}

// Sign returns -1, 0 or 1. It panics with [ErrOverflow] if d is overflowed.
func (d Decimal) Sign() int { return d.Cmp(Decimal{scale: max(0, d.scale)}) }

// Cmp returns -1, 0 or 1 as d is less than, equal to or greater than e. It panics with [ErrOverflow] if either is overflowed.
func (d Decimal) Cmp(e Decimal) int {
	switch {
	case min(d.scale, e.scale) < 0:
		panic(ErrOverflow)
	case d.scale > e.scale:
		return -e.Cmp(d)
	case d.scale < e.scale:
		sign := int(d.high>>63) | 1
		if d = d.Round(e.Scale()); d.scale < 0 { // It is further from zero than e can be.
			return sign
		}
	}
	if d.high != e.high {
		return cmp.Compare(d.high, e.high)
	}
	return cmp.Compare(d.low, e.low)
}

// Equal reports whether d and e are the same number, at any scales. An overflowed one equals none.
func (d Decimal) Equal(e Decimal) bool { return min(d.scale, e.scale) >= 0 && d.Cmp(e) == 0 }

// Float64 returns the nearest float, or NaN if d is overflowed.
func (d Decimal) Float64() float64 {
	if d.scale < 0 {
		return math.NaN()
	} else if m := d.magnitude(); m.high == 0 && m.low < 1<<53 && d.scale <= wordDigits { // Both are exact as floats.
		return float64(int64(d.low)) / float64(tenTo(d.Scale()))
	}
	nearest, _ := strconv.ParseFloat(d.String(), 64) // It is a number, and in range.
	return nearest
}

// bigAt returns the digits at a scale that is no smaller than d's.
func (d Decimal) bigAt(scale int) *big.Int {
	digits := big.NewInt(d.high)
	digits.Add(digits.Lsh(digits, 64), new(big.Int).SetUint64(d.low))
	return digits.Mul(digits, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale-d.Scale())), nil))
}

// fromBig drops as many zeros from the end as it takes to fit.
func fromBig(digits *big.Int, scale int) Decimal {
	for rest := new(big.Int); scale >= 0 && rest.Sign() == 0; scale-- {
		if digits.BitLen() < 128 && scale <= MaxDigits {
			bytes := digits.FillBytes(make([]byte, 16))
			if m := (uint128{binary.BigEndian.Uint64(bytes), binary.BigEndian.Uint64(bytes[8:])}); m.fits() {
				return signed(m, digits.Sign() < 0, scale)
			}
		}
		digits.QuoRem(digits, big.NewInt(10), rest)
	}
	return overflowed()
}
