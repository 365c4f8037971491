//go:build linux

// Command soak runs many jobs in one pool, kills some and makes some panic. It fails
// unless every other result is right and the process holds no more than it began with.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/jobview"
	"github.com/mr2/mr2/partitioner"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

type fate int

const (
	killed fate = iota
	panics
	fates = 10
)

type soak struct {
	dir     string
	options []job.Option
	spills  atomic.Int64
}

type row struct {
	Key int
	Sum int64
}

// sums adds the numbers below n by their remainder, each padded so that the shuffles spill.
func sums(n, keys int, meddle func(c stage.Task, stage, position int)) pipeline.Builder[int, int64] {
	type padded struct {
		N       int64
		Padding string
	}
	padding := strings.Repeat("x", 200)
	numbers := pipeline.From(pipeline.Slice(make([]stage.None, n)))
	spread := pipeline.AddMapper(numbers, stage.MapFunc(func(c *stage.Context[int, padded], i int64, _ stage.None) error {
		meddle(c, 0, int(i)*keys/n)
		return c.Emit(int(i)%keys, padded{i, padding})
	}))
	return pipeline.AddReducer(spread,
		stage.ReduceFunc(func(c *stage.Context[int, int64], key int, values *stage.Values[int, padded]) (err error) {
			meddle(c, 1, key)
			for value := range values.All() {
				err = c.Emit(key, value.N)
			}
			return err
		})).Combine(stage.Sum).Partition(partitioner.TotalOrder()).AddReducer(stage.NewIdentityReducer)
}

func (s *soak) runJob(ctx context.Context, number int) error {
	random := rand.New(rand.NewPCG(1, uint64(number)))
	n, keys := 1000<<random.IntN(9), 1+random.IntN(1000)
	end, atStage, atPosition := fate(number%fates), random.IntN(2), random.IntN(keys)
	reached := make(chan struct{})
	signal := sync.OnceFunc(func() { close(reached) })
	out := filepath.Join(s.dir, strconv.Itoa(number))
	running, err := job.Submit(ctx, sums(n, keys, func(c stage.Task, stage, position int) {
		if here := stage == atStage && position == atPosition; here && end == panics {
			panic("on purpose")
		} else if here && end == killed {
			signal()
			<-c.Context().Done()
		}
	}).To(files.WriteTSV(out)).SplitSize(1<<20), s.options...)
	if err != nil {
		return err
	}
	select {
	case <-reached:
		running.Kill()
	case <-running.Done():
	}
	result, err := running.Wait()
	s.spills.Add(lo.SumBy(result.Stages, func(s job.Stage) int64 { return s.Spills }))
	if end == killed && errors.Is(err, job.ErrKilled) || end == panics && strings.Contains(result.Error, "panic: on purpose") {
		return nil
	} else if err != nil || end <= panics {
		return fmt.Errorf("job %d ended as %s: %s", number, result.Status, result.Error)
	}
	want := lo.Times(keys, func(key int) row { return row{Key: key} })
	for i := range n {
		want[i%keys].Sum += int64(i)
	}
	got, err := job.Collect(ctx, pipeline.From(files.ReadTSV[row](out)), s.options...)
	if err == nil && !slices.EqualFunc(got, want, func(a pipeline.Pair[int64, row], b row) bool { return a.Value == b }) {
		err = fmt.Errorf("job %d has wrong rows", number)
	}
	return errors.Join(err, os.RemoveAll(out))
}

// holdings are what the process has. Scratch files have no name, so they show as open files.
type holdings struct{ Goroutines, OpenFiles, Entries, HeapMiB, ResidentMiB, PeakMiB int }

func (s *soak) holdings() holdings {
	time.Sleep(100 * time.Millisecond) // A goroutine outlives the channel that it closes last.
	debug.FreeOSMemory()
	var heap runtime.MemStats
	runtime.ReadMemStats(&heap)
	status := lo.Must(os.ReadFile("/proc/self/status"))
	mebibytes := func(name string) int {
		return lo.Must(strconv.Atoi(string(regexp.MustCompile(name + `:\s*(\d+) kB`).FindSubmatch(status)[1]))) >> 10
	}
	return holdings{
		runtime.NumGoroutine(), len(lo.Must(os.ReadDir("/proc/self/fd"))), len(lo.Must(os.ReadDir(s.dir))),
		int(heap.HeapAlloc >> 20), mebibytes("RssAnon"), mebibytes("VmHWM"),
	}
}

func run() (err error) {
	const budgetMiB, slackMiB = 256, 64
	jobs, atOnce := flag.Int("jobs", 1000, "how many jobs to run"), flag.Int("at-once", 20, "how many run at a time")
	flag.Parse()
	s := &soak{}
	if s.dir, err = os.MkdirTemp("", "mr2-soak-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(s.dir)) }()
	s.options = []job.Option{
		job.InPool(lo.Must(job.NewPool(job.Memory(budgetMiB << 20)))), job.Scratch(s.dir), jobview.NewHandler(20).Watch(),
	}
	before, start := s.holdings(), time.Now()
	group, ctx := errgroup.WithContext(context.Background())
	group.SetLimit(*atOnce)
	for number := range *jobs {
		group.Go(func() error { return s.runJob(ctx, number) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	after := s.holdings()
	fmt.Printf("%d jobs in %s, with %d spills\nbefore: %+v\nafter:  %+v\n",
		*jobs, time.Since(start).Round(time.Second), s.spills.Load(), before, after)
	if after.Goroutines > before.Goroutines || after.OpenFiles > before.OpenFiles || after.Entries > 0 ||
		after.HeapMiB > before.HeapMiB+2 || after.ResidentMiB > before.ResidentMiB+16 || after.PeakMiB > budgetMiB+slackMiB {
		return errors.New("the process holds more than it began with, or peaked past its budget")
	}
	return nil
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "soak:", err)
		os.Exit(1)
	}
}
