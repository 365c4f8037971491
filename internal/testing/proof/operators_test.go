package proof

import (
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/samber/lo"
	"pgregory.net/rapid"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/scalar"
	"github.com/mr2/mr2/sqlmode"
	"github.com/mr2/mr2/stage"
)

type place struct {
	City  sql.NullString
	Floor int8
}

type sale struct {
	N      int64
	ID     uuid.UUID
	Amount scalar.Decimal `mr2:",decimal(30,2)"`
	Day    scalar.Date
	At     time.Time
	Place  place
	Tags   []string
	Counts map[string]int32
}

func randomSale(random *rand.Rand, n int) sale {
	s := sale{
		N: int64(n), ID: uuid.UUID{byte(random.IntN(40) * 6), 15: byte(random.IntN(3))},
		Amount: scalar.NewDecimal(random.Int64N(200)-100, 2),
		Day:    scalar.Date(random.IntN(9) - 4), At: time.UnixMicro(random.Int64N(4e9) - 2e9).UTC(),
		Place: place{Floor: int8(random.IntN(3) - 1)},
	}
	if city := random.IntN(4); city > 0 {
		s.Place.City = sql.NullString{String: []string{1: "Oslo", "é,\"", "a long name of a city"}[city], Valid: true}
		s.Tags, s.Counts = slices.Repeat([]string{s.Place.City.String}, city), map[string]int32{"a": int32(city), "b": 0}
	}
	return s
}

type sales = pipeline.Builder[stage.None, sale]

// operators returns steps that go by one key. None depends on the order of its rows, which settings may change.
func operators[K any](key func(sale) K) map[string]func(sales) sales {
	number, keyed := func(s sale) int64 { return s.N }, func(b sales) pipeline.Builder[K, sale] { return op.KeyBy(b, key) }
	type rank struct {
		Key K
		N   int64
	}
	type total struct {
		Least, Rows, Days int64
		Amount            scalar.Decimal
		Day               scalar.Date
	}
	latest := func(b sales) sales { return op.Values(op.Latest(keyed(b), number)) }
	some := func(b sales) sales { return op.Filter(b, func(s sale) bool { return s.N%5 == 0 }) }
	return map[string]func(sales) sales{
		"filter": some, "latest": latest,
		"top":  func(b sales) sales { return op.Values(op.TopN(keyed(b), 3, number)) },
		"sort": func(b sales) sales { return op.Limit(op.Sort(b, func(s sale) rank { return rank{key(s), s.N} }), 150) },
		"anti": func(b sales) sales { return op.Values(op.AntiJoin(b, some(some(b)), key, key)) },
		"aggregate": func(b sales) sales {
			totals := op.Aggregate(keyed(b), func(s sale) total { return total{Least: s.N, Amount: s.Amount, Day: s.Day} },
				op.Min("Least"), op.Count("Rows"), op.Sum("Amount"), op.Max("Day"), op.DistinctCount("Days", func(s sale) scalar.Date {
					return s.Day
				}))
			return op.Map(op.Values(totals), func(t total) sale {
				return sale{N: t.Least, Amount: t.Amount, Day: t.Day, At: time.Unix(t.Rows, 0).UTC(), Place: place{Floor: int8(t.Days)}}
			})
		},
		"running total": func(b sales) sales {
			return op.Values(op.InOrder(keyed(b), number, func(_ K, rows iter.Seq[sale], emit func(sale)) {
				var sum scalar.Decimal
				for s := range rows {
					sum = sum.Add(s.Amount)
					s.Amount = sum
					emit(s)
				}
			}))
		},
		"join": func(b sales) sales {
			return op.Map(op.Values(op.LeftJoin(b, latest(some(b)), key, key)), func(j op.Joined[sale, *sale]) sale {
				j.Left.Tags = lo.FromPtr(j.Right).Tags
				return j.Left
			})
		},
		"upsert": func(b sales) sales {
			return op.Upsert(b, some(b), key, number, func(s sale) (sale, bool) { return s, s.N%2 == 0 })
		},
		"share": func(b sales) sales {
			return op.WithValue(b, op.Aggregate(b, func(s sale) scalar.Date { return s.Day }, op.Max("value")),
				func(s sale, last scalar.Date) sale {
					s.Day -= last
					return s
				})
		},
	}
}

type format struct {
	write   func(string, ...files.Option) pipeline.Sink
	read    func(string, ...files.Option) pipeline.Source[sale]
	options []files.Option
}

