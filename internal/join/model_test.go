package join_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"pgregory.net/rapid"

	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/sqlmode"
	"github.com/mr2/mr2/stage"
)

// numbered emits each key with its position, padded to a width.
func numbered(keys []int, width int) pipeline.Builder[int, []byte] {
	return pipeline.AddMapper(pipeline.From(pipeline.Slice(keys)),
		stage.MapFunc(func(c *stage.Context[int, []byte], i int64, key int) error {
			return c.Emit(key, fmt.Appendf(nil, "%*d", width, i))
		}))
}

func TestJoinsMatchNestedLoops(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		keys := rapid.SliceOfN(rapid.IntRange(0, 5), 0, 60)
		left, right, outer := keys.Draw(t, "left"), keys.Draw(t, "right"), rapid.Bool().Draw(t, "outer")
		var want []string
		for i, key := range left {
			for j := range right {
				if right[j] == key {
					want = append(want, fmt.Sprint(key, i, j))
				}
			}
			if outer && !slices.Contains(right, key) {
				want = append(want, fmt.Sprint(key, i))
			}
		}
		match := func(c *stage.Context[stage.None, string], key int, l, r []byte) error {
			defer clear(l) // A stage owns what it is given.
			defer clear(r)
			return c.Emit(stage.None{}, strings.Join(strings.Fields(fmt.Sprintf("%d %s %s", key, l, r)), " "))
		}
		// Wide right values overflow what a task holds of a group.
		l, r := numbered(left, 1).Reducers(rapid.IntRange(1, 3).
			Draw(t, "reducers")), numbered(right, rapid.SampledFrom([]int{1, 9000}).Draw(t, "width"))
		joined := pipeline.Join(l, r, match)
		if outer {
			joined = pipeline.LeftJoin(l, r, func(c *stage.Context[stage.None, string], key int, l []byte, r *[]byte) error {
				return match(c, key, l, lo.FromPtr(r))
			})
		}
		var got []string
		_, err := job.Run(t.Context(), joined.To(pipeline.Into(&got)).SplitSize(1000), ForceSpills(rapid.Bool().Draw(t, "spills")),
			sqlmode.Use(rapid.SampledFrom([]sqlmode.Mode{sqlmode.Lot, sqlmode.Hybrid}).Draw(t, "mode")))
		OK(t, err)
		Equal(t, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
	})
}

func TestMain(m *testing.M) { Main(m, "40") }
