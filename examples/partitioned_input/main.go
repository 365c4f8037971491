// Command partitioned_input counts the values in some partitions of a table, in
// both ways that MaxCompute's page on partitioned input shows.
//
//	partitioned_input 'input_table|pt=123456' 'output_table|ds=654321'   one partition, known beforehand
//	partitioned_input -since pt=123456 input_table wc_out                those that a function picks
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"

	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/sqlmode"
	"github.com/mr2/mr2/stage"
	"github.com/mr2/mr2/table"
)

func tokenize(c *stage.Context[string, int64], _ int64, row record.Record) error {
	c.Counter("rows", table.Partition(c.Input().Partition()).String()).Add(1)
	for i := range row.Len() {
		if err := c.Emit(row.At(i).String(), 1); err != nil {
			return err
		}
	}
	return nil
}

const usage = "usage: partitioned_input [-since COLUMN=VALUE] 'IN[|a=1]' 'OUT[|a=1]'"

func run(ctx context.Context, args []string, stdout io.Writer) error {
	flags := flag.NewFlagSet("partitioned_input", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	since := flags.String("since", "", "")
	if err := flags.Parse(args); err != nil || flags.NArg() != 2 {
		return errors.New(usage)
	}
	w, err := table.Open("")
	in, inErr := table.ParseSpec(flags.Arg(0))
	out, outErr := table.ParseSpec(flags.Arg(1))
	if err := errors.Join(err, inErr, outErr); err != nil {
		return err
	}
	choice := []table.Option{table.In(in.Partition)}
	if *since != "" {
		column, first, _ := strings.Cut(*since, "=")
		if d, err := w.Describe(ctx, in.Table); err == nil && d.PartitionBy.Index(column) < 0 {
			return fmt.Errorf("table %s has no partition column %q", d.Name, column)
		}
		choice = append(choice, table.Where(func(p table.Partition) bool { return p[strings.ToLower(column)] >= first }))
	}

	conf := job.NewConf(stage.MapFunc(tokenize), stage.NewSumReducer[string, int64])
	conf.Combiner = stage.NewSumReducer
	conf.AddInput(table.Read[record.Record](w, in.Table, choice...), "")
	conf.Output = table.Write(w, out.Table, table.In(out.Partition))
	result, err := job.Run(ctx, conf.Pipeline(), sqlmode.Use(sqlmode.BySetting))
	if err != nil {
		return err
	}
	for _, partition := range slices.Sorted(maps.Keys(result.Counters["rows"])) {
		fmt.Fprintf(stdout, "%s\t%d rows\n", partition, result.Counters["rows"][partition])
	}
	return nil
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "partitioned_input:", err)
		os.Exit(1)
	}
}
