package proof

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/samber/lo"
	"pgregory.net/rapid"

	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/internal/batch"
	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/sortorder"
	"github.com/mr2/mr2/stage"
)

// item is a row of a random graph. Its key may be NULL.
type item struct {
	Key  *int64
	N    int64
	Text string
}

func (i item) String() string { return fmt.Sprint(i.Key != nil, lo.FromPtr(i.Key), i.N, i.Text) }

type items = pipeline.Builder[stage.None, item]

func itemKey(i item) *int64 { return i.Key }
func itemN(i item) int64    { return i.N }

// wideKey is no integer, and is too long for a slot.
func wideKey(i item) *string {
	return lo.Ternary(i.Key == nil, nil, new(fmt.Sprint("a key of many bytes, ", lo.FromPtr(i.Key))))
}

func denseKey(i item) int64 { return lo.FromPtrOr(i.Key, -1) }

// merged keeps the keys of a later join from repeating much.
func merged(left, right *item) item {
	l, r := lo.FromPtr(left), lo.FromPtr(right)
	return item{lo.Ternary(l.N%7 == 0, nil, new((l.N+3*r.N)%211)), (5*l.N + r.N) % 1009, lo.Substring(l.Text+r.Text, -9, 9)}
}

// step is an operator on two inputs, of which it may use one, with its model. No result depends on the order of rows.
type step struct {
	build func(a, b items) items
	model func(a, b []item) []item
}

func joinSteps[K any](name string, key func(item) K, equal func(a, b item) bool) map[string]step {
	partners := func(of item, among []item) []*item {
		return lo.ToSlicePtr(lo.Filter(among, func(other item, _ int) bool { return equal(of, other) }))
	}
	pairs := func(a, b []item, keepsLeft, keepsRight bool) (rows []item) {
		for _, l := range a {
			for _, r := range lo.CoalesceSliceOrEmpty(partners(l, b), make([]*item, batch.Count(keepsLeft))) {
				rows = append(rows, merged(&l, r))
			}
		}
		for _, r := range b {
			if keepsRight && len(partners(r, a)) == 0 {
				rows = append(rows, merged(nil, &r))
			}
		}
		return rows
	}
	byPartner := func(wanted bool) func(a, b []item) []item {
		return func(a, b []item) []item {
			return lo.Filter(a, func(l item, _ int) bool { return (len(partners(l, b)) > 0) == wanted })
		}
	}
	return map[string]step{
		"join by " + name: {func(a, b items) items {
			return op.Map(op.Values(op.Join(a, b, key, key)), func(j op.Joined[item, item]) item { return merged(&j.Left, &j.Right) })
		}, func(a, b []item) []item { return pairs(a, b, false, false) }},
		"left join by " + name: {func(a, b items) items {
			return op.Map(op.Values(op.LeftJoin(a, b, key, key)), func(j op.Joined[item, *item]) item { return merged(&j.Left, j.Right) })
		}, func(a, b []item) []item { return pairs(a, b, true, false) }},
		"full join by " + name: {func(a, b items) items {
			return op.Map(op.Values(op.FullJoin(a, b, key, key)), func(j op.Joined[*item, *item]) item { return merged(j.Left, j.Right) })
		}, func(a, b []item) []item { return pairs(a, b, true, true) }},
		"semi join by " + name: {func(a, b items) items { return op.Values(op.SemiJoin(a, b, key, key)) }, byPartner(true)},
		"anti join by " + name: {func(a, b items) items { return op.Values(op.AntiJoin(a, b, key, key)) }, byPartner(false)},
	}
}

func graphSteps() map[string]step {
	isEqual := func(a, b item) bool { return denseKey(a) == denseKey(b) }
	asSQL := func(a, b item) bool { return a.Key != nil && isEqual(a, b) }
	isOdd, rank := func(i item) bool { return i.N%2 == 1 }, item.String
	byRank := func(rows []item) []item {
		return slices.SortedFunc(slices.Values(rows), func(a, b item) int { return strings.Compare(rank(b), rank(a)) })
	}
	eachGroup := func(fn func(group []item) []item) func(a, _ []item) []item {
		return func(a, _ []item) []item {
			return slices.Concat(lo.Map(lo.Values(lo.GroupBy(a, denseKey)), func(g []item, _ int) []item { return fn(g) })...)
		}
	}
	plus := func(i item, n int64) item { return item{i.Key, i.N + n, i.Text} }
	return lo.Assign(joinSteps("pointer", itemKey, asSQL), joinSteps("text", wideKey, asSQL), joinSteps("integer", denseKey, isEqual),
		map[string]step{
			"union": {func(a, b items) items { return pipeline.Union(a, b) }, func(a, b []item) []item { return slices.Concat(a, b) }},
			"filter": {
				func(a, _ items) items { return op.Filter(a, isOdd) },
				func(a, _ []item) []item { return lo.Filter(a, func(i item, _ int) bool { return isOdd(i) }) },
			},
			"distinct": {func(a, _ items) items { return op.Distinct(a) }, func(a, _ []item) []item { return lo.UniqBy(a, rank) }},
			"latest": {
				func(a, _ items) items { return op.Values(op.Latest(op.KeyBy(a, wideKey), rank)) },
				eachGroup(func(g []item) []item { return byRank(g)[:1] }),
			},
			"top": {
				func(a, _ items) items { return op.Values(op.TopN(op.KeyBy(a, itemKey), 2, rank)) },
				eachGroup(func(g []item) []item { return lo.Subset(byRank(g), 0, 2) }),
			},
			"aggregate": {func(a, _ items) items {
				return op.Values(op.Aggregate(op.KeyBy(a, denseKey), func(i item) item { return i }, op.Min("Key"), op.Sum("N"),
					op.Max("Text")))
			}, eachGroup(func(g []item) []item {
				return []item{{g[0].Key, lo.SumBy(g, itemN), lo.Max(lo.Map(g, func(i item, _ int) string { return i.Text }))}}
			})},
			"first of a sort": {
				func(a, _ items) items { return op.Limit(op.Sort(a, rank, sortorder.Desc("key")), 90) },
				func(a, _ []item) []item { return lo.Subset(byRank(a), 0, 90) },
			},
			"with a count": {
				func(a, b items) items { return op.WithValue(a, op.CountByKey(b), plus) },
				func(a, b []item) []item { return lo.Map(a, func(i item, _ int) item { return plus(i, int64(len(b))) }) },
			},
		})
}