// A chain's rows, sorted, must be those of its first run: from any format, to any, under any settings, and resumed or not.
func TestOperatorsGiveOneResultInAnyFormatAndResumed(t *testing.T) {
	const settingsPerJob = 8
	formats := []format{
		{files.WriteCSV, files.ReadCSV[sale], []files.Option{files.Header()}}, {files.WriteTSV, files.ReadTSV[sale], nil},
		{files.WriteJSON, files.ReadJSON[sale], nil}, {files.WriteParquet, files.ReadParquet[sale], nil},
	}
	byKey := []map[string]func(sales) sales{
		operators(func(s sale) uuid.UUID { return s.ID }), operators(func(s sale) scalar.Decimal { return s.Amount }),
		operators(func(s sale) scalar.Date { return s.Day }),
		operators(func(s sale) place { return s.Place }), operators(func(s sale) []string { return s.Tags }),
		operators(func(s sale) time.Time { return s.At.Truncate(time.Minute) }),
	}
	dir, runs := t.TempDir(), map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		input := op.Values(pipeline.From(pipeline.Slice(lo.Times(rapid.SampledFrom([]int{60, 0, 1, 400}).
			Draw(t, "rows"), func(n int) sale { return randomSale(random, n) }))))
		steps := lo.Times(rapid.IntRange(1, 3).Draw(t, "steps"), func(int) func(sales) sales {
			return byKey[rapid.IntRange(0, len(byKey)-1).Draw(t, "key")][rapid.SampledFrom(slices.Sorted(maps.Keys(byKey[0]))).
				Draw(t, "operator")]
		})
		chain := func(b sales) sales {
			return lo.Reduce(steps, func(b sales, step func(sales) sales, _ int) sales { return step(b) }, b)
		}
		run := func(p pipeline.Pipeline, options ...job.Option) *job.Result {
			result, err := job.Run(t.Context(), p, append(options, OnFS(&HookFS{}))...)
			if err != nil {
				t.Fatal(err)
			}
			return result
		}
		describeRows := func(b sales) string {
			var rows []sale
			run(b.To(pipeline.Into(&rows)))
			return strings.Join(slices.Sorted(slices.Values(lo.Map(rows, func(s sale, _ int) string { return fmt.Sprintln(s) }))), "")
		}
		want, from := describeRows(chain(input)), formats[random.IntN(len(formats))]
		compression := files.Compress([]string{"none", "none", "gz", "zst"}[random.IntN(4)])
		run(input.To(from.write(dir+"/in", append(from.options, compression, files.Overwrite())...)))
		for range settingsPerJob {
			var left atomic.Int64 // rows, until the run fails
			to, interrupt := formats[random.IntN(len(formats))], errors.New("interrupted")
			p := chain(op.Values(pipeline.From(from.read(dir+"/in", from.options...)))).
				AddMapper(stage.MapFunc(func(c *stage.Context[stage.None, sale], key stage.None, s sale) error {
					return errors.Join(c.Emit(key, s), lo.Ternary(left.Add(-1) == 0, interrupt, nil))
				})).To(to.write(dir+"/out", to.options...)).Set("odps.mr.sql.group.enable", "true").
				SplitSize(int64(8<<10) << random.IntN(8))
			kind := "plain"
			options := []job.Option{
				job.Memory(int64(48<<20) << random.IntN(4)), job.Workers(1 + random.IntN(4)), ForceSpills(random.IntN(2) == 0),
			}
			if pick := random.IntN(90); pick == 0 && HasCgo {
				kind, options = "sql", append(options, sqlmode.Use(sqlmode.SQL), job.Memory(256<<20))
			} else if pick > 45 {
				kind, options = "checkpoint", append(options, job.Checkpoint(dir+"/checkpoint"), job.ProgramVersion("1"))
				left.Store(1 + random.Int64N(int64(1+strings.Count(want, "\n"))))
				if _, err := job.Run(t.Context(), p, append(options, OnFS(&HookFS{}))...); err != nil && !errors.Is(err, interrupt) {
					t.Fatal(err)
				}
				left.Store(0)
			}
			lo.Must0(os.RemoveAll(dir + "/out"))
			runs[kind]++
			if run(p, options...).TasksReused > 0 {
				runs["checkpoint, with tasks reused"]++
			}
			if got := describeRows(op.Values(pipeline.From(to.read(dir+"/out", to.options...)))); got != want {
				t.Fatalf("a %s run gave\n%s\nand not\n%s", kind, got, want)
			}
			lo.Must0(os.RemoveAll(dir + "/out"))
		}
	})
	t.Logf("runs: %v", runs)
	Equal(t, runs["checkpoint, with tasks reused"] > 0, true)
}
