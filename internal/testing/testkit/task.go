package testkit

import (
	"log/slog"
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/commit"
	"github.com/mr2/mr2/internal/shuffle/spill"
	"github.com/mr2/mr2/internal/storage/local"
	"github.com/mr2/mr2/internal/task"
)

// NewJob returns what sources and sinks open with, on a budget, without an engine.
func NewJob(t testing.TB, memory int64) *task.Job {
	p, logger := lo.Must(pool.New(pool.Limits{Memory: memory, Workers: 1})), slog.New(slog.DiscardHandler)
	t.Cleanup(lo.Must(p.Admit(t.Context(), 1)))
	env := &task.Env{FS: local.FS{}, Logger: logger, Pool: p, Disk: spill.NewDisk(local.FS{}, t.TempDir(), 1, func() {})}
	job := &task.Job{
		Env:         env,
		Context:     t.Context(),
		SplitSize:   16 << 20,
		FixedSplits: true,
		Outputs:     commit.Begin(&HookFS{}, commit.NewJobID(), 1, logger),
	}
	job.Parallel = func(n int, need pool.Need, work func(*task.Task, int) error) (err error) {
		for i := 0; i < n && err == nil; i++ {
			err = InTask(job, need, func(step *task.Step) error { return work(step.Task, i) })
		}
		return err
	}
	t.Cleanup(func() {
		job.Outputs.Close()
		env.Disk.Close()
		job.End()
	})
	return job
}

// InTask runs work as the one step of a task.
func InTask(job *task.Job, need pool.Need, work func(*task.Step) error) error {
	need.Buffers += task.OwnBuffers
	slot, err := job.Pool.Acquire(job.Context, need, false)
	if err != nil {
		return err
	}
	defer slot.Release()
	t := task.New(job.Context, job.Env, slot, need)
	defer t.End()
	t.Current = t.NewStep(&task.Stage{Name: "test"}, 0)
	return work(t.Current)
}
