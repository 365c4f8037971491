//go:build unix

package memory_test

import (
	"math/bits"
	"os"
	"testing"

	"github.com/samber/lo"
	"golang.org/x/sys/unix"

	"github.com/mr2/mr2/internal/base/memory"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestNothingIsReadPastAString(t *testing.T) {
	page := os.Getpagesize()
	region := lo.Must(memory.Map(2*page, false))
	defer memory.Unmap(region)
	OK(t, unix.Mprotect(region[page:], unix.PROT_NONE))
	region[page-1] = 1
	for n := 1; n <= 16; n++ {
		first, second := memory.SpanOf(region[page-n:]).Words(n)
		Equal(t, bits.OnesCount64(first)+bits.OnesCount64(second), 1)
	}
	for n := 1; n <= memory.MaxShort; n++ {
		last, inner := memory.SpanOf(region[page-n:]), memory.SpanOf(region[:n:page])
		region[n-1], region[n] = 1, 0xFF
		Equal(t, []any{last.CanReadOn(n), inner.CanReadOn(n), last.Short(n)}, []any{false, true, inner.Short(n)})
		region[n-1] = 0
	}
}
