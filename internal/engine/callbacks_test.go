package engine_test

import (
	"context"
	"errors"
	"io"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/internal/runtime/runmode"
	. "github.com/mr2/mr2/internal/testing/jobkit"
	. "github.com/mr2/mr2/internal/testing/opkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

// hooked is a source, a stage and a sink that call a hook with the name of each method.
type hooked func(method string) error

func (h hooked) Setup(*stage.Context[int, int]) error { return h("Setup") }

func (h hooked) Map(c *stage.Context[int, int], _ int64, n int) error {
	return errors.Join(h("Map"), c.Emit(n, n))
}

func (h hooked) Cleanup(*stage.Context[int, int]) error { return h("Cleanup") }

func (h hooked) Write(int, int) error { return h("Write") }

func (h hooked) Close() error { return h("Close") }

func (h hooked) Prepare(context.Context) error { return h("Prepare") }

func (h hooked) Commit(context.Context) error { return h("Commit") }

func (h hooked) Abort(context.Context) error { return h("Abort") }

func (h hooked) NewWriter(context.Context, int) (pipeline.Writer[int, int], error) {
	return h, h("NewWriter")
}

func (h hooked) pipeline(out string) pipeline.Pipeline {
	own := pipeline.NewSource("own", func(context.Context) ([]pipeline.Split[int], error) {
		return []pipeline.Split[int]{
			{Read: func(_ context.Context, emit func(int) error) error { return errors.Join(h("Read"), emit(1)) }},
		}, h("plan")
	})
	iterated := pipeline.SeqErr(func(yield func(int, error) bool) { yield(1, h("iterate")) })
	lookup := pipeline.NewLookup(pipeline.Slice([]int{1}), func(int) error { return h("key") })
	pairs := pipeline.AddMapper(pipeline.Union(pipeline.From(own), pipeline.From(iterated)), func() stage.Mapper[int64, int, int, int] {
		return h
	}).
		Combine(func(a, _ int) int { return lo.T2(a, h("merge")).A }).AddReducer(stage.NewSumReducer)
	sink := pipeline.NewSink("own", func(context.Context) (pipeline.Transaction[int, int], error) { return h, h("begin") })
	return pipeline.Together(pairs.To(sink), pairs.To(files.WriteTSV(out))).Using(lookup)
}

func TestACallbackThatEndsItsGoroutineFailsTheJob(t *testing.T) {
	noLeaks(t)
	for method := range strings.FieldsSeq(
		"plan iterate begin key Read Setup Map Cleanup Close merge NewWriter Write Prepare Commit Abort") {
		out := t.TempDir()
		_, err := job.Run(t.Context(), hooked(func(called string) error {
			if called == method {
				runtime.Goexit()
			}
			return lo.Ternary(method == "Abort" && called == "Prepare", io.EOF, nil)
		}).pipeline(out))
		Fails(t, err, "Goexit")
		committed := method == "Commit"
		Equal(t, []any{method, errors.Is(err, job.ErrCommitted), len(Tree(t, out)) > 0}, []any{method, committed, committed})
	}
}

func TestASinkThatHangsIsAbandoned(t *testing.T) {
	for _, method := range []string{"Prepare", "Commit"} {
		ctx, cancel := context.WithCancel(t.Context())
		var aborted atomic.Bool
		result, err := job.Run(ctx, hooked(func(called string) error {
			aborted.Store(called == "Abort")
			if called == method {
				cancel()
				<-t.Context().Done()
			}
			return nil
		}).pipeline(t.TempDir()), Configure(func(o *runmode.Options) { o.Grace = 50 * time.Millisecond }))
		Fails(t, err, "abandoned", "hooked."+method)
		committed := method == "Commit"
		Equal(t, []bool{errors.Is(err, job.ErrCommitted), aborted.Load(), result.Status == job.StatusKilled},
			[]bool{committed, !committed, !committed})
	}
}

func TestAReducersErrorNamesItsKey(t *testing.T) {
	type account struct {
		ID    string
		Shard *int
	}
	Fails(t, failAt(t, "acct-77"), `task 0: key "acct-77": EOF`)
	Fails(t, failAt(t, account{ID: "acct-77"}), `key (ID="acct-77", Shard=NULL): EOF`)
	Equal(t, len(failAt(t, strings.Repeat("é", 100_000)).Error()) < 500, true)
}

func failAt[K any](t *testing.T, key K) error {
	return lo.T2(job.Collect(t.Context(), Ones(key).
		AddReducer(stage.ReduceFunc(func(*stage.Context[K, int], K, *stage.Values[K, int]) error { return io.EOF })))).B
}

// noLeaks fails the test if it ends with more goroutines or open files than it has now.
func noLeaks(t *testing.T) {
	_ = File(t, "starts the poller", "")
	goroutines, open := runtime.NumGoroutine(), OpenFiles()
	t.Cleanup(func() {
		for deadline := time.Now().Add(5 * time.Second); runtime.NumGoroutine() > goroutines && time.Now().Before(deadline); {
			runtime.Gosched() // The last goroutine signals the end just before it returns.
		}
		if runtime.NumGoroutine() > goroutines || OpenFiles() > open {
			t.Errorf("goroutines went from %d to %d, and open files from %d to %d", goroutines, runtime.NumGoroutine(), open, OpenFiles())
		}
	})
}
