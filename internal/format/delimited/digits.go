package delimited

import (
	"math"

	"github.com/mr2/mr2/internal/base/memory"
	"github.com/mr2/mr2/internal/format/text"
)

const (
	// maxNumber is the most bytes that readDigits takes of a number, beside its sign. It reads as far before a field's end as numberReach.
	maxNumber   = 15
	numberReach = 16
	noDigits    = math.MinInt64
)

// readDigits reads every width-th field as an integer, if it has so many decimals and up to most digits.
// Any other gets noDigits, as -0 does. So may a field that is near one of those, or near the window's start.
func readDigits(window []byte, fields []span, width int, digits []int64, scale, most int) {
	most = min(most, maxNumber-min(1, scale))
	first := 0
	for ; first < len(digits) && (scale >= most || fields[first*width].end < numberReach); first++ {
		digits[first] = noDigits
	}
	if first == len(digits) {
		return
	}
	first += readDigitsInFours(window, fields[first*width:], width, digits[first:], scale, most)
	if first < len(digits) {
		readDigitsInWords(memory.SpanOf(window), fields[first*width:], width, digits[first:], scale, most)
	}
}

func readDigitsInWords(line memory.Span, fields []span, width int, digits []int64, scale, most int) {
	const word = 8
	point := min(1, scale)
	// These mark the digits before the point, among the last 16.
	highWhole, lowWhole := memory.Masks(2*word - scale)
	for i := range digits {
		f := fields[i*width]
		start, end := int(f.start), int(f.end)
		var negative int
		if line.Byte(start) == '-' {
			negative = 1
		}
		n := end - start - negative - point
		if n <= scale || n > most || scale > 0 && line.Byte(end-scale-1) != '.' {
			digits[i] = noDigits
			continue
		}
		low := line.Word(end-word)&^lowWhole | line.Word(end-word-point)&lowWhole
		v, bad := text.EightDigits(low>>(uint(-8*min(n, word))&63), min(n, word))
		if n > word {
			high := line.Word(end - 2*word)
			high = high&^highWhole | high<<(8*point)&highWhole
			upper, upperBad := text.EightDigits(high>>(uint(-8*n)&63), n-word)
			v, bad = v+upper*1e8, bad|upperBad
		}
		digits[i] = int64(v) ^ -int64(negative) + int64(negative)
		if bad != 0 || v < uint64(negative) {
			digits[i] = noDigits
		}
	}
}
