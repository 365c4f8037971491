//go:build unix

package memory_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/memory"
)

func TestARegionThatShrinksKeepsOnlyItsOwnPages(t *testing.T) {
	page := os.Getpagesize()
	region := lo.Must(memory.Map(5*page+7, false))
	copy(region, bytes.Repeat([]byte{1}, len(region)))
	region = lo.Must(memory.Resize(region, page+1))
	defer memory.Unmap(region)
	whole := lo.Must(memory.Resize(region, cap(region)))
	if kept := bytes.Count(whole, []byte{1}); len(region) != page+1 || len(whole) != 5*page+7 || kept != 2*page {
		t.Errorf("it shrank to %d bytes, grew to %d, and kept %d", len(region), len(whole), kept)
	}
}
