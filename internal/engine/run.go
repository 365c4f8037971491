package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/commit"
	"github.com/mr2/mr2/internal/plan"
)

// Run is one run of a plan. It keeps none of the job's data, so it may outlive the job.
type Run struct {
	ID     string
	Plan   *plan.Plan
	Config Config

	kill   context.CancelCauseFunc
	done   chan struct{}
	record *recorder
}

func newRun(id string, graph *plan.Graph, config Config) (*Run, error) {
	compiled, err := plan.Compile(graph, plan.Options{Retries: config.Retries > 0, NoCombiners: config.NoCombiners, Cluster: config.Cluster != nil})
	config = config.withDefaults(compiled)
	if err == nil {
		config.Mode, err = config.chooseMode(compiled)
	}
	if err = errors.Join(err, config.validate()); err == nil && config.Pool == nil {
		config.Pool, err = pool.New(config.Limits)
	}
	if err != nil {
		return nil, err
	}
	config.Logger = config.Logger.With("job", id)
	return &Run{ID: id, Plan: compiled, Config: config, done: make(chan struct{}), record: newRecorder(compiled)}, nil
}

// Start checks the plan and the options, and begins to run. The pipeline is read no further.
func Start(ctx context.Context, graph *plan.Graph, config Config) (*Run, error) {
	r, err := newRun(commit.NewJobID(), graph, config)
	if err != nil {
		return nil, err
	}
	ctx, r.kill = context.WithCancelCause(ctx)
	r.notify()
	go r.supervise(ctx)
	return r, nil
}

func (r *Run) notify() {
	for _, observe := range r.Config.Observers {
		observe(r)
	}
}

// ErrKilled is the error of a run that Kill stopped.
var ErrKilled = fmt.Errorf("the job was killed: %w", context.Canceled)

// Kill stops the run, unless it has committed.
func (r *Run) Kill() { r.kill(ErrKilled) }

// Done is closed when the run has ended and holds nothing any more.
func (r *Run) Done() <-chan struct{} { return r.done }

func (r *Run) supervise(ctx context.Context) {
	defer close(r.done)
	defer r.notify()
	logger := r.Config.Logger
	logger.Info("job submitted", "name", r.Config.Name, "stages", len(r.Plan.Stages))
	for _, warning := range r.Plan.Warnings {
		logger.Warn(warning)
	}
	last, err := r.executeInMode(ctx)
	stopped := last.wasStopped(err)
	r.kill(context.Canceled)
	switch elapsed := r.record.finish(err, stopped); {
	case stopped:
		logger.Info("job stopped", "cause", err, "elapsed", elapsed)
	case err != nil:
		logger.Error("job failed", "error", err, "elapsed", elapsed)
	default:
		logger.Info("job succeeded", "elapsed", elapsed)
	}
}
