// Package progressbar draws a job's progress on a terminal, as the mr2 command does.
package progressbar

import (
	"context"
	"io"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/engine"
	"github.com/mr2/mr2/internal/runtime/runmode"
	"github.com/mr2/mr2/job"
)

// On draws a bar with the bytes done and the time left, and wipes it when the job ends. It draws nothing unless w is a terminal.
func On(w io.Writer) job.Option {
	return job.Option(opaque.Wrap(func(c *runmode.Options) {
		c.Observers = append(c.Observers, func(ctx context.Context, run *engine.Run) (context.Context, func()) {
			running, bars := job.Running(opaque.Wrap(run)), mpb.New(mpb.WithOutput(w), mpb.WithWidth(40))
			var latest atomic.Value
			latest.Store("")
			bar := bars.AddBar(0, mpb.PrependDecorators(decor.Percentage(decor.WC{W: 5})),
				mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return latest.Load().(string) })))
			stop := engine.Every(100*time.Millisecond, func() {
				p := running.Snapshot().Progress
				latest.Store(caption(p))
				bar.SetTotal(p.Bytes, false)
				bar.SetCurrent(p.BytesDone)
			})
			return ctx, func() {
				stop()
				bar.Abort(true)
				bars.Wait()
			}
		})
	}))
}

func caption(p job.Progress) string {
	text := humanize.IBytes(uint64(p.BytesDone)) + " of " + humanize.IBytes(uint64(p.Bytes))
	if p.Left > 0 {
		text += ", " + (p.Left + time.Second/2).Round(time.Second).String() + " left"
	}
	return text
}
