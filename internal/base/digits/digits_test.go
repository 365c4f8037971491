package digits_test

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/mr2/mr2/internal/base/digits"
	"github.com/mr2/mr2/internal/base/memory"
)

func TestNumbersAreSpelledAsStrconvDoes(t *testing.T) {
	random, text := rand.New(rand.NewPCG(1, 1)), make([]byte, 8)
	for range 100_000 {
		v := random.Uint64N(1e8) >> random.IntN(28)
		if got := text[:digits.Put(memory.SpanOf(text), 0, digits.Eight(v))]; string(got) != strconv.FormatUint(v, 10) {
			t.Fatalf("%d is spelled %q", v, got)
		}
	}
}
