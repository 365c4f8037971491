package text

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/memory"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/scalar"
)

// Quick stores the usual spelling of a value, and reports false for any other, which is Parse's to judge.
type Quick func(text []byte, r schema.Ref) bool

// Quick returns nil if a type has no usual spelling in this style.
func (s *Style) Quick(t *schema.Type, arena *schema.Arena) Quick {
	if t.Kind == schema.Nullable {
		inner := s.Quick(t.Elem, arena)
		if inner == nil {
			return nil
		}
		return func(text []byte, r schema.Ref) bool { return len(text) > 0 && inner(text, t.NewInner(r, arena)) }
	}
	switch {
	case t.Layout != "":
	case t.Logical == schema.Date && t.Kind == schema.Int && s.TimeLayout == "":
		return func(text []byte, r schema.Ref) (ok bool) {
			*schema.At[scalar.Date](r), ok = quickDate(text)
			return ok && len(text) == dateSize
		}
	case t.Kind == schema.Time && s.TimeLayout == "":
		return func(text []byte, r schema.Ref) bool {
			return (t.Logical == schema.Plain || t.Logical == schema.Date && len(text) == dateSize) && s.quickTime(text, r.Time())
		}
	case t.IsNumber() && t.Logical == schema.Plain && s.NumberLayout == "":
		return quickNumber(t)
	}
	return nil
}

func quickNumber(t *schema.Type) Quick {
	switch {
	case t.Kind == schema.Int || t.Kind == schema.Uint:
		return func(text []byte, r schema.Ref) bool {
			digits, scale := quickDigits(text)
			if t.Kind == schema.Uint {
				return scale == 0 && text[0] != '-' && t.SetUint(r, uint64(digits))
			}
			return scale == 0 && t.SetInt(r, digits) && FitsBits(digits, t)
		}
	case t.Kind == schema.Float && t.Size == 8 && t.Bits == 0:
		return func(text []byte, r schema.Ref) bool {
			digits, scale := quickDigits(text)
			if scale < 0 || uint64(digits+1<<53) >= 1<<54 || digits == 0 && text[0] == '-' {
				return false
			}
			*schema.At[float64](r) = float64(digits) / float64(powersOfTen[scale]) // Both are exact, so it is rounded once.
			return true
		}
	case t.Kind == schema.Float:
		return nil
	}
	return func(text []byte, r schema.Ref) bool {
		digits, scale := quickDigits(text)
		if t.Kind == schema.Decimal && scale >= 0 && (t.Precision == 0 || scale == t.Scale && len(text) <= t.Precision) {
			*r.Decimal() = scalar.NewDecimal(digits, scale)
			return true
		}
		return scale >= 0 && StoreDecimal(scalar.NewDecimal(digits, scale), t, r)
	}
}

const lowBits = 0x0101010101010101

// EightDigits reads the first n bytes of word, 1 to 8, as a number. bad is 0 if they are digits.
func EightDigits(word uint64, n int) (v, bad uint64) {
	digits := (word ^ '0'*lowBits) << (uint(-8*n) & 63)
	v = (digits * (10<<8 + 1) >> 8) & 0x00FF00FF00FF00FF
	v = (v * (100<<16 + 1) >> 16) & 0x0000FFFF0000FFFF
	return v * (10000<<32 + 1) >> 32, (digits | (digits + (0x80-10)*lowBits)) & (0x80 * lowBits)
}

// ShortDigits reads the first n bytes of word, 1 to 8, as a number with a sign and a point, if it has
// them. It has no branch on either, nor on n. The scale is negative if they are no number.
func ShortDigits(word uint64, n int) (digits int64, scale int) {
	negative := (uint64(byte(word)^'-') - 1) >> 63
	word, n = word>>(8*negative), n-int(negative)
	points := word ^ '.'*lowBits
	point := min(n, bits.TrailingZeros64((points-lowBits)&^points&(0x80*lowBits))>>3)
	hasPoint := int(uint(point-n) >> (bits.UintSize - 1))
	whole, _ := memory.Masks(point)
	v, bad := EightDigits(word&whole|word>>8&^whole, n-hasPoint)
	if bad != 0 || point == 0 || point == n-1 {
		return 0, -1
	}
	return int64(v^-negative) + int64(negative), n - point - hasPoint
}

