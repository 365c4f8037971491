package main

import (
	"io"
	"os"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/progressbar"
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
	return []job.Option{
		job.Memory(int64(r.memory)), job.Workers(r.workers), job.Scratch(r.scratch), sqlmode.Use(sqlmode.BySetting),
		job.Storage(s3.Storage()),
	}
}

func (r *runner) openWarehouse() (*table.Warehouse, error) {
	return table.OpenIn(s3.Storage(), r.warehouse)
}

func (r *runner) run(command *cobra.Command, p pipeline.Pipeline, options ...job.Option) (*job.Result, error) {
	result, err := job.Run(command.Context(), p,
		slices.Concat(r.options(), options, []job.Option{progressbar.On(command.ErrOrStderr())})...)
	if result == nil {
		return nil, err
	}
	if blank := result.Counters[dataset.CounterGroup]["blank lines"]; err == nil && blank > 0 {
		command.PrintErrf("mr2: blank lines left out: %d\n", blank)
	}
	return result, err
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
