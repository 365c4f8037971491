package shuffle_test

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/opkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/partitioner"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/sortorder"
	"github.com/mr2/mr2/stage"
)

func collect[K, V any](t *testing.T, b pipeline.Builder[K, V], options ...job.Option) []pipeline.Pair[K, V] {
	t.Helper()
	pairs, err := job.Collect(t.Context(), b, options...)
	OK(t, err)
	return pairs
}

func keysOf[K, V any](pairs []pipeline.Pair[K, V]) []K {
	return lo.Map(pairs, func(p pipeline.Pair[K, V], _ int) K { return p.Key })
}

func inMemoryAndSpilled(t *testing.T, test func(t *testing.T, spills job.Option)) {
	t.Run("in memory", func(t *testing.T) { test(t, ForceSpills(false)) })
	t.Run("spilled", func(t *testing.T) { test(t, ForceSpills(true)) })
}

func TestAStageMayReuseWhatItEmitsAndKeepWhatItGets(t *testing.T) {
	inMemoryAndSpilled(t, func(t *testing.T, spills job.Option) {
		buffer := make([]byte, 1)
		refilled := Generated(3, func(i int) ([]byte, []byte) {
			buffer[0] = "abc"[i]
			return []byte("key"), buffer
		})
		keep := stage.ReduceFunc(func(c *stage.Context[string, string], key []byte, values *stage.Values[[]byte, []byte]) error {
			kept := slices.Collect(values.All())
			return c.Emit(string(key), string(bytes.Join(kept, nil)))
		})
		for _, b := range []pipeline.Builder[[]byte, []byte]{
			refilled, refilled.Combine(func(a, b []byte) []byte { return append(a, b...) }),
		} {
			Equal(t, collect(t, pipeline.AddReducer(b, keep), spills), []pipeline.Pair[string, string]{{Key: "key", Value: "abc"}})
		}
		Equal(t, ValuesOf(collect(t, refilled.AddMapper(stage.NewIdentityMapper), spills)), [][]byte{{'a'}, {'b'}, {'c'}})
	})
}

func liveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

// large returns n, or a tenth of it with -short, as under the race detector.
func large(n int) int { return lo.Ternary(testing.Short(), n/10, n) }

func TestAKeptKeyPinsLittle(t *testing.T) {
	var kept []string
	rows, seen := large(10_000_000), 0
	keys := Generated(rows, func(i int) (string, stage.None) { return fmt.Sprint("key-", i), stage.None{} }).Reducers(1)
	collect(t,
		pipeline.AddReducer(keys, stage.ReduceFunc(func(_ *stage.Context[int, int], key string, _ *stage.Values[string, stage.None]) error {
			seen++
			if seen%10_000 == 0 {
				kept = append(kept, key)
			}
			return nil
		})))
	if heap := liveHeap(); heap > 20<<20 || len(lo.Uniq(kept)) != rows/10_000 {
		t.Errorf("%d kept keys leave a live heap of %d bytes", len(kept), heap)
	}
}

func TestValuesHaveOnePass(t *testing.T) {
	pairs := Generated(6, func(i int) (int, int) { return i / 3, i%3 + 1 })
	_, err := job.Collect(t.Context(),
		pairs.AddReducer(stage.ReduceFunc(func(c *stage.Context[int, int], key int, values *stage.Values[int, int]) error {
			return c.Emit(len(slices.Collect(values.All())), len(slices.Collect(values.All())))
		})))
	Fails(t, err, "ranged over twice")

	Equal(t, ValuesOf(collect(t,
		pairs.AddReducer(stage.ReduceFunc(func(c *stage.Context[int, int], key int, values *stage.Values[int, int]) error {
			for value := range values.All() {
				if err := c.Emit(key, value); err != nil || key == 0 {
					return err
				}
			}
			return nil
		})))), []int{1, 1, 2, 3})
}

