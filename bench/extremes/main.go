//go:build unix

// Command extremes measures the peak memory of each format on awkward inputs, and how its time grows.
//
// Each job reads a folder, shuffles its rows and writes them in the same format, in a process of its own.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/samber/lo"
)

const allowanceMiB = 64

// child runs this program again, since a process's peak memory starts from its parent's and never falls.
func child(ctx context.Context, args ...string) (seconds float64, peakMiB int64, _ error) {
	command, start := exec.CommandContext(ctx, lo.Must(os.Executable()), append([]string{"-child"}, args...)...), time.Now()
	if printed, err := command.CombinedOutput(); err != nil {
		return 0, 0, fmt.Errorf("%v: %w: %s", args, err, printed)
	}
	peak := command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	return time.Since(start).Seconds(), peak >> lo.Ternary(runtime.GOOS == "darwin", 20, 10), nil
}

func measure(ctx context.Context, parent, shape, format string) (err error) {
	dir, err := os.MkdirTemp(parent, "mr2-extremes-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	var seconds []float64
	fmt.Printf("| %s | %s |", shape, format)
	for _, run := range []struct{ scale, budgetMiB int }{{1, 256}, {10, 256}, {10, 64}} {
		in := filepath.Join(dir, strconv.Itoa(run.scale))
		if _, missing := os.Stat(in); missing != nil {
			if _, _, err := child(ctx, shape, format, in, strconv.Itoa(run.scale)); err != nil {
				return err
			}
		}
		took, peak, err := child(ctx, shape, format, in, strconv.Itoa(run.budgetMiB), filepath.Join(dir, "out"))
		if err := errors.Join(err, os.RemoveAll(filepath.Join(dir, "out"))); err != nil {
			return err
		}
		seconds = append(seconds, took)
		if run.scale > 1 {
			fmt.Printf(" %d%s |", peak, lo.Ternary(peak > int64(run.budgetMiB+allowanceMiB), ", missed", ""))
		}
	}
	fmt.Printf(" %.2f | %.1f%s |\n", seconds[1], seconds[1]/seconds[0], lo.Ternary(seconds[1] > 13*seconds[0], ", missed", ""))
	return nil
}

func main() {
	dir, isChild := flag.String("dir", "/var/tmp",
		"where inputs and outputs are kept meanwhile"), flag.Bool("child", false, "for its own use")
	flag.Parse()
	ctx, args := context.Background(), flag.Args()
	if *isChild {
		shape, _ := lo.Find(shapes(), func(s shape) bool { return s.name == args[0] })
		if err := shape.run(ctx, args[1], args[2], lo.Must(strconv.Atoi(args[3])), flag.Arg(4)); err != nil {
			log.Fatal(err)
		}
		return
	}
	fmt.Print("| Input | Format | Peak at 256 MiB | Peak at 64 MiB | Time at 256 MiB, " +
		"s | Against a tenth of the input |\n|---|---|---|---|---|---|\n")
	for _, shape := range shapes() {
		for _, format := range []string{"tsv", "csv", "json", "parquet"} {
			if len(args) == 0 || slices.Contains(args, shape.name) {
				if err := measure(ctx, *dir, shape.name, format); err != nil {
					log.Fatal(err)
				}
			}
		}
	}
}
