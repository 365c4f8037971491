package join_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/samber/lo"
	"pgregory.net/rapid"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/opkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
)

type entry struct {
	Key  int64
	Name string
}

func (e entry) key() int64 { return e.Key }

type entries = pipeline.Builder[int64, entry]

// saved reads rows from a file, since only those are sampled.
func saved(t *testing.T, rows []entry) entries {
	lines := lo.Map(rows, func(e entry, _ int) string { return fmt.Sprintf("%d\t%s\n", e.Key, e.Name) })
	return pipeline.From(files.ReadTSV[entry](File(t, "rows.tsv", strings.Join(lines, ""))))
}

// joinKind names each row that it emits after the rows that it was made of.
type joinKind struct {
	run   func(left, right entries) entries
	model func(left entry, partners []entry) []entry
}

func paired(left, right entry) entry { return entry{left.Key, left.Name + right.Name} }

func joinKinds() map[string]joinKind {
	inner := func(left entry, partners []entry) []entry {
		return lo.Map(partners, func(right entry, _ int) entry { return paired(left, right) })
	}
	return map[string]joinKind{
		"inner": {func(l, r entries) entries {
			return op.Map(op.Join(l, r, entry.key, entry.key), func(j op.Joined[entry, entry]) entry { return paired(j.Left, j.Right) })
		}, inner},
		"left": {func(l, r entries) entries {
			return op.Map(op.LeftJoin(l, r, entry.key, entry.key), func(j op.Joined[entry, *entry]) entry {
				return paired(j.Left, lo.FromPtr(j.Right))
			})
		}, func(left entry, partners []entry) []entry {
			return inner(left, lo.CoalesceSliceOrEmpty(partners, []entry{{}}))
		}},
		"semi": {
			func(l, r entries) entries { return op.SemiJoin(l, r, entry.key, entry.key) },
			func(left entry, partners []entry) []entry { return []entry{left}[:min(1, len(partners))] },
		},
		"anti": {
			func(l, r entries) entries { return op.AntiJoin(l, r, entry.key, entry.key) },
			func(left entry, partners []entry) []entry { return []entry{left}[min(1, len(partners)):] },
		},
	}
}

func TestRowsInKeyOrderPassAWindowAlikeAtAnyBudget(outer *testing.T) {
	met := map[string]bool{}
	rapid.Check(outer, func(t *rapid.T) {
		const rows = 2400
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		step := rapid.SampledFrom([]int64{1, -1, 1000, 1 << 50}).Draw(t, "step")
		keyAt := func(i int) int64 { return step * int64((i-rows/2)/3) }
		lefts := lo.Times(rows, func(i int) entry { return entry{keyAt(i), fmt.Sprint("left", i)} })
		for i := range rapid.SampledFrom([]int{0, 3, 200}).Draw(t, "late rows") {
			lefts[rows-1-i].Key = keyAt(random.IntN(rows))
		}
		graph, model := saved(outer, lefts), lefts
		for range rapid.IntRange(1, 2).Draw(t, "joins") {
			kind := joinKinds()[rapid.SampledFrom([]string{"inner", "left", "semi", "anti"}).Draw(t, "kind")]
			rights := lo.Times(rows/4, func(i int) entry { return entry{keyAt(random.IntN(rows)), fmt.Sprint("r", i)} })
			byKey := lo.GroupBy(rights, entry.key)
			graph = kind.run(graph, saved(outer, rights))
			model = lo.FlatMap(model, func(left entry, _ int) []entry { return kind.model(left, byKey[left.Key]) })
		}
		var left atomic.Int64 // rows, until the run fails
		out, checkpoint := outer.TempDir(), job.Checkpoint(outer.TempDir())
		p := op.Map(graph, func(e entry) string {
			if left.Add(-1) == 0 {
				panic("interrupted")
			}
			return e.Name
		}).To(files.WriteTSV(out, files.Overwrite())).SplitSize(4 << 10)
		write := func(options ...job.Option) (map[string]string, error) {
			result, err := job.Run(outer.Context(), p, append(options, Shrink(14), OnFS(&HookFS{}), job.ProgramVersion("1"))...)
			for _, s := range result.Stages {
				if j := lo.FromPtr(s.Join); j.Way == "windowed" {
					met[lo.Ternary(min(j.LeftRows, j.RightRows) > 0, "strays", "in order")] = true
				}
			}
			return lo.PickBy(Tree(t, out), func(name, _ string) bool { return strings.HasPrefix(name, "part") }), err
		}
		want := lo.Must(write())
		got := strings.Split(strings.Join(lo.Values(want), ""), "\n")
		lines := append(lo.Map(model, func(e entry, _ int) string { return fmt.Sprint(e.Key, "\t", e.Name) }), "")
		Equal(t, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(lines)))
		Equal(t, lo.Must(write(ForceSpills(true), job.Workers(3))), want)
		left.Store(int64(len(model)))
		Fails(t, lo.T2(write(checkpoint)).B, "interrupted")
		left.Store(0)
		Equal(t, lo.Must(write(checkpoint, job.Memory(8<<20))), want)
	})
	Equal(outer, met, map[string]bool{"strays": true, "in order": true})
}

func TestOnlyRowsInKeyOrderGetAWindow(t *testing.T) {
	sorted := lo.Times(4000, func(i int) entry { return entry{int64(i), "x"} })
	mixed := lo.Times(4000, func(i int) entry { return sorted[i*617%4000] })
	for way, rows := range map[string][]entry{"a window on the right side: 2,000 rows": sorted, "partitioned": mixed} {
		joined := op.Join(saved(t, rows), saved(t, mixed[:2000]), entry.key, entry.key)
		result := MustRun(t, joined.To(pipeline.Discard()).SplitSize(2<<10), Shrink(14))
		Fails(t, errors.New(result.Plan), way)
		Equal(t, StageNamed(result, "join").RecordsOut, 2000)
	}
}
