package jobview_test

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/jobview"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

func same(n int) int { return n }

func numbers(count int) pipeline.Builder[int64, int] {
	return pipeline.From(pipeline.Slice(lo.Range(count)))
}

func shows(t *testing.T, result *job.Result, texts ...string) string {
	t.Helper()
	var page strings.Builder
	OK(t, jobview.WritePage(&page, result))
	Fails(t, errors.New(page.String()), texts...)
	return page.String()
}

func stageNamed(result *job.Result, name string) job.Stage {
	return result.Stages[slices.IndexFunc(result.Stages, func(s job.Stage) bool { return s.Name == name })]
}

// paced submits a job of one task, whose every row waits for a token.
func paced(t *testing.T, rows pipeline.Builder[int64, int], options ...job.Option) (_ *job.Running, tokens chan bool) {
	tokens = make(chan bool)
	waited := op.Map(rows, func(n int) int {
		<-tokens
		time.Sleep(time.Millisecond)
		return n
	})
	return lo.Must(job.Submit(t.Context(), waited.To(pipeline.Discard()), options...)), tokens
}

func TestASingleTaskShowsHowFarItIsAndTheTimeLeft(t *testing.T) {
	dir := t.TempDir()
	OK(t, os.WriteFile(filepath.Join(dir, "in.tsv"), []byte(strings.Repeat("7\n", 400)), 0o666))
	lo.Must(job.Run(t.Context(), op.Values(numbers(400)).To(files.WriteParquet(filepath.Join(dir, "parquet")))))
	for name, rows := range map[string]pipeline.Builder[int64, int]{
		"slice":   numbers(400),
		"text":    pipeline.From(files.ReadTSV[int](filepath.Join(dir, "in.tsv"))),
		"parquet": pipeline.From(files.ReadParquet[int](filepath.Join(dir, "parquet"))),
	} {
		running, tokens := paced(t, rows)
		sent := 0
		for ; sent < 399 && running.Snapshot().Progress.Percent() < 40; sent++ {
			tokens <- true
		}
		halfway := running.Snapshot()
		close(tokens)
		<-running.Done()
		if p := halfway.Progress; sent < 150 || sent == 399 || p.Left <= 0 {
			t.Errorf("%s: after %d of 400 rows the progress is %+v", name, sent, p)
		}
		shows(t, halfway, "% done, with about", "<progress", "Running tasks")
	}
}

func TestTheSlowOneOfFusedStagesStandsOut(t *testing.T) {
	joined := op.SemiJoin(numbers(100), numbers(50), same, same)
	slow := op.Map(op.Map(joined, same), func(n int) int {
		time.Sleep(8 * time.Millisecond)
		return n
	}).Named("slow")
	result := lo.Must(job.Run(t.Context(), op.Map(slow, same).To(pipeline.Discard())))
	Fails(t, errors.New(result.String()), `The stage "slow" takes`)
	shows(t, result, "The stage &#34;slow&#34; takes")
}

func TestAHotKeyIsShownWhileItsTaskRunsAndNamedOnlyOnRequest(t *testing.T) {
	const secret = 424242
	hot := op.Map(numbers(50_000), func(n int) int { return lo.Ternary(n%5 == 0, n, secret) })
	joined := op.Join(hot, op.Map(numbers(3), func(n int) int { return n + secret }), same, same).Named("meet")
	result := lo.Must(job.Run(t.Context(), joined.To(pipeline.Discard())))
	Equal(t, math.Abs(stageNamed(result, "meet").HotKey.Share-0.8) < 0.05, true)
	Equal(t, strings.Contains(shows(t, result, "One key has", "filter it out"), fmt.Sprint(secret)), false)

	started, leave := make(chan bool), make(chan bool)
	enter := sync.OnceFunc(func() { close(started) })
	reduced := pipeline.AddReducer(op.KeyBy(hot, same),
		stage.ReduceFunc(func(*stage.Context[int, int], int, *stage.Values[int, int]) error {
			enter()
			<-leave
			return nil
		}))
	running := lo.Must(job.Submit(t.Context(), reduced.To(pipeline.Discard()), job.ShowHotKeys()))
	<-started
	during := running.Snapshot()
	close(leave)
	<-running.Done()
	shows(t, during, fmt.Sprint(secret), "use Combine", "Running tasks")
}

// branching has a branch that joins back, a lookup's side, a shuffle and a rejected row.
func branching(t *testing.T) pipeline.Pipeline {
	path, bad := filepath.Join(t.TempDir(), "orders.tsv"), stage.NewOutput[files.BadRow]("bad")
	OK(t, os.WriteFile(path, []byte("x\n"+strings.Repeat("1\n2\n2\n2\n2\n", 4000)), 0o666))
	orders := pipeline.From(files.ReadTSV[int](path, files.Reject(bad, 1))).Named("orders")
	counts := op.CountByKey(op.KeyBy(orders, same).Named("by shop")).Named("count")
	shops := op.MapPairs(counts, func(shop int, _ int64) (int, int) { return shop, shop }).Named("shops")
	joined := op.SemiJoin(orders, shops, same, same).Named("orders of shops")
	return joined.To(pipeline.Discard()).Output(bad, pipeline.Discard())
}

