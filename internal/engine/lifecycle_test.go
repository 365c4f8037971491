package engine_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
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

// traced notes its calls, and fails or panics in one of them.
type traced struct {
	calls  *[]string
	failIn string
}

func (m traced) call(name string) error {
	*m.calls = append(*m.calls, name)
	switch m.failIn {
	case name:
		return os.ErrInvalid
	case "panic in " + name:
		panic("boom")
	}
	return nil
}

func (m traced) Setup(*stage.Context[int, int]) error { return m.call("Setup") }

func (m traced) Map(*stage.Context[int, int], int64, int) error { return m.call("Map") }

func (m traced) Cleanup(*stage.Context[int, int]) error { return m.call("Cleanup") }

func (m traced) Close() error { return m.call("Close") }

func TestTheLifeCycleOfAStage(t *testing.T) {
	noLeaks(t)
	for _, c := range []struct {
		rows          []int
		failIn, calls string
	}{
		{[]int{1, 2}, "", "Setup Map Map Cleanup Close"},
		{nil, "", "Setup Cleanup Close"},
		{[]int{1, 2}, "Setup", "Setup Close"},
		{[]int{1, 2}, "Map", "Setup Map Close"},
		{[]int{1, 2}, "panic in Map", "Setup Map Close"},
		{nil, "Cleanup", "Setup Cleanup Close"},
		{nil, "Close", "Setup Cleanup Close"},
	} {
		var calls []string
		b := pipeline.AddMapper(pipeline.From(pipeline.Slice(c.rows)), func() stage.Mapper[int64, int, int, int] {
			return traced{&calls, c.failIn}
		})
		_, err := job.Collect(t.Context(), b.Named("Traced"))
		Equal(t, strings.Join(calls, " "), "Close "+c.calls) // The plan has looked at one stage first.
		switch c.failIn {
		case "":
			OK(t, err)
		case "panic in Map":
			Fails(t, err, `stage "Traced", task 0`, "panic: boom", "lifecycle_test.go")
		default:
			Equal(t, errors.Is(err, os.ErrInvalid), true)
		}
	}
}

func TestASetupWithTheWrongSignatureIsAnError(t *testing.T) {
	b := pipeline.AddMapper(pipeline.From(pipeline.Slice([]int{})), func() stage.Mapper[int64, int, int, int] { return wrongSetup{} })
	_, err := job.Collect(t.Context(), b)
	Fails(t, err, "Setup method that would never be called")
}

func TestASharedBuilderRunsOnce(t *testing.T) {
	var mapped atomic.Int64
	shared := Generated(100, func(i int) (int, int) { return i % 2, int(mapped.Add(1)) })
	var sums, maxima, doubled []pipeline.Pair[int, int]
	summed := shared.AddReducer(stage.NewSumReducer)
	_, err := job.Run(t.Context(), pipeline.Together(
		summed.To(pipeline.Into(&sums)),
		shared.AddReducer(NewMaxReducer).To(pipeline.Into(&maxima)),
		pipeline.Union(summed, shared).AddReducer(stage.NewSumReducer).To(pipeline.Into(&doubled))))
	OK(t, err)
	Equal(t, fmt.Sprint(mapped.Load(), sums, maxima, doubled), "100 [{0 2500} {1 2550}] [{0 99} {1 100}] [{0 5000} {1 5100}]")
}

func spilling(out string) pipeline.Pipeline {
	return Generated(200_000, func(i int) (int, string) { return i * 7919 % 50_000, "some value" }).AddReducer(stage.NewIdentityReducer).
		To(files.WriteTSV(out))
}

