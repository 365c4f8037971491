//go:build unix

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/mr2/mr2/bench/internal/data"
	"github.com/mr2/mr2/bench/internal/jobs"
)

type bench struct {
	dir, tpch, chart, ramDisk, master string
	scale                             float64
	runs                              int
	workloads                         []string
}

// side is one way to run a workload.
type side struct {
	// program is a folder of bench, or sparkSQL.
	program, workload, memory string
	in                        string
	flags, env                []string
	// outputs is where the output goes, if not beside the input.
	outputs string
	// meanwhile, if set, runs beside the process until its context ends.
	meanwhile func(ctx context.Context, pid int, out string) error
}

type measurement struct {
	seconds float64
	peakMiB int64
	rows    data.Digest
	bytes   int64
}

// command builds a program of bench on first use.
func (b *bench) command(ctx context.Context, program string, args ...string) (*exec.Cmd, error) {
	if program == sparkSQL {
		return b.sparkSQLCommand(ctx, args)
	}
	binary := filepath.Join(b.dir, program+".bin")
	if _, err := os.Stat(binary); err != nil {
		if err := finish(exec.CommandContext(ctx, "go", "build", "-o", binary, "github.com/mr2/mr2/bench/"+program)); err != nil {
			return nil, err
		}
	}
	return exec.CommandContext(ctx, binary, args...), nil
}

func finish(command *exec.Cmd) error {
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", command, err, output)
	}
	return nil
}

func (s side) run(ctx context.Context, command *exec.Cmd, out string) error {
	if s.meanwhile == nil {
		return finish(command)
	}
	command.Stderr = os.Stderr
	if err := command.Start(); err != nil {
		return err
	}
	ctx, end := context.WithCancel(ctx)
	result := make(chan error)
	go func() { result <- s.meanwhile(ctx, command.Process.Pid, out) }()
	err := command.Wait()
	end()
	return errors.Join(err, <-result)
}

// generate makes an input in another process, because a child's peak memory starts from its parent's.
func (b *bench) generate(ctx context.Context, workload string, scale float64, shape data.Shape) (string, error) {
	in := filepath.Join(b.dir, "in", fmt.Sprint(workload, "-", shape, "-", scale))
	command, err := b.command(ctx, "generate", "-out", in, "-scale", fmt.Sprint(scale), "-shape", string(shape), workload)
	if err != nil {
		return "", err
	}
	if err = finish(command); err == nil && slices.Contains(jobs.Field(), workload) {
		if command, err = b.command(ctx, "duckdb", "-rewrite", "-in", in); err == nil {
			err = finish(command)
		}
	}
	return in, err
}

// dropInputs keeps the disk and the page cache free for the next ones.
func (b *bench) dropInputs() error { return os.RemoveAll(filepath.Join(b.dir, "in")) }

// measure runs the sides in turns, and returns each one's median time and highest peak.
func (b *bench) measure(ctx context.Context, sides ...side) ([]measurement, error) {
	results, times := make([]measurement, len(sides)), make([][]float64, len(sides))
	for run := range b.runs {
		for i, s := range sides {
			m, err := b.once(ctx, s, run == 0)
			if err != nil {
				return nil, err
			}
			times[i] = append(times[i], m.seconds)
			slices.Sort(times[i])
			results[i] = measurement{
				times[i][len(times[i])/2], max(m.peakMiB, results[i].peakMiB), cmp.Or(results[i].rows, m.rows), m.bytes,
			}
		}
	}
	for i, s := range sides {
		if first := slices.IndexFunc(sides, func(other side) bool { return other.in == s.in }); results[i].rows != results[first].rows {
			return nil, fmt.Errorf("%v wrote other rows than %v: %v, not %v", s, sides[first], results[i].rows, results[first].rows)
		}
	}
	return results, nil
}

func (b *bench) once(ctx context.Context, s side, digest bool) (m measurement, err error) {
	parent, err := os.MkdirTemp(cmp.Or(s.outputs, b.dir), "mr2-out-")
	if err != nil {
		return m, err
	}
	defer func() {
		err = errors.Join(err, os.RemoveAll(parent))
		syscall.Sync() // The next run must not pay for this one's deletions.
	}()
	out := filepath.Join(parent, "out")
	command, err := b.command(ctx, s.program,
		slices.Concat([]string{"-in", s.in, "-out", out, "-memory", s.memory, "-scratch", b.dir}, s.flags, []string{s.workload})...)
	if err != nil {
		return m, err
	}
	command.Env = append(os.Environ(), s.env...)
	start := time.Now()
	if err := s.run(ctx, command, out); err != nil {
		return m, err
	}
	m.seconds = time.Since(start).Seconds()
	if usage, ok := command.ProcessState.SysUsage().(*syscall.Rusage); ok {
		m.peakMiB = usage.Maxrss >> 10
		if runtime.GOOS == "darwin" { // There it is in bytes.
			m.peakMiB >>= 10
		}
	}
	if m.bytes, err = sizeOf(out); err == nil && digest {
		m.rows, err = b.digest(ctx, out, s.workload)
	}
	return m, err
}

func (b *bench) digest(ctx context.Context, out, workload string) (d data.Digest, _ error) {
	if !data.WritesParquet(workload) {
		return data.DigestOf(out, workload)
	}
	command, err := b.command(ctx, "duckdb", "-digest", "-out", out)
	if err != nil {
		return d, err
	}
	printed, err := command.Output()
	if err == nil {
		_, err = fmt.Sscan(string(printed), &d.Rows, &d.Sum)
	}
	return d, err
}

func sizeOf(dir string) (size int64, err error) {
	err = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += info.Size()
		}
		return err
	})
	return size, err
}
