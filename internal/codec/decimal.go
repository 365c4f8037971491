package codec

import (
	"bytes"
	"math/big"
	"math/bits"
	"strconv"

	"github.com/samber/lo"
	"github.com/shopspring/decimal"

	"github.com/mr2/mr2/internal/base/digits"
	"github.com/mr2/mr2/internal/base/memory"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/scalar"
)

func appendKeyDecimal(dst []byte, d scalar.Decimal) []byte {
	var buffer [scalar.MaxDigits + 1]byte
	if high, low := d.Digits(); high == 0 && d.Scale() >= 0 {
		return appendKeyDigits(dst, int(min(low, 1)), strconv.AppendUint(buffer[:0], low, 10), -d.Scale())
	}
	sign := d.Sign()
	high, low := d.Abs().Digits()
	spelled, _ := scalar.NewDecimal128(high, low, 0).AppendText(buffer[:0]) // Sign has seen that it is not overflowed.
	return appendKeyDigits(dst, sign, spelled, -d.Scale())
}

// putKeyDecimal is appendKeyDecimal for up to 16 digits, inverted by mask. It writes nothing of any other, or of zero.
func putKeyDecimal(out memory.Span, at int, d *scalar.Decimal, mask uint64) (end int) {
	sign, low := d.Digits()
	size := (low ^ uint64(sign)) - uint64(sign)
	if sign != int64(low)>>63 || size-1 >= 1e16-1 || d.Scale() < 0 {
		return at
	}
	first, last := digits.Eight(size/1e8), digits.Eight(size%1e8)
	leading, trailing := bits.TrailingZeros64(first)/8, bits.LeadingZeros64(last)/8
	if first == 0 {
		leading += bits.TrailingZeros64(last) / 8
	} else if last == 0 {
		trailing += bits.LeadingZeros64(first) / 8
	}
	out.PutByte(at, byte(positiveDecimal+sign&(negativeDecimal-positiveDecimal))^byte(mask))
	mask ^= uint64(sign)
	at = putInt(out, at+1, int64(16-leading-d.Scale()), mask)
	if first == 0 {
		out.PutWord(at, (last|digits.Zeros)>>(8*(leading&7))^mask)
	} else {
		out.PutWord(at, (first|digits.Zeros)>>(8*(leading&7))^mask)
		out.PutWord(at+8-leading, (last|digits.Zeros)^mask)
	}
	end = at + 16 - leading - trailing
	out.PutByte(end, stringEnd^byte(mask))
	return end + 1
}

func appendKeyBigDecimal(dst []byte, d decimal.Decimal) []byte {
	if small := schema.Small(d); small.Err() == nil {
		return appendKeyDecimal(dst, small)
	}
	return appendKeyDigits(dst, d.Sign(), d.Abs().Coefficient().Append(nil, 10), int(d.Exponent()))
}

func appendKeyDigits(dst []byte, sign int, spelled []byte, exponent int) []byte {
	if sign == 0 {
		return append(dst, zeroDecimal)
	}
	start := len(dst)
	dst = appendInt(append(dst, positiveDecimal), int64(len(spelled)+exponent))
	for spelled[len(spelled)-1] == '0' {
		spelled = spelled[:len(spelled)-1]
	}
	dst = append(append(dst, spelled...), stringEnd)
	if sign < 0 {
		dst[start] = negativeDecimal
		invert(dst[start+1:])
	}
	return dst
}

func skipKeyDecimal(src []byte, mask byte) int {
	switch src[0] ^ mask {
	case zeroDecimal:
		return 1
	case negativeDecimal:
		mask = ^mask
	}
	n := 1 + skipInt(src[1])
	return n + bytes.IndexByte(src[n:], stringEnd^mask) + 1
}

// readKeyDigits returns a decimal as text such as -15e-1, in the arena's scratch space, and its encoded length.
func readKeyDigits(src []byte, arena *schema.Arena) (string, int) {
	size := skipKeyDecimal(src, 0)
	if src[0] == zeroDecimal {
		return "0", size
	}
	body, sign := append(arena.Scratch[:0], src[1:size]...), byte('+')
	if src[0] == negativeDecimal {
		invert(body)
		sign = '-'
	}
	point, n := readInt(body)
	body[n-1], body[len(body)-1] = sign, 'e'
	arena.Scratch = strconv.AppendInt(body, point-int64(len(body)-1-n), 10)
	return schema.View(arena.Scratch[n-1:]), size
}

func readKeyDecimal(src []byte, arena *schema.Arena) (scalar.Decimal, int) {
	const wordDigits = 18
	if src[0] == positiveDecimal {
		point, start := readInt(src[1:])
		spelled := src[1+start:]
		spelled = spelled[:bytes.IndexByte(spelled, stringEnd)]
		if width := max(int(point), len(spelled)); width <= wordDigits && width-int(point) <= scalar.MaxDigits {
			var n int64
			for i := range width {
				n = 10*n + int64(lo.NthOr(spelled, i, '0')-'0')
			}
			return scalar.NewDecimal(n, width-int(point)), 2 + start + len(spelled)
		}
	}
	text, n := readKeyDigits(src, arena)
	return scalar.MustParseDecimal(text), n
}

func readKeyBigDecimal(src []byte, arena *schema.Arena) (decimal.Decimal, int) {
	text, n := readKeyDigits(src, arena)
	return decimal.RequireFromString(text), n
}

// A decimal value is its scale plus one, with wideDecimal if its digits need two integers.
const wideDecimal = 0x80

func appendDecimal(dst []byte, d scalar.Decimal) []byte {
	high, low := d.Digits()
	if err := d.Err(); err != nil {
		panic(err)
	} else if high == int64(low)>>63 {
		return appendInt(append(dst, byte(d.Scale()+1)), int64(low))
	}
	return appendInt(appendInt(append(dst, byte(d.Scale()+1)|wideDecimal), int64(low)), high)
}

func readDecimal(src []byte, d *scalar.Decimal) []byte {
	low, n := readInt(src[1:])
	if src[0] < wideDecimal {
		*d = scalar.NewDecimal(low, int(src[0])-1)
		return src[1+n:]
	}
	high, m := readInt(src[1+n:])
	*d = scalar.NewDecimal128(high, uint64(low), int(src[0]-wideDecimal)-1)
	return src[1+n+m:]
}

func appendBigDecimal(dst []byte, d decimal.Decimal) []byte {
	dst = appendInt(dst, int64(d.Exponent()))
	if d.NumDigits() <= 18 {
		return appendInt(dst, d.CoefficientInt64())
	}
	magnitude := d.Coefficient().Bytes()
	return append(appendLength(appendInt(append(dst, nullTag), int64(d.Sign())), len(magnitude)), magnitude...)
}

func readBigDecimal(src []byte, d *decimal.Decimal) []byte {
	exponent, n := readInt(src)
	if src = src[n:]; src[0] != nullTag {
		coefficient, n := readInt(src)
		*d = decimal.New(coefficient, int32(exponent))
		return src[n:]
	}
	sign, n := readInt(src[1:])
	n, src = readLength(src[1+n:])
	coefficient := new(big.Int).SetBytes(src[:n])
	*d = decimal.NewFromBigInt(coefficient.Mul(coefficient, big.NewInt(sign)), int32(exponent))
	return src[n:]
}
