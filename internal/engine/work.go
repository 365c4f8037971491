package engine

import (
	"cmp"
	"context"
	"fmt"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/commit"
	"github.com/mr2/mr2/internal/plan"
)

// Work calls work with a job that another process runs and commits. What it loads there, every assignment can use.
func Work(ctx context.Context, id string, graph *plan.Graph, config Config, check func(*plan.Plan) error, work func(*Job) error) error {
	config.Checks, config.Key, config.Name = nil, "", cmp.Or(config.Name, "worker") // The ledgers are the driver's business.
	r, err := newRun(ctx, id, graph, config, check)
	if err != nil {
		return fmt.Errorf("on a worker: %w", err)
	}
	return r.newJob(ctx).work(work)
}

func (j *Job) work(work func(*Job) error) error {
	j.isWorker = true
	defer j.cancel(context.Canceled)
	return j.supervise(func(syncers int) commit.Outputs { return commit.BeginAttempt(j.FS, j.ID, syncers) }, func() error {
		return j.watch.run(&activity{}, func() error { return work(j) })
	})
}

// Assign does a part of a worker's job, with staging of its own. It returns once the files that work staged are durable.
// committed is what CommittedSinks returned in the process that commits.
func (j *Job) Assign(committed []int, work func(*Job) error) ([]Attempt, error) {
	r := &Run{ID: j.ID, Plan: j.Plan, Config: *j.Config, record: newRecorder(j.Plan)}
	part := r.newJob(j.Context)
	part.Resources = j.Resources
	part.committed = lo.Associate(committed, func(id int) (*plan.Stage, bool) { return j.Plan.Stages[id], true })
	err := part.work(work)
	return r.Snapshot().Attempts, err
}

// CommittedSinks returns the IDs of the sinks that have the job's key already.
func (j *Job) CommittedSinks() []int {
	return lo.MapToSlice(j.committed, func(s *plan.Stage, _ bool) int { return s.ID })
}
