package memory_test

import (
	"encoding/binary"
	"math/bits"
	"testing"

	"github.com/mr2/mr2/internal/base/memory"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestWordsStartWithAStringsOwnBytes(t *testing.T) {
	const text = "0123456789abcdefXXXXXXXX"
	for n := range 17 {
		first, second := memory.SpanOfText(text).Words(n)
		got := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, first), second)
		Equal(t, string(got[:n]), text[:n])
	}
}

func TestMasksCoverTheFirstBytes(t *testing.T) {
	for n := range 17 {
		first, second := memory.Masks(n)
		Equal(t, []int{bits.TrailingZeros64(^first), bits.OnesCount64(second)}, []int{8 * min(n, 8), 8 * max(0, n-8)})
	}
}