func TestCancellingLeavesNothing(t *testing.T) {
	noLeaks(t)
	for _, during := range []string{"scratch", "spill", "unspill", "create", "write"} {
		dir := t.TempDir()
		ctx, cancel := context.WithCancel(t.Context())
		fs := &HookFS{Before: func(op, _ string) error {
			if op == during {
				cancel()
			}
			return nil
		}}
		result, err := job.Run(ctx, spilling(filepath.Join(dir, "out")), job.Memory(1<<20), job.Scratch(dir), OnFS(fs))
		cancel()
		if !errors.Is(err, context.Canceled) || result.Status != job.StatusKilled {
			t.Errorf("during %s: %v", during, err)
		}
		Equal(t, Tree(t, dir), nil)
	}
}

func TestScratchTroubleIsNamed(t *testing.T) {
	dir := t.TempDir()
	run := func(options ...job.Option) error {
		_, err := job.Run(t.Context(), spilling(filepath.Join(dir, "out")),
			append([]job.Option{job.Memory(1 << 20), job.Scratch(dir)}, options...)...)
		Equal(t, Tree(t, dir), nil)
		return err
	}
	for failing, cause := range map[string]error{"scratch": syscall.EACCES, "spill": syscall.ENOSPC} {
		fs := &HookFS{Before: func(op, _ string) error { return lo.Ternary(op == failing, cause, nil) }}
		Fails(t, run(OnFS(fs)), "scratch folder "+dir, cause.Error())
	}
	Fails(t, run(job.Scratch(filepath.Join(dir, "absent"))), "scratch folder", "absent")
	Fails(t, run(OnFS(&HookFS{Garble: func(read []byte) { read[len(read)/2] ^= 4 }})), job.ErrCorrupt.Error(), "spill file "+dir)
}

// A spill has no name, so the system reclaims a killed run's and no run can touch another's.
func TestSpillsHaveNoName(t *testing.T) {
	scratch := t.TempDir()
	var seen, looks atomic.Int64
	fs := &HookFS{Before: func(op, _ string) error {
		if op == "unspill" && looks.Add(1) == 1 && runtime.GOOS != "windows" {
			seen.Add(int64(len(lo.Must(os.ReadDir(scratch)))))
		}
		return nil
	}}
	_, err := job.Run(t.Context(), spilling(t.TempDir()), job.Memory(1<<20), job.Scratch(scratch), OnFS(fs))
	OK(t, err)
	if looks.Load() == 0 || seen.Load() != 0 {
		t.Errorf("%d reads of spills, with %d names in the folder", looks.Load(), seen.Load())
	}
}

func TestOnePipelineRunsManyTimesAtOnce(t *testing.T) {
	noLeaks(t)
	pool := lo.Must(job.NewPool(job.Memory(8<<20), job.Workers(2), job.OpenFiles(8)))
	b := Generated(20_000, func(i int) (int, int) { return i % 3, 1 }).AddReducer(stage.NewSumReducer)
	var group sync.WaitGroup
	for range 12 {
		group.Go(func() {
			if pairs, err := job.Collect(t.Context(), b, job.InPool(pool),
				ForceSpills(true)); !slices.Equal(ValuesOf(pairs), []int{6667, 6667, 6666}) {
				t.Error(pairs, err)
			}
		})
	}
	group.Wait()
}

func TestCodeThatIgnoresCancellationIsAbandoned(t *testing.T) {
	noLeaks(t)
	ctx, cancel := context.WithCancel(t.Context())
	release, late := make(chan struct{}), make(chan error)
	out := filepath.Join(t.TempDir(), "out")
	stuck := Ones(1).AddMapper(stage.MapFunc(func(c *stage.Context[int, int], _, _ int) error {
		cancel()
		<-release
		late <- c.Emit(1, 1)
		return nil
	}))
	_, err := job.Run(ctx, stuck.To(files.WriteTSV(out)), Configure(func(c *runmode.Options) { c.Grace = 20 * time.Millisecond }))
	Fails(t, err, "ignored cancellation", "lifecycle_test.go")
	close(release)
	Fails(t, <-late, "canceled")
	Equal(t, Tree(t, out), nil)
}

func endless(yield func(int) bool) {
	for i := 0; yield(i); {
		i++
	}
}

