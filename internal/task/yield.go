package task

import (
	"runtime"
	"time"
)

// yielder lets other goroutines run between a task's batches. While all cores are busy, the collector otherwise waits
// for a preemption, with write barriers on. That costs a job on strings a twentieth of its time.
type yielder struct {
	rows int
	next time.Time
}

func (y *yielder) pass(rows int) {
	// Where others keep the core for long, the task gives up no more than this share of its time.
	const rowsPerTurn, share = 4096, 8
	if y.rows += rows; y.rows < rowsPerTurn {
		return
	}
	y.rows = 0
	if start := time.Now(); start.After(y.next) {
		runtime.Gosched()
		y.next = start.Add(share * time.Since(start))
	}
}
