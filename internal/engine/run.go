package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/commit"
	"github.com/mr2/mr2/internal/exec"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/internal/task"
)

// Run is one run of a plan. It keeps none of the job's data, so it may outlive the job.
type Run struct {
	ID     string
	Plan   *plan.Plan
	Config Config

	kill   context.CancelCauseFunc
	done   chan struct{}
	record *recorder
	// ended are the observers' functions.
	ended []func()
}

// Compile checks a graph for a job with this configuration. It reads only what sources need for their schemas.
func Compile(ctx context.Context, graph *plan.Graph, config Config) (*plan.Plan, error) {
	describe := func(source *task.Source) (_ *schema.Columns, err error) {
		c := config.withDefaults(nil)
		if c.Pool == nil {
			if c.Pool, err = pool.New(c.Limits); err != nil {
				return nil, err
			}
		}
		return source.Describe(&task.Job{
			Context: ctx,
			Env:     &task.Env{FS: storage.Mount(ctx, c.FS, c.Storage, c.ScratchDir()), Pool: c.Pool},
		})
	}
	options := plan.Options{Retries: config.Retries > 0, NoCombiners: config.NoCombiners, Shrink: config.Shrink, Describe: describe}
	return plan.Compile(graph, options)
}

func newRun(ctx context.Context, id string, graph *plan.Graph, config Config, check func(*plan.Plan) error) (*Run, error) {
	compiled, err := Compile(ctx, graph, config)
	config = config.withDefaults(compiled)
	if err == nil {
		err = check(compiled)
	}
	if err = errors.Join(err, config.validate(compiled)); err == nil && config.Pool == nil {
		config.Pool, err = pool.New(config.Limits)
	}
	if err != nil {
		return nil, err
	}
	config.Logger = config.Logger.With("job", id)
	return &Run{ID: id, Plan: compiled, Config: config, done: make(chan struct{}), record: newRecorder(compiled)}, nil
}

// Start checks the plan and the options, and begins to run. choose returns the runtimes to try, which
// have passed their Check. The pipeline is read no further.
func Start(ctx context.Context, graph *plan.Graph, config Config, choose func(*plan.Plan) ([]Choice, error)) (*Run, error) {
	var choices []Choice
	r, err := newRun(ctx, commit.NewJobID(), graph, config, func(p *plan.Plan) (err error) {
		choices, err = choose(p)
		return err
	})
	if err != nil {
		return nil, err
	}
	ctx, r.kill = context.WithCancelCause(ctx)
	for _, observe := range config.Observers {
		var ended func()
		ctx, ended = observe(ctx, r)
		r.ended = append(r.ended, ended)
	}
	go r.supervise(ctx, choices)
	return r, nil
}

func isSkipped(err error) bool { return errors.Is(err, ErrDuplicate) || errors.Is(err, ErrNothingNew) }

// ErrKilled is the error of a run that Kill stopped.
var ErrKilled = fmt.Errorf("the job was killed: %w", context.Canceled)

// Kill stops the run, unless it has committed.
func (r *Run) Kill() { r.kill(ErrKilled) }

// Done is closed when the run has ended and holds nothing any more.
func (r *Run) Done() <-chan struct{} { return r.done }

func (r *Run) supervise(ctx context.Context, choices []Choice) {
	defer close(r.done)
	for _, ended := range r.ended {
		defer ended()
	}
	r.ended = nil
	logger, err, stopped := r.Config.Logger, exec.ErrGoexit, false
	defer func() {
		r.kill(context.Canceled)
		elapsed := r.record.finish(err, stopped)
		switch {
		case stopped:
			logger.Info("job stopped", "cause", err, "elapsed", elapsed)
		case err != nil:
			logger.Error("job failed", "error", err, "elapsed", elapsed)
		default:
			logger.Info("job succeeded", "elapsed", elapsed)
		}
	}()
	logger.Info("job submitted", "name", r.Config.Name, "stages", len(r.Plan.Stages))
	for _, warning := range r.Plan.Warnings {
		logger.Warn(warning)
	}
	stopped, err = r.try(ctx, choices[0], choices[1:])
}

// try runs the plan in one runtime, and starts again in the next if that gives way.
func (r *Run) try(ctx context.Context, choice Choice, others []Choice) (stopped bool, _ error) {
	r.record.restart(choice.Name(), choice.Reason)
	j := r.newJob(ctx)
	err := j.runIn(choice)
	if errors.Is(err, errStale) && ctx.Err() == nil && j.watch.isIdle() && !j.unrepeatable.Load() {
		r.record.restart(choice.Name(), choice.Reason)
		r.record.noteCheckpoint("nothing is reused, since " + errStale.Error())
		j = r.newJob(ctx)
		err = j.runIn(choice)
	}
	if errors.Is(err, errStale) {
		return false, fmt.Errorf("%w; the checkpoint is emptied, so run the job again", err)
	} else if isSkipped(err) {
		r.Config.Logger.Info("job skipped", "cause", err)
		r.record.skip(err)
		return false, nil
	}
	if err == nil || !errors.Is(err, choice.GiveWay) || ctx.Err() != nil || !j.watch.isIdle() {
		return j.wasStopped(err), err
	}
	next := others[0]
	if j.unrepeatable.Load() {
		return false, fmt.Errorf("%w; the job cannot fall back to %s, since it has used a source or sink that is not replayable, "+
			"or streamed rows", err, next.Name())
	}
	r.Config.Logger.Warn("falling back to the engine "+next.Name(), "cause", err)
	next.Reason += fmt.Sprint(", and ", err)
	return r.try(ctx, next, others[1:])
}