// quickDigits reads up to 18 digits, with a sign and a point if it has them. The scale is negative for anything else.
func quickDigits(text []byte) (digits int64, scale int) {
	if uint(len(text)-1) < 8 && cap(text) >= 8 {
		return ShortDigits(binary.LittleEndian.Uint64(text[:8]), len(text))
	}
	unsigned, negative := bytes.CutPrefix(text, []byte("-"))
	if len(unsigned) == 0 || len(unsigned) >= len(powersOfTen) {
		return 0, -1
	}
	for i, c := range unsigned {
		if c-'0' <= 9 {
			digits = 10*digits + int64(c-'0')
		} else if c != '.' || scale > 0 || i == 0 || i == len(unsigned)-1 {
			return 0, -1
		} else {
			scale = len(unsigned) - 1 - i
		}
	}
	if negative {
		return -digits, scale
	}
	return digits, scale
}

const dateSize = len(time.DateOnly)

// quickDate reads the date that text starts with.
func quickDate(text []byte) (scalar.Date, bool) {
	if len(text) < dateSize || text[4] != '-' || text[7] != '-' {
		return 0, false
	}
	v, bad := EightDigits(uint64(binary.LittleEndian.Uint32(text))|uint64(binary.LittleEndian.Uint16(text[5:]))<<32|uint64(
		binary.LittleEndian.Uint16(text[8:]))<<48, 8)
	year, month, day := uint32(v)/10000, uint32(v)/100%100, uint32(v)%100
	const lengths = "\x1f\x1c\x1f\x1e\x1f\x1e\x1f\x1f\x1e\x1f\x1e\x1f" // February 29 is left to Parse.
	if bad != 0 || year == 0 || month-1 >= 12 || day-1 >= uint32(lengths[month-1]) {
		return 0, false
	}
	// In years that start in March, a leap day comes last.
	fromMarch := (month + 9) % 12
	year -= fromMarch / 10
	const epoch = 719468
	return scalar.Date(365*year+year/4-year/100+year/400+(153*fromMarch+2)/5+day-1) - epoch, true
}

// cutOffset takes the likes of +01 and -05:30 off a time of day.
func cutOffset(clock []byte) (rest []byte, seconds int, found bool) {
	for _, size := range [...]int{len("+01"), len("+01:00")} {
		if at := len(clock) - size; at >= len("T00:00:00") && (clock[at] == '+' || clock[at] == '-') {
			digits := [...]byte{clock[at+1] - '0', clock[at+2] - '0', 0, 0}
			if size > 3 {
				digits[2], digits[3] = clock[at+4]-'0', clock[at+5]-'0'
			}
			hours, minutes := 10*int(digits[0])+int(digits[1]), 10*int(digits[2])+int(digits[3])
			if max(digits[0], digits[1], digits[2], digits[3]) > 9 || hours > 23 || minutes > 59 || size > 3 && clock[at+3] != ':' ||
				size == 3 && clock[0] != ' ' {
				break
			}
			return clock[:at], (60*hours + minutes) * 60 * lo.Ternary(clock[at] == '-', -1, 1), true
		}
	}
	return clock, 0, false
}

// quickTime reads ISO 8601 that ends in Z, in an offset or with no zone.
func (s *Style) quickTime(text []byte, t *time.Time) bool {
	date, ok := quickDate(text)
	if !ok {
		return false
	} else if len(text) == dateSize {
		*t = s.InZone(date.Time())
		return true
	}
	rest, zoned := bytes.CutSuffix(text[dateSize:], []byte("Z"))
	offset, hasOffset := 0, false
	if !zoned && s.Zone == nil { // With a zone, Parse gives the time that one where the offsets agree.
		rest, offset, hasOffset = cutOffset(rest)
	}
	if len(rest) < 9 || rest[0] != 'T' && rest[0] != ' ' || rest[3] != ':' || rest[6] != ':' {
		return false
	}
	word := binary.LittleEndian.Uint64(rest[1:])
	v, bad := EightDigits(word&0xFFFF|word>>8&0xFFFF0000|word>>16&0xFFFF00000000, 6)
	hour, minute, second, nanos := int64(v/10000), int64(v/100%100), int64(v%100), int64(0)
	if rest = rest[9:]; len(rest) > 0 {
		ok = rest[0] == '.' && len(rest) > 1 && len(rest) <= 10
		for i := 1; i < len(rest) && ok; i++ {
			nanos, ok = nanos+int64(rest[i]-'0')*powersOfTen[9-i], rest[i]-'0' <= 9
		}
	}
	if !ok || bad != 0 || hour > 23 || minute > 59 || second > 59 {
		return false
	}
	*t = time.Unix(((int64(date)*24+hour)*60+minute)*60+second-int64(offset), nanos).UTC()
	if offset != 0 {
		*t = t.In(time.FixedZone("", offset))
	} else if !zoned && !hasOffset {
		*t = s.InZone(*t)
	}
	return true
}
