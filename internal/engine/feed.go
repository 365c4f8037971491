package engine

import (
	"context"
	"errors"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/exec"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/shuffle/spill"
	"github.com/mr2/mr2/internal/task"
)

const (
	feedBuffer = 16 << 10
	// assumedStreamSize sizes the shuffles after a stream that outlasts its first split.
	assumedStreamSize = 16 * task.BytesPerReducer
)

// feeder cuts a source of unknown size into splits, on a goroutine that holds no
// worker. Rows are stored until their task ends, so it can be retried.
type feeder struct {
	job *task.Job
	// splitSize is a copy, since the job's changes with each source that is opened meanwhile.
	splitSize int64
	// ctx also ends when no more splits are wanted.
	ctx    context.Context
	shape  *schema.Shape
	splits chan task.Split
	// last tells, once, whether the first split is also the last.
	last chan bool

	buffer, pages []byte
	store         *spill.Store
	rows          *shuffle.Spool
	first, next   int64
	sent          bool
}

// feed starts reading a stream, and waits for its first split.
func (d *driver) feed(s *plan.Stage) input {
	f := &feeder{job: d.Job.Job, splitSize: d.SplitSize, shape: s.ValueShape, splits: make(chan task.Split), last: make(chan bool, 1)}
	var stop context.CancelFunc
	f.ctx, stop = context.WithCancel(d.Context)
	f.buffer, f.pages = make([]byte, feedBuffer), make([]byte, feedBuffer)
	d.watch.spawn(&activity{stage: s}, func() error {
		defer close(f.splits)
		defer close(f.last)
		err := exec.ErrGoexit
		defer func() { // before the driver takes the closed channel for the end
			if err != nil && (f.ctx.Err() == nil || d.Context.Err() != nil) {
				d.fail(&task.Error{Stage: s.Name, Task: int(f.first / task.RowsPerSplit(f.splitSize)), Err: err})
			}
		}()
		err = exec.Protect(func() error { return f.run(s.Node.Source) })
		return nil
	})
	opened := input{Input: plan.Input{Bytes: assumedStreamSize}, splits: func(yield func(task.Split) bool) {
		defer stop()
		for split := range f.splits {
			if !yield(split) {
				return
			}
		}
	}}
	if <-f.last {
		opened.Bytes = f.rows.Size()
	}
	return opened
}

func (f *feeder) run(source *task.Source) error {
	f.begin()
	var stopped error
	err := source.Stream(f.ctx, task.Encoding(nil, f.shape, func(row []byte) error {
		if stopped == nil {
			stopped = f.add(row)
		}
		return stopped
	}))
	if err == nil && stopped == nil {
		return f.send(true)
	}
	if err == nil || errors.Is(err, stopped) {
		return stopped
	}
	return err
}

func (f *feeder) begin() {
	f.store = f.job.NewStore()
	f.job.Defer(f.store.Free)
	f.rows, f.first = shuffle.NewSpool(f.store, f.buffer, f.pages), f.next
}

func (f *feeder) add(row []byte) error {
	if err := f.ctx.Err(); err != nil {
		return err
	}
	if f.next-f.first == task.RowsPerSplit(f.splitSize) || f.rows.Size() >= f.splitSize {
		if err := f.send(false); err != nil {
			return err
		}
		f.begin()
	}
	if err := f.job.Pool.CheckRecord(int64(len(row))); err != nil {
		return err
	}
	f.next++
	return f.rows.Add(shuffle.Record{Value: row})
}

func (f *feeder) send(last bool) error {
	rows, first, count, shape := f.rows, f.first, f.next-f.first, f.shape
	var spills task.Figures
	if err := rows.Close(&spills); err != nil {
		return err
	}
	if !f.sent {
		f.last <- last
	}
	f.sent = true
	split := task.Split{Size: rows.Size(), Need: pool.Need{Buffers: 1}, Release: f.store.Free}
	split.Read = func(step *task.Step) error {
		t, send := step.Task, step.Decoding(shape, first)
		step.Add(spills)
		step.BytesIn += rows.Size()
		t.Expect(count, rows.Size())
		buffer := t.Buffer()
		if rows.BufferSize() > len(buffer) {
			if err := t.AllowRecord(rows.BufferSize()); err != nil {
				return err
			}
		}
		return rows.Replay(buffer, t.Pages, func(r shuffle.Record) error { return send(r.Value) })
	}
	select {
	case f.splits <- split:
		return nil
	case <-f.ctx.Done():
		return f.ctx.Err()
	}
}
