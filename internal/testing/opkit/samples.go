package opkit

import (
	"cmp"
	"encoding/json"
	"iter"
	"slices"
	"strings"

	"github.com/samber/lo"
	"pgregory.net/rapid"

	"github.com/mr2/mr2/internal/runtime/runmode"
	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
)

// Sample is a row for random tests.
type Sample struct {
	ID, N int64
	Key   string
	Tag   *int64
}

// KeyOf returns the Key.
func KeyOf(r Sample) string { return r.Key }

// NOf returns N.
func NOf(r Sample) int64 { return r.N }

// TagOf returns the Tag.
func TagOf(r Sample) *int64 { return r.Tag }

// ByN orders samples by N.
func ByN(a, b Sample) int { return cmp.Compare(a.N, b.N) }

// ByNDescending is the reverse of ByN.
func ByNDescending(a, b Sample) int { return ByN(b, a) }

// SortedBy returns a sorted copy.
func SortedBy(rows []Sample, compare func(a, b Sample) int) []Sample {
	return slices.SortedStableFunc(slices.Values(rows), compare)
}

// IDsOf returns the IDs in order.
func IDsOf(rows iter.Seq[Sample]) []int64 {
	return lo.Map(slices.Collect(rows), func(r Sample, _ int) int64 { return r.ID })
}

// DrawSamples returns random rows.
func DrawSamples(t *rapid.T, label string) []Sample {
	rows := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Sample {
		return Sample{
			N:   rapid.Int64Range(-9, 9).Draw(t, "n"),
			Key: rapid.StringMatching(`[ab\x00]{0,2}`).Draw(t, "key"),
			Tag: rapid.Ptr(rapid.Int64Range(0, 5), true).Draw(t, "tag"),
		}
	}), rapid.SampledFrom([]int{0, 40}).Draw(t, "least"), 60).Draw(t, label)
	for i := range rows {
		rows[i].ID = int64(i)
	}
	return rows
}

// AsJSON describes values, for comparing them.
func AsJSON(values ...any) string { return string(lo.Must(json.Marshal(values))) }

// PairsBy pairs each row with its key.
func PairsBy[K, V any](rows []V, key func(V) K) []pipeline.Pair[K, V] {
	return lo.Map(rows, func(r V, _ int) pipeline.Pair[K, V] { return pipeline.Pair[K, V]{Key: key(r), Value: r} })
}

// Agrees checks that a job gives the pairs of a model, under random settings.
func Agrees[K, V any](t *rapid.T, name string, b pipeline.Builder[K, V], ordered bool, want []pipeline.Pair[K, V]) {
	normal := func(pairs []pipeline.Pair[K, V]) []string {
		rows := lo.Map(pairs, func(p pipeline.Pair[K, V], _ int) [2]string { return [2]string{AsJSON(p.Key), AsJSON(p.Value)} })
		if strings.HasSuffix(name, "Join") { // Its order depends on which side is the smaller.
			slices.SortFunc(rows, func(a, b [2]string) int { return cmp.Compare(a[1], b[1]) })
		}
		if !ordered {
			slices.SortStableFunc(rows, func(a, b [2]string) int { return cmp.Compare(a[0], b[0]) })
		}
		return append(lo.Map(rows, func(r [2]string, _ int) string { return r[0] + r[1] }), name)
	}
	wanted := normal(want)
	for _, mode := range []job.Option{{}, ForceSpills(true), Shrink(22), Configure(func(c *runmode.Options) { c.NoCombiners = true })} {
		var got []pipeline.Pair[K, V]
		_, err := job.Run(t.Context(), b.To(pipeline.Into(&got)).SplitSize(17*64), mode, job.Memory(32<<20))
		OK(t, err)
		Equal(t, normal(got), wanted)
	}
}
