package main

import (
	"io"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/s3"
	"github.com/mr2/mr2/sqlmode"
	"github.com/mr2/mr2/table"
)

// runner runs jobs under the flags that every command has.
type runner struct {
	memory             uint64
	workers            int
	scratch, warehouse string
}

func (r *runner) addFlags(flags *pflag.FlagSet) {
	flags.Func("memory", "the memory budget, a `size` such as 256MiB", func(size string) (err error) {
		r.memory, err = humanize.ParseBytes(size)
		return err
	})
	flags.IntVar(&r.workers, "workers", 0, "how many tasks run at once (default one for each core)")
	flags.StringVar(&r.scratch, "scratch", "", "the `folder` for spills")
}

func (r *runner) addWarehouseFlags(flags *pflag.FlagSet) {
	r.addFlags(flags)
	flags.StringVar(&r.warehouse, "warehouse", "", "the warehouse's `folder` (default $MR2_WAREHOUSE, or ./warehouse)")
}

func (r *runner) options() []job.Option {
	return []job.Option{job.Memory(int64(r.memory)), job.Workers(r.workers), job.Scratch(r.scratch), sqlmode.Use(sqlmode.BySetting), job.Storage(s3.Storage())}
}

func (r *runner) openWarehouse() (*table.Warehouse, error) {
	return table.OpenIn(s3.Storage(), r.warehouse)
}

func (r *runner) run(command *cobra.Command, p pipeline.Pipeline, options ...job.Option) (*job.Result, error) {
	running, err := job.Submit(command.Context(), p, append(r.options(), options...)...)
	if err != nil {
		return nil, err
	}
	return await(command, running)
}

func await(command *cobra.Command, running *job.Running) (*job.Result, error) {
	if isTerminal(command.ErrOrStderr()) {
		showProgress(command.ErrOrStderr(), running)
	}
	result, err := running.Wait()
	if blank := result.Counters[dataset.CounterGroup]["blank lines"]; err == nil && blank > 0 {
		command.PrintErrf("mr2: blank lines left out: %d\n", blank)
	}
	return result, err
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// showProgress draws a bar until the job ends.
func showProgress(terminal io.Writer, running *job.Running) {
	bars := mpb.New(mpb.WithOutput(terminal), mpb.WithWidth(60))
	bar := bars.AddBar(0, mpb.PrependDecorators(decor.Percentage(decor.WC{W: 5})), mpb.AppendDecorators(decor.Elapsed(decor.ET_STYLE_GO)))
	for ticks := time.Tick(100 * time.Millisecond); !running.IsComplete(); {
		stages := running.Snapshot().Stages
		bar.SetTotal(int64(lo.SumBy(stages, func(s job.Stage) int { return s.Tasks })), false)
		bar.SetCurrent(int64(lo.SumBy(stages, func(s job.Stage) int { return s.TasksDone })))
		select {
		case <-ticks:
		case <-running.Done():
		}
	}
	bar.Abort(true)
	bars.Wait()
}
