package engine

import (
	"cmp"
	"sync"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/task"
)

// Volume counts the bytes that tasks read, from sources and from shuffles.
type Volume struct{ Bytes, DoneBytes, ReusedBytes int64 }

// volume is called with the lock held. It also returns the time that the slowest running task still needs.
func (r *recorder) volume() (w Volume, slowestLeft time.Duration) {
	taskBytes := map[int]int64{}
	for id, head := range r.heads {
		p, s := *head, r.plan.Stages[id]
		if s.Shuffle != nil && p.Tasks > 0 {
			if sent, known := r.bytesInto(s); known && r.phases[id] == nil {
				p.bytes = sent
			}
			p.doneBytes, p.reusedBytes = share(p.bytes, p.Done, p.Tasks), share(p.bytes, p.Reused, p.Tasks)
			taskBytes[id] = share(p.bytes, 1, p.Tasks)
		}
		w.Bytes, w.DoneBytes, w.ReusedBytes = w.Bytes+p.bytes, w.DoneBytes+p.doneBytes, w.ReusedBytes+p.reusedBytes
	}
	for t, running := range r.running {
		done := r.partDone(t, running)
		w.DoneBytes += int64(done * float64(cmp.Or(taskBytes[running.Stage], running.size)))
		if done > 0 {
			slowestLeft = max(slowestLeft, time.Duration(float64(time.Since(running.Start))*(1-done)/done))
		}
	}
	w.Bytes = max(w.Bytes, w.DoneBytes)
	return w, slowestLeft
}

// partDone returns the part of its input that a running task is through with.
func (r *recorder) partDone(t *task.Task, running *runningTask) float64 {
	const almost = 0.99
	s, advance := r.plan.Stages[running.Stage], t.Advance()
	done := float64(advance.Bytes) / float64(max(1, running.size))
	if s.Shuffle != nil && s.Join == nil { // It has all its bytes at once, which tell how many records it has.
		bytes, _ := r.bytesInto(s)
		records := float64(r.state.Stages[s.ID].Hot.Of) * float64(advance.Bytes) / float64(max(1, bytes))
		done = lo.Ternary(records > 0, float64(advance.Rows)/records, 0)
	}
	return min(almost, done)
}

// bytesInto projects a shuffle's size from the tasks that have written to it.
func (r *recorder) bytesInto(s *plan.Stage) (bytes int64, known bool) {
	for _, in := range s.Inputs {
		p := r.state.Progress[in.ID]
		sent, known := share(r.state.Stages[in.ID].BytesOut, p.Tasks, max(1, p.Done)), p.Done > 0
		if in.Node.Kind == plan.Union {
			sent, known = r.bytesInto(in)
		}
		bytes += sent
		if !known {
			return 0, false
		}
	}
	return bytes, true
}

func share(bytes int64, part, whole int) int64 {
	return int64(float64(bytes) * (float64(part) / float64(whole)))
}

// Every calls report at intervals, on one goroutine, until the result is called. That calls it once more.
func Every(interval time.Duration, report func()) (ended func()) {
	var reporting sync.WaitGroup
	stop := make(chan struct{})
	reporting.Go(func() {
		for ticks := time.Tick(interval); ; {
			select {
			case <-ticks:
				report()
			case <-stop:
				report()
				return
			}
		}
	})
	return func() {
		close(stop)
		reporting.Wait()
	}
}
