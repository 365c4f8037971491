//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/mr2/mr2/bench/internal/jobs"
)

// withAKill checks that each workload gives the local rows on a Spark that loses an executor.
func (b *bench) withAKill(ctx context.Context) error {
	header("Workload", "mr2 alone, s", "On Spark, with an executor killed, s", "Rows, the same in both")
	return b.eachPlain(ctx, jobs.Names(), func(alone side) error {
		alone.memory = tight
		hurt := alone
		hurt.flags, hurt.meanwhile = []string{"-spark", b.master}, killExecutor
		m, err := b.measure(ctx, alone, hurt)
		if err == nil {
			fmt.Printf("| %s | %.2f | %.1f | %d |\n", alone.workload, m[0].seconds, m[1].seconds, m[1].rows.Rows)
		}
		return err
	})
}

// killExecutor kills one below the process root, once its worker has been at work for a moment.
func killExecutor(ctx context.Context, root int, out string) error {
	const moment = 200 * time.Millisecond
	for executor := 0; ctx.Err() == nil; time.Sleep(moment) {
		if _, unfinished := os.Stat(filepath.Join(out, "_SUCCESS")); executor != 0 && unfinished != nil {
			return syscall.Kill(executor, syscall.SIGKILL)
		}
		listing, err := exec.Command("ps", "-A", "-o", "pid=,ppid=,comm=").Output()
		if err != nil {
			return err
		}
		executor = executorBelow(root, string(listing))
	}
	return errors.New("the job ended before an executor could be killed")
}

func executorBelow(root int, listing string) int {
	parents := map[int]int{}
	var executors []int
	for line := range strings.Lines(listing) {
		fields := strings.Fields(line)
		pid, _ := strconv.Atoi(fields[0])
		parents[pid], _ = strconv.Atoi(fields[1])
		if strings.Contains(line, "mr2-worker") {
			executors = append(executors, parents[pid])
		}
	}
	for _, executor := range executors {
		for pid := parents[executor]; pid > 1; pid = parents[pid] {
			if pid == root {
				return executor
			}
		}
	}
	return 0
}
