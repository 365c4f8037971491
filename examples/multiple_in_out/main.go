// Command multiple_in_out is MaxCompute's MultipleInOut example. It counts the
// values of its input tables, and sends each count to one of three outputs.
//
//	multiple_in_out wc_in1,wc_in2 'out,parts|a=1/b=1|out1,parts|a=2/b=2|out2'
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"

	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/sqlmode"
	"github.com/mr2/mr2/stage"
	"github.com/mr2/mr2/table"
)

type count struct {
	Key string
	Cnt int64
}

func tokenize(c *stage.Context[string, int64], _ int64, row record.Record) error {
	for i := range row.Len() {
		if row.At(i).IsNull() {
			c.Counter("multiple_in_out", "NULL values").Add(1)
		} else if err := c.Emit(row.At(i).String(), 1); err != nil {
			return err
		}
	}
	return nil
}

var (
	out1 = stage.NewOutput[count]("out1")
	out2 = stage.NewOutput[count]("out2")
)

type sumReducer struct{}

func newSumReducer() stage.Reducer[string, int64, string, int64] { return sumReducer{} }

func (sumReducer) Reduce(c *stage.Context[string, int64], word string, ones *stage.Values[string, int64]) error {
	var total int64
	for one := range ones.All() {
		total += one
	}
	switch total % 3 {
	case 1:
		return out1.Write(c, count{word, total})
	case 2:
		return out2.Write(c, count{word, total})
	}
	return c.Emit(word, total)
}

func (sumReducer) Cleanup(c *stage.Context[string, int64]) error {
	return errors.Join(c.Emit("default", 1), out1.Write(c, count{"out1", 1}), out2.Write(c, count{"out2", 1}))
}

func run(ctx context.Context, args []string) error {
	if len(args) != 2 {
		return errors.New("usage: multiple_in_out IN[,IN] OUT[,OUT], each like table|a=1/b=1|label")
	}
	w, err := table.Open("")
	if err != nil {
		return err
	}
	conf := job.NewConf(stage.MapFunc(tokenize), newSumReducer)
	for text := range strings.SplitSeq(args[0], ",") {
		spec, err := table.ParseSpec(text)
		if err != nil {
			return err
		}
		conf.AddInput(table.Read[record.Record](w, spec.Table, table.In(spec.Partition)), spec.Label)
	}
	labels := map[string]bool{}
	for text := range strings.SplitSeq(args[1], ",") {
		spec, err := table.ParseSpec(text)
		if err != nil {
			return err
		} else if labels[spec.Label] {
			return fmt.Errorf("two outputs have the label %q", spec.Label)
		}
		labels[spec.Label] = true
		sink := table.Write(w, spec.Table, table.In(spec.Partition))
		if spec.Label == "" {
			conf.Output = sink
		} else {
			conf.AddOutput(stage.NewOutput[count](spec.Label), sink)
		}
	}
	_, err = job.Run(ctx, conf.Pipeline(), sqlmode.Use(sqlmode.BySetting))
	return err
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "multiple_in_out:", err)
		os.Exit(1)
	}
}
