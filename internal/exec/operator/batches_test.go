package operator_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/opkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

func TestCallsRunAtOnceInOrderHoweverTheInputSplits(t *testing.T) {
	for _, splitSize := range []int64{64, 1 << 20} {
		synctest.Test(t, func(t *testing.T) {
			var got []int
			start := time.Now()
			slow := func(_ context.Context, rows []int) ([]int, error) {
				time.Sleep(time.Duration(1+rows[0]%3) * time.Second)
				return rows, nil
			}
			MustRun(t, op.MapBatches(From(lo.Range(159)), 10, slow, op.Concurrency(16)).To(pipeline.Into(&got)).
				SplitSize(splitSize), job.Workers(1))
			Equal(t, []any{got, time.Since(start)}, []any{lo.Range(159), 3 * time.Second})
		})
	}
}

func TestTheLimitsOnCallsHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		took := func(option op.Option) time.Duration {
			start := time.Now()
			CollectValues(t, op.MapBatches(From(lo.Range(8)), 1, func(_ context.Context, rows []int) ([]int, error) {
				time.Sleep(time.Second)
				return rows, nil
			}, op.Concurrency(8), option))
			return time.Since(start)
		}
		Equal(t, []time.Duration{took(op.Concurrency(2)), took(op.Rate(0.5))}, []time.Duration{4 * time.Second, 15 * time.Second})
	})
}

func TestAFailedCallIsRetriedAndThenItsRowsAreSetAside(t *testing.T) {
	path := File(t, "a.csv", "1\n2\n3\n4\n5\n")
	synctest.Test(t, func(t *testing.T) {
		tries, rows, failed := map[int]int{}, pipeline.From(files.ReadCSV[int](path)), stage.NewOutput[files.BadRow]("failed")
		flaky := func(_ context.Context, rows []int) ([]int, error) {
			tries[rows[0]]++
			return rows, lo.Ternary(rows[0] == 3 || tries[rows[0]] == 1, errors.New("busy"), nil)
		}
		var got []int
		var bad []files.BadRow
		MustRun(t, op.MapBatches(rows, 2, flaky, op.Retries(2), op.Reject(failed, 2)).To(pipeline.Into(&got)).
			Output(failed, pipeline.Into(&bad)))
		Equal(t, []any{got, tries}, []any{[]int{1, 2, 5}, map[int]int{1: 2, 3: 3, 5: 2}})
		Equal(t, bad, []files.BadRow{{File: path, Line: 3, Text: "3", Reason: "busy"}, {File: path, Line: 4, Text: "4", Reason: "busy"}})
		Fails(t, ErrorOf(t, op.MapBatches(rows, 2, flaky)), "a.csv, line 3: busy")
	})
}

func TestCancellingTheJobCancelsItsCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := job.Collect(ctx, op.MapBatches(From(lo.Range(100)), 1, func(ctx context.Context, _ []int) ([]int, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}, op.Concurrency(4), op.Retries(9), op.Reject(stage.NewOutput[files.BadRow]("failed"), 100)))
		Equal(t, []bool{errors.Is(err, context.DeadlineExceeded), strings.Contains(err.Error(), "abandoned")}, []bool{true, false})
	})
}

func TestMistakesOfACallAreNotRejectedRows(t *testing.T) {
	reject := op.Reject(stage.NewOutput[files.BadRow]("failed"), 9)
	Fails(t, ErrorOf(t, op.MapBatches(From([]int{1}), 1, func(context.Context, []int) ([]int, error) { return nil, nil }, reject)),
		"0 results for 1")
	Fails(t, ErrorOf(t, op.MapBatches(From([]int{1}), 1, func(context.Context, []int) ([]int, error) {
		panic("boom")
	}, reject)), "panic: boom")
	Fails(t, ErrorOf(t, op.TryMap(From([]string{"1"}), strconv.Atoi, op.Retries(1))), "Retries does not apply")
}

func TestAMapThatFailsNamesItsRowOrSetsItAside(t *testing.T) {
	path, failed := File(t, "a.txt", "1\nx\n3\n"), stage.NewOutput[files.BadRow]("failed")
	lines := pipeline.From(files.ReadLines(path))
	Fails(t, ErrorOf(t, op.TryMap(lines, strconv.Atoi)), "a.txt, line 2", "invalid syntax")
	var got []int
	var bad []files.BadRow
	result := MustRun(t, op.TryMap(lines, strconv.Atoi, op.Reject(failed, 1)).To(pipeline.Into(&got)).Output(failed, pipeline.Into(&bad)))
	Equal(t, []any{got, result.RejectedRows, bad[0].Line, bad[0].Text}, []any{[]int{1, 3}, int64(1), int64(2), `"x"`})
	Fails(t, ErrorOf(t, op.TryMap(lines, strconv.Atoi, op.Reject(failed, 0))), "one more than the 0")
}

func BenchmarkCallAService(b *testing.B) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(20 * time.Millisecond) }))
	defer server.Close()
	dir := b.TempDir()
	MustRun(b, From(lo.Range(50_000)).To(files.WriteParquet(dir)))
	call := func(ctx context.Context, rows []int) ([]int, error) {
		response, err := server.Client().Do(lo.Must(http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)))
		if err != nil {
			return nil, err
		}
		return rows, response.Body.Close()
	}
	for b.Loop() {
		MustRun(b, op.MapBatches(pipeline.From(files.ReadParquet[int](dir)), 100, call, op.Concurrency(16)).To(pipeline.Discard()))
	}
}
