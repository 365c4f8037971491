package shuffle

import (
	"bytes"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/mr2/mr2/internal/base/memory"
)

func TestScatteringKeepsEachPartitionsRecordsInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var stored []byte
		var partitions []uint32
		var byPartition [3][]byte
		for i := range rapid.IntRange(0, 30).Draw(t, "records") {
			sizes := rapid.OneOf(rapid.IntRange(0, 70), rapid.IntRange(250, 260))
			r := Record{bytes.Repeat([]byte{byte(i)}, sizes.Draw(t, "key")), bytes.Repeat([]byte{^byte(i)}, sizes.Draw(t, "value"))}
			partition := rapid.Uint32Range(0, 2).Draw(t, "partition")
			stored, byPartition[partition] = AppendStored(stored, r), AppendStored(byPartition[partition], r)
			partitions = slices.Insert(partitions, 0, partition)
		}
		want := append(slices.Concat(byPartition[:]...), make([]byte, slack)...)
		for _, scatter := range []func(from, to memory.Span, partitions []uint32, next []int64){scatter, scatterInWords} {
			got, next := make([]byte, len(want)), []int64{0, int64(len(byPartition[0])), int64(len(stored) - len(byPartition[2]))}
			scatter(memory.SpanOf(slices.Grow(stored, slack)), memory.SpanOf(got), partitions, next)
			if !bytes.Equal(got, want) || next[2] != int64(len(stored)) {
				t.Fatalf("got %v, which ends at %d, not %v", got, next[2], want)
			}
		}
	})
}
