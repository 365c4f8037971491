// Command secondary_sort is MaxCompute's SecondarySort example. It copies a table
// of two BIGINT columns, grouped by the first and sorted by the second.
//
//	secondary_sort IN OUT
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"

	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/sortorder"
	"github.com/mr2/mr2/sqlmode"
	"github.com/mr2/mr2/stage"
	"github.com/mr2/mr2/table"
)

// pair holds NULL as nil, which sorts first.
type pair struct{ First, Second *int64 }

func bigint(f record.Field) *int64 {
	if f.IsNull() {
		return nil
	}
	return new(f.Bigint())
}

// toKey puts both numbers in the key, so that the shuffle sorts by both.
func toKey(c *stage.Context[pair, stage.None], _ int64, row record.Record) error {
	if row.Len() != 2 || row.At(0).Type() != record.Bigint || row.At(1).Type() != record.Bigint {
		return fmt.Errorf("the input is (%s), expected two BIGINT columns", row.Schema())
	}
	return c.Emit(pair{bigint(row.At(0)), bigint(row.At(1))}, stage.None{})
}

// inOrder is called once for each first number.
func inOrder(c *stage.Context[*int64, *int64], group pair, rows *stage.Values[pair, stage.None]) error {
	for range rows.All() {
		if err := c.Emit(group.First, rows.Key().Second); err != nil {
			return err
		}
	}
	return nil
}

func run(ctx context.Context, args []string) error {
	if len(args) != 2 {
		return errors.New("usage: secondary_sort IN OUT")
	}
	w, err := table.Open("")
	if err != nil {
		return err
	}
	in, inErr := table.ParseSpec(args[0])
	out, outErr := table.ParseSpec(args[1])
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	conf := job.NewConf(stage.MapFunc(toKey), stage.ReduceFunc(inOrder))
	conf.OutputKeySortColumns = []sortorder.Column{sortorder.Asc("First"), sortorder.Asc("Second")}
	conf.OutputGroupingColumns = []string{"First"}
	conf.AddInput(table.Read[record.Record](w, in.Table, table.In(in.Partition)), "")
	conf.Output = table.Write(w, out.Table, table.In(out.Partition))
	_, err = job.Run(ctx, conf.Pipeline(), sqlmode.Use(sqlmode.BySetting))
	return err
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "secondary_sort:", err)
		os.Exit(1)
	}
}
