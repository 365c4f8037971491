//go:build unix

package main

import (
	"cmp"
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

// targets returns the shares of DuckDB's time that a workload should stay within, at each budget. A field
// workload has none at the tight one, where it should take at most slowdown times its own time.
func targets(workload string) [2]float64 {
	return map[string][2]float64{
		"wordcount": {0.8, 0.8}, "aggregate": {0.45, 0.4}, "sessions": {0.35, 0.35}, "sort": {0.45, 0.45}, "join": {0.5, 0.4}, "split": {0.4, 0.45},
		"pricing": {2.5}, "shipping": {2}, "stations": {0.45}, "convert": {0.7}, "events": {0.6}, "upsert": {0.9},
	}[workload]
}

const slowdown = 1.5

func (b *bench) againstDuckDB(ctx context.Context) error {
	header("Workload", "mr2, s", "DuckDB, s", "Ratio", "Target", "Ratio at 256 MiB", "Target", "mr2's peak there, MiB", "Parquet's size against DuckDB's")
	var bars []bar
	err := b.eachPlain(ctx, jobs.Names(), func(ours side) error {
		theirs, tightly, target := ours, ours, targets(ours.workload)
		theirs.program, tightly.memory = "duckdb", tight
		sides := []side{ours, theirs, tightly}
		if target[1] != 0 && ours.workload != "split" { // DuckDB runs out of memory on that one.
			theirs.memory = tight
			sides = append(sides, theirs)
		}
		m, err := b.measure(ctx, sides...)
		if err != nil {
			return err
		}
		ratio, tightRatio, size := m[0].seconds/m[1].seconds, m[2].seconds/m[len(m)/4*2+1].seconds, ""
		if data.WritesParquet(ours.workload) {
			size = fmt.Sprintf("%.2f", float64(m[0].bytes)/float64(m[1].bytes))
		}
		bars = append(bars, bar{ours.workload, ratio, target[0]})
		fmt.Printf("| %s | %.2f | %.2f | %s | %s | %d | %s |\n", ours.workload, m[0].seconds, m[1].seconds,
			judged(ratio, target[0]), judged(tightRatio, cmp.Or(target[1], slowdown*ratio)), m[2].peakMiB, size)
		return nil
	})
	if err != nil || b.chart == "" {
		return err
	}
	return os.WriteFile(b.chart, drawChart(bars), 0o666)
}

func judged(ratio, target float64) string {
	if math.Round(100*ratio) > math.Round(100*target) {
		return fmt.Sprintf("**%.2f** | %.2f, missed", ratio, target)
	}
	return fmt.Sprintf("**%.2f** | %.2f", ratio, target)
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