func TestACombinerMergesOnlyWholeKeys(t *testing.T) {
	type key struct {
		User string
		N    int
	}
	pairs := Ones(key{"u", 1}, key{"u", 2}, key{"u", 1}).SortBy(sortorder.Asc("User"), sortorder.Asc("N")).GroupBy("User").
		Combine(stage.Sum[int])
	got := collect(t,
		pipeline.AddReducer(pairs, stage.ReduceFunc(func(c *stage.Context[string, []int], k key, values *stage.Values[key, int]) error {
			return c.Emit(k.User, slices.Collect(values.All()))
		})))
	Equal(t, got, []pipeline.Pair[string, []int]{{Key: "u", Value: []int{2, 1}}})
}

func TestACombinerMayNotChangeTheKeyOrWrite(t *testing.T) {
	side := stage.NewOutput[int]("side")
	for want, combine := range map[string]func(*stage.Context[int, int], int, *stage.Values[int, int]) error{
		"may not change the key":  func(c *stage.Context[int, int], key int, _ *stage.Values[int, int]) error { return c.Emit(key+1, 1) },
		"may not write an output": func(c *stage.Context[int, int], key int, _ *stage.Values[int, int]) error { return side.Write(c, key) },
	} {
		p := Ones(1, 1).CombineWith(stage.ReduceFunc(combine)).AddReducer(stage.NewSumReducer).To(pipeline.Discard())
		_, err := job.Run(t.Context(), p.Output(side, pipeline.Discard()))
		Fails(t, err, want)
	}
}

func TestZerosAndNaNsAreOneKeyEach(t *testing.T) {
	type boxed struct{ Inner struct{ F float64 } }
	floats := []float64{0, math.Copysign(0, -1), math.NaN(), math.Float64frombits(0xFFF8000000000123), 1}
	boxes := lo.Map(floats, func(f float64, _ int) boxed { return boxed{struct{ F float64 }{f}} })
	for _, counts := range [][]int{
		ValuesOf(collect(t, Ones(floats...).Reducers(7).AddReducer(stage.NewSumReducer))),
		ValuesOf(collect(t, Ones(boxes...).Reducers(7).AddReducer(stage.NewSumReducer))),
	} {
		Equal(t, slices.Sorted(slices.Values(counts)), []int{1, 2, 2})
	}
}

func TestOddKeysSortAsDocumented(t *testing.T) {
	type key struct {
		Text *string
		N    int64
	}
	want := []key{{nil, math.MinInt64}, {nil, 0}, {new(""), 0}, {new("a"), 0}, {new("a\x00"), 0}, {new("\xff"), 0}}
	mixed := Ones(want[3], want[5], want[1], want[0], want[4], want[2])
	Equal(t, keysOf(collect(t, mixed.AddReducer(stage.NewIdentityReducer))), want)
	slices.Reverse(want)
	Equal(t, keysOf(collect(t, mixed.SortBy(sortorder.Desc("Text"), sortorder.Desc("N")).AddReducer(stage.NewIdentityReducer))), want)
}

func TestAnInstantIsOneKeyInAnyZone(t *testing.T) {
	noon := time.Date(2024, 1, 31, 12, 0, 0, 0, time.UTC)
	got := collect(t, Ones(noon.In(time.FixedZone("", 7200)), noon).Reducers(5).AddReducer(stage.NewSumReducer))
	Equal(t, fmt.Sprint(got), "[{2024-01-31 12:00:00 +0000 UTC 2}]")
}

func TestAPartitionOutOfRangeNamesStageValueAndRange(t *testing.T) {
	for _, partition := range []int{-1, 3} {
		b := Ones("a").Named("Spread").Partition(partitioner.Func(func(string, int, int) int { return partition })).Reducers(3)
		_, err := job.Collect(t.Context(), b.AddReducer(stage.NewSumReducer))
		Fails(t, err, `stage "Spread"`, fmt.Sprint("returned ", partition), "0 to 2")
	}
}

// residentBytes counts what lies outside the heap too, as a shuffle's blocks do.
func residentBytes(t *testing.T) int64 {
	debug.FreeOSMemory()
	figures, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		t.Skip("it needs Linux's /proc")
	}
	return int64(lo.Must(strconv.Atoi(strings.Fields(string(figures))[1])) * os.Getpagesize())
}

