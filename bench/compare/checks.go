//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/bench/internal/data"
	"github.com/mr2/mr2/bench/internal/jobs"
	"github.com/mr2/mr2/bench/internal/tpch"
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
		if !slices.Contains(names, name) {
			continue
		}
		in, err := b.inputOf(ctx, name)
		if err == nil {
			err = check(side{program: "workload", workload: name, memory: ample, in: in})
		}
		if err = errors.Join(err, b.dropInputs()); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) inputOf(ctx context.Context, workload string) (string, error) {
	if slices.Contains(tpch.Names(), workload) {
		return b.tpch, nil
	}
	return b.generate(ctx, workload, b.scale, data.Plain)
}

// againstDuckDB prints a row for each workload, and draws their chart.
func (b *bench) againstDuckDB(ctx context.Context) error {
	header("Workload", "mr2, s", "DuckDB, s", "Ratio", "mr2 in 256 MiB, s", "Its peak there, MiB", "Parquet's size against DuckDB's")
	var bars []bar
	var logRatios, logSlowdowns []float64
	err := b.eachPlain(ctx, b.workloads, func(ours side) error {
		theirs, tightly := ours, ours
		theirs.program, tightly.memory = "duckdb", tight
		m, err := b.measure(ctx, ours, theirs, tightly)
		if err != nil {
			return err
		}
		ratio, size := m[0].seconds/m[1].seconds, ""
		if data.WritesParquet(ours.workload) {
			size = fmt.Sprintf("%.2f", float64(m[0].bytes)/float64(m[1].bytes))
		}
		if slices.Contains(tpch.Queries(), ours.workload) {
			logRatios = append(logRatios, math.Log(ratio))
			logSlowdowns = append(logSlowdowns, math.Log(m[2].seconds/m[0].seconds))
		}
		bars = append(bars, bar{ours.workload, ratio})
		fmt.Printf("| %s | %.2f | %.2f | **%.2f** | %.2f | %d | %s |\n",
			ours.workload, m[0].seconds, m[1].seconds, ratio, m[2].seconds, m[2].peakMiB, size)
		return nil
	})
	if err == nil && len(logRatios) > 0 {
		fmt.Printf("\nThe %d queries' geometric mean is %.2f of DuckDB's time. In 256 MiB they take %.2f times as long as in 4 GiB.\n",
			len(logRatios), math.Exp(lo.Mean(logRatios)), math.Exp(lo.Mean(logSlowdowns)))
	}
	if err != nil || b.chart == "" {
		return err
	}
	return os.WriteFile(b.chart, drawChart(bars), 0o666)
}

// pair prints a row for two sides: their times, and the second as a multiple of the first.
func (b *bench) pair(ctx context.Context, first, second side) error {
	m, err := b.measure(ctx, first, second)
	if err == nil {
		fmt.Printf("| %s | %.2f | %.2f | **%.2f** | %d | %d |\n",
			first.workload, m[0].seconds, m[1].seconds, m[1].seconds/m[0].seconds, m[0].peakMiB, m[1].peakMiB)
	}
	return err
}

func pairHeader(first, second, ratio string) {
	header("Workload", first+", s", second+", s", ratio, first+", MiB", second+", MiB")
}

func (b *bench) cores(ctx context.Context) error {
	pairHeader("2 cores", "1 core", "Speed-up")
	return b.eachPlain(ctx, b.workloads, func(two side) error {
		two.outputs = b.ramDisk
		one := two
		one.env, two.env = []string{"GOMAXPROCS=1"}, []string{"GOMAXPROCS=2"}
		return b.pair(ctx, two, one)
	})
}

func (b *bench) records(ctx context.Context) error {
	pairHeader("Structs", "Records", "Ratio")
	return b.eachPlain(ctx, jobs.OnRecords(), func(structs side) error {
		records := structs
		records.workload += "-records"
		return b.pair(ctx, structs, records)
	})
}

func (b *bench) tenfold(ctx context.Context) error {
	pairHeader("Scale 1", "Scale 10", "Ratio")
	return b.eachPlain(ctx, []string{"sort", "aggregate", "join", "shipping"}, func(small side) (err error) {
		small.memory = tight
		large := small
		if large.in, err = b.generate(ctx, small.workload, 10*b.scale, data.Plain); err != nil {
			return err
		}
		return b.pair(ctx, small, large)
	})
}

func (b *bench) shapes(ctx context.Context) error {
	header("Workload", "Shape", "Time per byte against plain", "Peak at 256 MiB")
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
			fmt.Printf("| %s | %s | **%.2f** | %d |\n",
				plain.workload, shape, m[1].seconds/inputSize(shaped)/(m[0].seconds/inputSize(plain)), m[1].peakMiB)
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
