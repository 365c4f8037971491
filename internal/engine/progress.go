package engine

import (
	"sync"
	"time"

	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/task"
)

// Volume counts the bytes that tasks read, from sources and from shuffles.
type Volume struct{ Bytes, DoneBytes, ReusedBytes int64 }

// volume is called with the lock held.
func (r *recorder) volume() (w Volume) {
	for id, head := range r.heads {
		p, s := *head, r.plan.Stages[id]
		if s.Shuffle != nil && p.Tasks > 0 {
			if sent, known := r.bytesInto(s); known && r.phases[id] == nil {
				p.bytes = sent
			}
			p.doneBytes, p.reusedBytes = share(p.bytes, p.Done, p.Tasks), share(p.bytes, p.Reused, p.Tasks)
		}
		w.Bytes, w.DoneBytes, w.ReusedBytes = w.Bytes+p.bytes, w.DoneBytes+p.doneBytes, w.ReusedBytes+p.reusedBytes
	}
	for t, running := range r.running {
		if running.stage.Shuffle == nil { // A reducer takes in all of its bytes at once.
			totals := task.NewTotals(len(r.plan.Stages))
			t.Report(&totals)
			w.DoneBytes += min(running.size, totals.Stages[running.stage.ID].BytesIn)
		}
	}
	w.Bytes = max(w.Bytes, w.DoneBytes)
	return w
}

// bytesInto projects a shuffle's size from the tasks that have written to it.
func (r *recorder) bytesInto(s *plan.Stage) (bytes int64, known bool) {
	for _, in := range s.Inputs {
		p := r.state.Progress[in.ID]
		sent, known := share(r.state.Stages[in.ID].BytesOut, p.Tasks, max(1, p.Done)), p.Done > 0
		if in.Node.Kind == plan.Union {
			sent, known = r.bytesInto(in)
		}
		if bytes += sent; !known {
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
