package shuffle

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestARoundGivesNoPartitionTwoKeys(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := newDealer(rapid.IntRange(1, 1000).Draw(t, "partitions"))
		first, has := rapid.Int64().Draw(t, "key")&^d.place, make([]bool, d.partitions)
		for i := range d.place + 1 {
			partition := d.partitionOf(first + i)
			if has[partition] {
				t.Fatalf("partition %d has two keys of the round of %d", partition, first)
			}
			has[partition] = true
		}
	})
}

func TestKeysAtAnyDistanceAreDealtEvenly(t *testing.T) {
	const each = 500
	for _, partitions := range []int{16, 209, 256} {
		for _, step := range []int64{1, -1, 10, 209, 256, 1000, 1 << 22, 1 << 32, 86_400_000} {
			d, counts := newDealer(partitions), make([]int, partitions)
			for i := range int64(each * partitions) {
				counts[d.partitionOf(i*step)]++
			}
			if most := slices.Max(counts); most > each*5/4 {
				t.Errorf("of %d partitions one has %d keys that are %d apart", partitions, most, step)
			}
		}
	}
}
