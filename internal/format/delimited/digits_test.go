package delimited

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/samber/lo"
	"pgregory.net/rapid"

	"github.com/mr2/mr2/internal/base/memory"
)

// digitsOf is what readDigits makes of a field that stands alone.
func digitsOf(field string, scale, most int) int64 {
	form := regexp.MustCompile(lo.Ternary(scale == 0, `^-?[0-9]+$`, fmt.Sprintf(`^-?[0-9]+\.[0-9]{%d}$`, scale)))
	digits := strings.Replace(field, ".", "", 1)
	n, _ := strconv.ParseInt(digits, 10, 64)
	if !form.MatchString(field) || len(strings.TrimPrefix(digits, "-")) > most || n == 0 && field[0] == '-' {
		return noDigits
	}
	return n
}

func TestVectorsAndWordsReadTheDigitsThatStrconvDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		scale := rapid.IntRange(0, maxNumber-2).Draw(t, "scale")
		most := rapid.IntRange(scale+1, maxNumber-min(1, scale)).Draw(t, "most")
		fraction := lo.Ternary(scale == 0, "", fmt.Sprintf(`\.[0-9]{%d}`, scale))
		good := rapid.StringMatching(fmt.Sprintf(`-?[0-9]{1,%d}%s`, most-scale, fraction))
		odd := rapid.OneOf(rapid.StringMatching(`-?[0-9]{0,18}`+fraction), rapid.StringMatching(`[-+.0-9:/]{0,18}`),
			rapid.StringMatching(`-0`+strings.ReplaceAll(fraction, "[0-9]", "0")), rapid.StringMatching(`[0-9]{250,270}`))
		texts := rapid.SliceOfN(rapid.OneOf(good, good, good, odd), 4, 4).Draw(t, "fields")

		window, fields := []byte(strings.Repeat("-1.", numberReach)), []span{}
		for _, text := range texts {
			fields = append(fields, span{uint16(len(window)), uint16(len(window) + len(text))}, span{})
			window = append(append(window, text...), ',')
		}
		want := lo.Map(texts, func(text string, _ int) int64 { return digitsOf(text, scale, most) })
		got := make([]int64, len(texts))
		readDigitsInWords(memory.SpanOf(window), fields, 2, got, scale, most)
		if fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("words give %v, want %v", got, want)
		}
		if lo.Contains(want, noDigits) {
			want = []int64{noDigits, noDigits, noDigits, noDigits}
		}
		if readDigitsInFours(window, fields, 2, got, scale, most) > 0 && fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("vectors give %v, want %v", got, want)
		}
	})
}