func TestBreakingOutOfAStreamEndsTheJob(t *testing.T) {
	noLeaks(t)
	next := 0
	for pair, err := range job.Stream(t.Context(), pipeline.From(pipeline.Seq(endless)), job.Memory(4<<20)) {
		OK(t, err)
		if pair.Value != next || pair.Key != int64(next) {
			t.Fatalf("row %d is %v", next, pair)
		}
		next++
		if next == 300_000 {
			break
		}
	}
}

func TestAStreamEndsWithTheJobsError(t *testing.T) {
	noLeaks(t)
	failing := iter.Seq2[int, error](func(yield func(int, error) bool) { _ = yield(1, nil) && yield(0, os.ErrClosed) })
	var last error
	for _, err := range job.Stream(t.Context(), pipeline.From(pipeline.SeqErr(failing))) {
		last = err
	}
	Equal(t, errors.Is(last, os.ErrClosed), true)
}

func TestASlowConsumerHoldsNoWorker(t *testing.T) {
	pool := lo.Must(job.NewPool(job.Memory(8<<20), job.Workers(1)))
	rows := 0
	for _, err := range job.Stream(t.Context(), Ones(1, 2, 3, 4, 5, 6).Reducers(20).AddReducer(stage.NewSumReducer), job.InPool(pool)) {
		OK(t, err)
		rows += len(collect(t, Ones("inner"), job.InPool(pool)))
	}
	Equal(t, rows, 6)
}

// ledger is a user's sink that notes its calls.
type ledger struct {
	calls  []string
	failIn string
}

func (l *ledger) call(name string) error { return traced{&l.calls, l.failIn}.call(name) }

func (l *ledger) NewWriter(context.Context, int) (pipeline.Writer[int64, string], error) {
	return l, nil
}

func (l *ledger) Write(_ int64, row string) error { return l.call(row) }

func (l *ledger) Close() error { return l.call("Close") }

func (l *ledger) Prepare(context.Context) error { return l.call("Prepare") }

func (l *ledger) Commit(context.Context) error { return l.call("Commit") }

func (l *ledger) Abort(context.Context) error { return l.call("Abort") }

func (l *ledger) sink() pipeline.Sink {
	return pipeline.NewSink("ledger", func(context.Context) (pipeline.Transaction[int64, string], error) { return l, nil })
}

func queried(rows ...string) pipeline.Source[string] {
	return pipeline.NewSource("query", func(context.Context) ([]pipeline.Split[string], error) {
		return []pipeline.Split[string]{{Read: func(_ context.Context, emit func(string) error) (err error) {
			for i := 0; i < len(rows) && err == nil; i++ {
				err = emit(rows[i])
			}
			return err
		}}}, nil
	})
}

func TestUsersSinksPrepareBeforeFilesCommit(t *testing.T) {
	for failIn, want := range map[string]string{
		"":        "a b Close Prepare Commit",
		"a":       "a Close Abort",
		"Prepare": "a b Close Prepare Abort",
	} {
		l, out, rows := &ledger{failIn: failIn}, t.TempDir(), pipeline.From(queried("a", "b"))
		_, err := job.Run(t.Context(), pipeline.Together(rows.To(l.sink()), rows.To(files.WriteTSV(out))))
		Equal(t, strings.Join(l.calls, " "), want)
		Equal(t, []bool{err == nil, len(Tree(t, out)) > 0}, []bool{failIn == "", failIn == ""})
	}
}

func collect[K, V any](t *testing.T, b pipeline.Builder[K, V], options ...job.Option) []pipeline.Pair[K, V] {
	t.Helper()
	pairs, err := job.Collect(t.Context(), b, options...)
	OK(t, err)
	return pairs
}

type wrongSetup struct{}

func (wrongSetup) Setup() error { return nil }

func (wrongSetup) Map(*stage.Context[int, int], int64, int) error { return nil }
