//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/bench/internal/data"
	"github.com/mr2/mr2/bench/internal/jobs"
)

const (
	ample = "4GiB"
	tight = "256MiB"
)

func header(columns ...string) {
	fmt.Printf("| %s |\n|%s\n", strings.Join(columns, " | "), strings.Repeat("---|", len(columns)))
}

// eachPlain calls check with the plain input of each chosen workload that is among names.
func (b *bench) eachPlain(ctx context.Context, names []string, check func(plain side) error) error {
	for _, name := range b.workloads {
		if !slices.Contains(jobs.Names(), name) {
			return fmt.Errorf("there is no workload %q", name)
		} else if !slices.Contains(names, name) {
			continue
		}
		in, err := b.generate(ctx, name, b.scale, data.Plain)
		if err == nil {
			err = check(side{program: "workload", workload: name, memory: ample, in: in})
		}
		if err = errors.Join(err, b.dropInputs()); err != nil {
			return err
		}
	}
	return nil
}

// targets returns the shares of DuckDB's time that a workload should stay within, at each budget.
func targets(workload string) [2]float64 {
	return map[string][2]float64{
		"wordcount": {0.9, 0.9}, "aggregate": {0.5, 0.55}, "sessions": {0.4, 0.5}, "sort": {0.55, 0.6}, "join": {0.6, 0.65}, "split": {0.5, 0.6},
	}[workload]
}

func (b *bench) againstDuckDB(ctx context.Context) error {
	header("Workload", "Budget", "mr2, s", "DuckDB, s", "Ratio", "Target", "mr2 peak, MiB", "DuckDB peak, MiB")
	var bars []bar
	err := b.eachPlain(ctx, jobs.Names(), func(ours side) error {
		for i, memory := range []string{ample, tight} {
			ours.memory = memory
			theirs := ours
			if theirs.program = "duckdb"; ours.workload == "split" { // It runs out of memory with less.
				theirs.memory = ample
			}
			m, err := b.measure(ctx, ours, theirs)
			if err != nil {
				return err
			}
			ratio, target := m[0].seconds/m[1].seconds, targets(ours.workload)[i]
			bars = append(bars, bar{ours.workload + ", " + memory, ratio, target})
			fmt.Printf("| %s | %s | %.2f | %.2f | **%.2f** | %.2f%s | %d | %d |\n",
				ours.workload, memory, m[0].seconds, m[1].seconds, ratio, target, lo.Ternary(ratio > target, ", missed", ""), m[0].peakMiB, m[1].peakMiB)
		}
		return nil
	})
	if err != nil || b.chart == "" {
		return err
	}
	return os.WriteFile(b.chart, drawChart(bars), 0o666)
}

// pair prints a row for two sides: their times, and the second as a multiple of the first.
func (b *bench) pair(ctx context.Context, first, second side) error {
	m, err := b.measure(ctx, first, second)
	if err == nil {
		fmt.Printf("| %s | %.2f | %.2f | **%.2f** | %d | %d |\n", first.workload, m[0].seconds, m[1].seconds, m[1].seconds/m[0].seconds, m[0].peakMiB, m[1].peakMiB)
	}
	return err
}

func pairHeader(first, second, ratio string) {
	header("Workload", first+", s", second+", s", ratio, first+", MiB", second+", MiB")
}

func (b *bench) cores(ctx context.Context) error {
	pairHeader("2 cores", "1 core", "Speed-up (target 1.8)")
	return b.eachPlain(ctx, jobs.Names(), func(two side) error {
		two.outputs = b.ramDisk
		one := two
		one.env, two.env = []string{"GOMAXPROCS=1"}, []string{"GOMAXPROCS=2"}
		return b.pair(ctx, two, one)
	})
}

func (b *bench) records(ctx context.Context) error {
	pairHeader("Structs", "Records", "Ratio (limit 1.5)")
	return b.eachPlain(ctx, jobs.OnRecords(), func(structs side) error {
		records := structs
		records.workload += "-records"
		return b.pair(ctx, structs, records)
	})
}

func (b *bench) tenfold(ctx context.Context) error {
	pairHeader("Scale 1", "Scale 10", "Ratio (limit 13)")
	return b.eachPlain(ctx, []string{"sort", "aggregate"}, func(small side) (err error) {
		small.memory = tight
		large := small
		if large.in, err = b.generate(ctx, small.workload, 10*b.scale, data.Plain); err != nil {
			return err
		}
		return b.pair(ctx, small, large)
	})
}

func (b *bench) shapes(ctx context.Context) error {
	header("Workload", "Shape", "Time per byte against plain (limit 2)", "Peak at 256 MiB")
	return b.eachPlain(ctx, []string{"sort", "aggregate"}, func(plain side) error {
		plain.memory = tight
		for _, shape := range data.Shapes()[1:] {
			if shape == data.LongValues && plain.workload != "sort" {
				continue
			}
			in, err := b.generate(ctx, plain.workload, b.scale, shape)
			if err != nil {
				return err
			}
			shaped := plain
			shaped.in = in
			m, err := b.measure(ctx, plain, shaped)
			if err != nil {
				return err
			}
			fmt.Printf("| %s | %s | **%.2f** | %d |\n", plain.workload, shape, m[1].seconds/inputSize(shaped)/(m[0].seconds/inputSize(plain)), m[1].peakMiB)
			if err := os.RemoveAll(in); err != nil {
				return err
			}
		}
		return nil
	})
}

func inputSize(s side) float64 {
	return float64(lo.Must(os.Stat(filepath.Join(s.in, s.workload+".tsv"))).Size())
}
