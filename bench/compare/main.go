//go:build unix

// Command compare measures the workloads beside DuckDB and prints Markdown tables.
//
// Each side runs in its own process, in turns, on the same cached files, and
// syncs its output. A time is the median of the runs, and is reported only if
// both sides wrote the same rows.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/bench/internal/jobs"
	"github.com/mr2/mr2/bench/internal/tpch"
)

func chooseWorkloads(named []string, hasTables bool) ([]string, error) {
	known := jobs.Names()
	if hasTables {
		known = append(known, tpch.Names()...)
	}
	for _, name := range named {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("there is no workload %q; those of TPC-H need -tpch", name)
		}
	}
	return lo.Ternary(len(named) > 0, named, known), nil
}

func run(ctx context.Context) (err error) {
	b := &bench{}
	parent := flag.String("dir", "/var/tmp", "where inputs and outputs are kept meanwhile")
	flag.Float64Var(&b.scale, "scale", 1, "the size of the inputs")
	flag.StringVar(&b.tpch, "tpch", "", "a folder with TPC-H's tables, such as lineitem.parquet, for q1 to q22 and denormalize")
	flag.IntVar(&b.runs, "runs", 3, "how often each side runs")
	flag.StringVar(&b.chart, "chart", "", "an SVG file for the chart of the check duckdb")
	flag.StringVar(&b.ramDisk, "ramdisk", "/dev/shm", "where the check cores writes, so that syncing does not count")
	flag.StringVar(&b.master, "spark", "local-cluster[2,1,1024]", "the master of the checks spark and kill")
	names := flag.String("checks", "duckdb", "any of duckdb, cores, shapes, records, scale, sql, spark and kill, with commas")
	flag.Parse()
	if b.workloads, err = chooseWorkloads(flag.Args(), b.tpch != ""); err != nil {
		return err
	}
	if b.runs < 1 {
		return errors.New("there must be at least one run")
	}
	if b.dir, err = os.MkdirTemp(*parent, "mr2-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.dir)) }()
	checks := map[string]func(context.Context) error{
		"duckdb": b.againstDuckDB, "cores": b.cores, "shapes": b.shapes, "records": b.records, "scale": b.tenfold,
		"sql": b.sqlMode, "spark": b.onSpark, "kill": b.withAKill,
	}
	for name := range strings.SplitSeq(*names, ",") {
		if checks[name] == nil {
			return fmt.Errorf("there is no check %q", name)
		}
		if err := checks[name](ctx); err != nil {
			return err
		}
		fmt.Println()
	}
	return nil
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(1)
	}
}