func flowsOf(result *job.Result) (flows []string) {
	for _, s := range result.Stages {
		for _, flow := range s.Flows {
			flows = append(flows,
				fmt.Sprintf("%s > %s: %s", result.Stages[flow.From].Name, lo.Ternary(s.Kind == "sink", s.Kind, s.Name), flow.Way))
		}
	}
	return flows
}

func TestTheGraphHasTheWaysThatRowsTook(t *testing.T) {
	result := lo.Must(job.Run(t.Context(), branching(t)))
	flows := strings.Join(flowsOf(result), "\n")
	Fails(t, errors.New(flows), "orders > by shop: direct", "by shop > count: shuffle", "orders of shops: table", "orders > sink: output")
	Equal(t, strings.Count(flows, "shuffle"), 1)
	shows(t, result, "1 row rejected", "a shared table of the")
}

func TestALookupsSideIsDrawnAsATable(t *testing.T) {
	side := op.KeyBy(numbers(3), same).Named("side")
	found := op.Lookup(numbers(9), side, func(n int, side map[int]int) (int, bool) { return side[n], true }).Named("look")
	Fails(t, errors.New(strings.Join(flowsOf(lo.Must(job.Run(t.Context(), found.To(pipeline.Discard())))), "\n")), "side > look: table")
}

func TestTheListMarksSkippedJobsAndRejectedRows(t *testing.T) {
	h, out := jobview.NewHandler(9), files.WriteTSV(filepath.Join(t.TempDir(), "out"), files.Append())
	first := lo.Must(job.Run(t.Context(), numbers(1).To(out), h.Watch(), job.IdempotencyKey("once")))
	again := lo.Must(job.Run(t.Context(), numbers(1).To(out), h.Watch(), job.IdempotencyKey("once")))
	lo.Must(job.Run(t.Context(), branching(t), h.Watch()))
	_, list := get(h, http.MethodGet, "/")
	Fails(t, errors.New(list), ">skipped</span> duplicate", "1 row rejected")
	_, skipped := get(h, http.MethodGet, "/?job="+again.ID)
	Fails(t, errors.New(skipped), `href="?job=`+first.ID)
	_, unknown := get(h, http.MethodGet, "/?job=none")
	Fails(t, errors.New(unknown), `<a href="?">All jobs</a>`)
}

func TestOneBadRowIsOneFailedAttempt(t *testing.T) {
	dir := t.TempDir()
	for i := range 4 {
		OK(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(i)), fmt.Appendln(nil, i), 0o666))
	}
	var begun sync.WaitGroup
	begun.Add(4)
	rows := pipeline.AddMapper(pipeline.From(files.ReadTSV[int](dir)),
		stage.MapFunc(func(c *stage.Context[int, int], _ int64, n int) error {
			begun.Done()
			begun.Wait()
			if n == 2 {
				return errors.New("a bad row")
			}
			<-c.Context().Done()
			return c.Context().Err()
		}))
	result, _ := job.Run(t.Context(), rows.To(pipeline.Discard()), job.Workers(4))
	Equal(t, strings.Count(shows(t, result, "Cancelled when the job ended: 3 tasks"), ", retry 0"), 1)
}

func TestTheSlowestOfThousandsOfTasksIsCounted(t *testing.T) {
	const tasks, slow = 6000, 250 * time.Millisecond
	rows := op.Map(numbers(tasks), func(n int) int {
		if n == tasks-5 {
			time.Sleep(slow)
		}
		return n
	})
	result := lo.Must(job.Run(t.Context(), rows.To(pipeline.Discard()).SplitSize(1)))
	Equal(t, result.Progress.TasksDone, tasks)
	Equal(t, result.Stages[0].Spread.LongestTime >= slow, true)
	Equal(t, slices.ContainsFunc(result.Attempts, func(a job.Attempt) bool { return a.Elapsed >= slow }), true)
	shows(t, result, "Not every task is drawn")
}

func TestAMedianOfNoRecordsHasNoRatioAndScratchIsNamed(t *testing.T) {
	spread := &job.Spread{MostRecords: 8000}
	result := &job.Result{Scratch: "/spills", Stages: []job.Stage{{Name: "sum", Spread: spread}}, Attempts: []job.Attempt{{}}}
	Equal(t, strings.Contains(shows(t, result, "8,000", "<td>–", "Spilled to /spills"), "8000.0"), false)
}