func TestAGroupMayBeFarLargerThanMemory(t *testing.T) {
	value, rows := strings.Repeat("v", 100), large(2_000_000)
	before, during := residentBytes(t), int64(0)
	hot := Generated(rows, func(int) (string, string) { return "hot", value })
	got := collect(t, pipeline.AddReducer(hot,
		stage.ReduceFunc(func(c *stage.Context[string, int], key string, values *stage.Values[string, string]) error {
			count := 0
			for range values.All() {
				count++
				if count == rows-1 {
					during = residentBytes(t)
				}
			}
			return c.Emit(key, count)
		})), job.Memory(16<<20))
	Equal(t, ValuesOf(got), []int{rows})
	if during-before > 32<<20 {
		t.Errorf("the process has grown by %d bytes near the end of the group", during-before)
	}
}

func TestAThousandRunsNeedFewFiles(t *testing.T) {
	var want, got []pipeline.Pair[int, string]
	b := Generated(300_000, func(i int) (int, string) { return i * 7919 % 50_000, fmt.Sprintf("%060d", i) }).Reducers(8).
		AddReducer(stage.NewIdentityReducer)
	_, err := job.Run(t.Context(), b.To(pipeline.Into(&want)))
	OK(t, err)
	fs := &HookFS{}
	result, err := job.Run(t.Context(), b.To(pipeline.Into(&got)), ForceSpills(true), job.OpenFiles(64), OnFS(fs))
	OK(t, err)
	spills := lo.SumBy(result.Stages, func(s job.Stage) int64 { return s.Spills })
	if !slices.Equal(got, want) || spills < 1000 || fs.PeakOpen() > 64 {
		t.Errorf("equal output: %t, with %d spills and %d open files", slices.Equal(got, want), spills, fs.PeakOpen())
	}
}

func TestTotalOrderBalancesSkewedKeys(t *testing.T) {
	skewed := Generated(40_000, func(i int) (int, int) { return lo.Ternary(i%2 == 0, 0, i*7919%40_000), i })
	got := collect(t, skewed.Partition(partitioner.TotalOrder()).Reducers(5).AddReducer(
		stage.ReduceFunc(func(c *stage.Context[int, int], key int, _ *stage.Values[int, int]) error {
			return c.Emit(key, c.TaskIndex())
		})))
	groups := lo.CountValues(ValuesOf(got))
	if !slices.IsSorted(keysOf(got)) || groups[0] > 200 || len(groups) != 5 || lo.Max(lo.Values(groups)) > 8000 {
		t.Errorf("sorted: %t, with these groups by task: %v", slices.IsSorted(keysOf(got)), groups)
	}
}

func TestHashPartitionsNeverChange(t *testing.T) {
	tasks := collect(t, Ones("a", "b", "c", "hello", "").Reducers(1000).AddReducer(
		stage.ReduceFunc(func(c *stage.Context[string, int], key string, _ *stage.Values[string, int]) error {
			return c.Emit(key, c.TaskIndex())
		})))
	Equal(t, fmt.Sprint(tasks), "[{hello 254} {c 386} {a 620} {b 777} { 879}]")
}

func TestLargeRecordsFitOrNameTheirBudget(t *testing.T) {
	sizes := []int{10, 5 << 20, 300, 2 << 20, 70_000, 5 << 20}
	pairs := Generated(len(sizes), func(i int) (string, string) { return strings.Repeat("k", sizes[i]/100), strings.Repeat("v", sizes[i]) })
	for _, p := range []partitioner.Partitioner{partitioner.Hash(), partitioner.TotalOrder()} {
		sorted := pairs.Partition(p).Reducers(2).AddReducer(stage.NewIdentityReducer)
		inMemoryAndSpilled(t, func(t *testing.T, spills job.Option) {
			got := lo.Map(ValuesOf(collect(t, sorted, job.Memory(64<<20), spills)), func(v string, _ int) int { return len(v) })
			Equal(t, slices.SortedFunc(slices.Values(got), cmp.Compare), slices.Sorted(slices.Values(sizes)))
		})
		_, err := job.Collect(t.Context(), sorted, job.Memory(8<<20))
		Fails(t, err, job.ErrBudget.Error(), "needs a budget of 61 MiB")
	}
}
