package jobs_test

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/bench/internal/data"
	"github.com/mr2/mr2/bench/internal/jobs"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

func generate(t testing.TB, workload string, scale float64) string {
	in := t.TempDir()
	lo.Must0(data.Generate(in, data.Spec{Workload: workload, Scale: scale, Shape: data.Plain, Seed: 1}))
	return in
}

func run(t testing.TB, name, in, out string, options ...job.Option) *job.Result {
	result, err := job.Run(t.Context(), lo.Must(jobs.New(name, in, out)), options...)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func number(text string) int { return lo.Must(strconv.Atoi(text)) }

// byHand does a workload with maps and sorts.
func byHand(workload, in string) (lines []string) {
	read := func(name string) [][]string {
		text := string(lo.Must(os.ReadFile(filepath.Join(in, name))))
		return lo.Map(slices.Collect(strings.Lines(text)), func(line string, _ int) []string { return strings.Fields(line) })
	}
	byFirst := func(name string) map[string][][]string {
		return lo.GroupBy(read(name), func(row []string) string { return row[0] })
	}
	add := func(fields ...any) { lines = append(lines, strings.ReplaceAll(fmt.Sprintln(fields...), " ", "\t")) }
	switch workload {
	case "wordcount":
		counts := lo.CountValues(slices.Concat(read("wordcount.txt")...))
		for _, word := range slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
			return cmp.Or(counts[b]-counts[a], strings.Compare(a, b))
		}) {
			add(word, counts[word])
		}
	case "aggregate":
		for id, rows := range byFirst("aggregate.tsv") {
			add(id, len(rows), lo.SumBy(rows, func(row []string) int { return number(row[1]) }))
		}
	case "sessions":
		for user, rows := range byFirst("sessions.tsv") {
			slices.SortFunc(rows, func(a, b []string) int { return number(a[1]) - number(b[1]) })
			add(user, 1+len(lo.Filter(rows[1:], func(row []string, i int) bool {
				return number(row[1])-number(rows[i][1]) > 1_800_000
			})), rows[0][2])
		}
	case "join":
		customers := byFirst("customers.tsv")
		for _, order := range read("orders.tsv") {
			for _, customer := range customers[order[1]] {
				add(order[0], customer[1], order[2])
			}
		}
	default:
		for _, row := range slices.SortedFunc(slices.Values(read(workload+".tsv")), slices.Compare) {
			add(lo.ToAnySlice(row)...)
		}
	}
	return lines
}

func TestTheWorkloadsGiveTheRightRows(t *testing.T) {
	for _, workload := range jobs.OnText() {
		in, expected := generate(t, workload, 0.003), t.TempDir()
		lo.Must0(os.WriteFile(filepath.Join(expected, "rows"), []byte(strings.Join(byHand(workload, in), "")), 0o666))
		names := []string{workload}
		if slices.Contains(jobs.OnRecords(), workload) {
			names = append(names, workload+"-records")
		}
		for _, name := range names {
			out := t.TempDir()
			run(t, name, in, out, job.Memory(2<<20))
			if got, want := lo.Must(data.DigestOf(out, name)), lo.Must(data.DigestOf(expected, name)); got != want || got.Rows == 0 {
				t.Errorf("%s wrote %v, want %v", name, got, want)
			}
		}
	}
}

func BenchmarkWorkloads(b *testing.B) {
	for _, name := range jobs.Names() {
		b.Run(name, func(b *testing.B) {
			in := generate(b, name, 0.1)
			var before, after runtime.MemStats
			var records int64
			b.SetBytes(lo.SumBy(lo.Must(os.ReadDir(in)), func(file os.DirEntry) int64 { return lo.Must(file.Info()).Size() }))
			runtime.ReadMemStats(&before)
			for b.ReportAllocs(); b.Loop(); {
				records += lo.SumBy(run(b, name, in, b.TempDir()).Stages, func(s job.Stage) int64 {
					return lo.Ternary(s.Kind == "source", s.RecordsOut, 0)
				})
			}
			runtime.ReadMemStats(&after)
			b.ReportMetric(float64(after.Mallocs-before.Mallocs)/float64(records), "allocs/record")
		})
	}
}

func BenchmarkTenRows(b *testing.B) {
	for b.ReportAllocs(); b.Loop(); {
		words := pipeline.From(pipeline.Slice(strings.Fields("a b c d a b c a b a")))
		ones := pipeline.AddMapper(words, stage.MapFunc(func(c *stage.Context[string, int], _ int64, word string) error {
			return c.Emit(word, 1)
		}))
		lo.Must(job.Collect(b.Context(), ones.Combine(stage.Sum[int]).AddReducer(stage.NewSumReducer)))
	}
}

// BenchmarkStarJoin joins a million sales to three tables, one of them through another, and sums by region.
func BenchmarkStarJoin(b *testing.B) {
	type sale struct{ Customer, Product, Cents int64 }
	type link struct{ ID, Group int64 }
	links := func(rows int, groups int64) pipeline.Builder[int64, link] {
		return pipeline.From(pipeline.Slice(lo.Times(rows, func(i int) link { return link{int64(i), int64(i) % groups} })))
	}
	id := func(l link) int64 { return l.ID }
	sales := pipeline.From(pipeline.Slice(lo.Times(1_000_000, func(i int) sale {
		return sale{int64(i) * 7919 % 100_000, int64(i) * 104_729 % 20_000, int64(i % 500)}
	})))
	products := op.Filter(links(20_000, 5), func(product link) bool { return product.Group == 0 })
	customers := op.Join(links(100_000, 25), links(25, 5), func(customer link) int64 { return customer.Group }, id)
	chosen := op.SemiJoin(sales, products, func(s sale) int64 { return s.Product }, id)
	type customer = op.Joined[link, link]
	type row = op.Joined[sale, customer]
	rows := op.Join(chosen, customers, func(s sale) int64 { return s.Customer }, func(c customer) int64 { return c.Left.ID })
	byRegion := op.KeyBy(rows, func(r row) int64 { return r.Right.Right.Group })
	totals := op.Aggregate(byRegion, func(r row) int64 { return r.Left.Cents }, op.Sum("value"))
	for b.ReportAllocs(); b.Loop(); {
		lo.Must(job.Collect(b.Context(), totals))
	}
}
