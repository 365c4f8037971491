package job

import (
	"context"
	"time"

	"github.com/mr2/mr2/internal/engine"
	"github.com/mr2/mr2/internal/runtime/runmode"
)

// Progress is how far a job has come.
type Progress struct {
	// Bytes is what all tasks read, from sources and from shuffles. It is an estimate that improves as they end.
	Bytes     int64 `json:"bytes"`
	BytesDone int64 `json:"bytesDone"`
	Tasks     int   `json:"tasks"`
	TasksDone int   `json:"tasksDone"`
	// Left estimates the time to the end, at the rate so far or that of the slowest running task. It is zero until there is a rate.
	Left time.Duration `json:"left"`
	// Ended is set once the job has, in any way.
	Ended bool `json:"ended"`
}

// Percent returns how far the job has come. It is below 100 until all tasks are done.
func (p Progress) Percent() int {
	if p.Tasks > 0 && p.TasksDone == p.Tasks {
		return 100
	}
	return min(99, int(100*float64(p.BytesDone)/float64(max(1, p.Bytes))))
}

func progressOf(s engine.Snapshot) Progress {
	p := Progress{Bytes: s.Bytes, BytesDone: s.DoneBytes, Tasks: s.Tasks.Tasks, TasksDone: s.Tasks.Done, Ended: !s.Ended.IsZero()}
	if worked := s.DoneBytes - s.ReusedBytes; worked > 0 && !p.Ended {
		p.Left = time.Duration(float64(time.Since(s.Started)) * float64(s.Bytes-s.DoneBytes) / float64(worked))
		p.Left = max(p.Left, s.SlowestLeft)
	}
	return p
}

// OnProgress calls report five times a second, from one goroutine, and last when the job has ended.
// A slow one holds up no task, but the job's end waits for it. The option may be given several times.
func OnProgress(report func(Progress)) Option {
	return option(func(c *runmode.Options) {
		if report == nil {
			return
		}
		c.Observers = append(c.Observers, func(ctx context.Context, run *engine.Run) (context.Context, func()) {
			return ctx, engine.Every(200*time.Millisecond, func() { report(progressOf(run.Snapshot())) })
		})
	})
}