// drawGraph returns a builder and its model's rows. Any node may feed several, or both sides of one.
func drawGraph(t *rapid.T, dir string) (items, []item) {
	const maxRows = 1500
	random, steps := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)), graphSteps()
	var nodes []items
	var models [][]item
	for i := range 3 {
		rows := lo.Times(rapid.SampledFrom([]int{200, 500, 30, 0}).Draw(t, "rows"), func(int) item {
			key := lo.Ternary(random.IntN(6) == 0, 0, random.Int64N(300)) // One is hot.
			return item{lo.Ternary(random.IntN(9) == 0, nil, &key), random.Int64N(100), strings.Repeat("x", random.IntN(40))}
		})
		path := filepath.Join(dir, fmt.Sprint("in", i))
		lo.Must(job.Run(t.Context(), pipeline.From(pipeline.Slice(rows)).To(files.WriteJSON(path, files.Overwrite())), OnFS(&HookFS{})))
		nodes, models = append(nodes, op.Values(pipeline.From(files.ReadJSON[item](path)))), append(models, rows)
	}
	for range rapid.IntRange(1, 4).Draw(t, "steps") {
		s := steps[rapid.SampledFrom(slices.Sorted(maps.Keys(steps))).Draw(t, "step")]
		a, b := len(nodes)-1, random.IntN(len(nodes))
		if random.IntN(2) == 0 {
			a, b = b, a
		}
		if len(models[a])+len(models[b]) < maxRows {
			nodes, models = append(nodes, s.build(nodes[a], nodes[b])), append(models, s.model(models[a], models[b]))
		}
	}
	return lo.LastOrEmpty(nodes), lo.LastOrEmpty(models)
}

// The plan and the data decide the bytes. The budget, the workers and a run that was interrupted do not.
func TestRandomGraphsGiveOneResultByteForByte(t *testing.T) {
	dir, met := t.TempDir(), map[string]bool{}
	rapid.Check(t, func(t *rapid.T) {
		graph, model := drawGraph(t, dir)
		var left atomic.Int64 // rows, until the run fails
		interrupt := errors.New("interrupted")
		p := graph.AddMapper(stage.MapFunc(func(c *stage.Context[stage.None, item], key stage.None, i item) error {
			return errors.Join(c.Emit(key, i), lo.Ternary(left.Add(-1) == 0, interrupt, nil))
		})).To(files.WriteJSON(dir + "/out")).SplitSize(rapid.SampledFrom([]int64{3 << 10, 1 << 20}).Draw(t, "split size"))
		always := []job.Option{OnFS(&HookFS{}), Shrink(rapid.SampledFrom([]int{14, 12, 16, 0}).Draw(t, "shrink"))}
		write := func(options ...job.Option) map[string]string {
			OK(t, os.RemoveAll(dir+"/out"))
			result, err := job.Run(t.Context(), p, append(options, always...)...)
			if errors.Is(err, interrupt) {
				return nil
			}
			OK(t, err)
			for _, s := range result.Stages {
				met[lo.FromPtr(s.Join).Way], met["reused"] = true, met["reused"] || s.TasksReused > 0
			}
			return lo.OmitByKeys(Tree(t, dir+"/out"), []string{"_SUCCESS"})
		}
		want, describe := write(), func(i item, _ int) string { return i.String() }
		var got []item
		lo.Must(job.Run(t.Context(), pipeline.From(files.ReadJSON[item](dir+"/out")).To(pipeline.Into(&got))))
		Equal(t, slices.Sorted(slices.Values(lo.Map(got, describe))), slices.Sorted(slices.Values(lo.Map(model, describe))))

		Equal(t, write(job.Memory(8<<20), job.Workers(1)), want)
		Equal(t, write(ForceSpills(true), job.Workers(4)), want)
		resumable := []job.Option{job.Checkpoint(dir + "/checkpoint"), job.ProgramVersion("1")}
		left.Store(int64(len(model)))
		write(append(resumable, ForceSpills(rapid.Bool().Draw(t, "spills first")))...)
		left.Store(0)
		Equal(t, write(resumable...), want)
	})
	Equal(t, lo.PickByKeys(met, []string{"shared table", "partitioned", "reused"}), map[string]bool{
		"shared table": true,
		"partitioned":  true,
		"reused":       true,
	})
}
