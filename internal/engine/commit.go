package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/mr2/mr2/internal/commit"
	"github.com/mr2/mr2/internal/exec"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/task"
)

// userTransaction is a sink that commits by itself.
type userTransaction struct {
	task.Transactional
	stage *plan.Stage
}

// OpenSinks opens the plan's sinks.
func (j *Job) OpenSinks() error {
	return j.openEach(plan.Sink, func(s *plan.Stage) (err error) {
		if j.committed[s] {
			j.destinations[s.ID] = task.Dropping()
			return nil
		}
		if s.Node.Sink.OneShot {
			j.unrepeatable.Store(true)
		}
		open := s.Binding.Open
		if j.isWorker && s.Binding.Attach != nil {
			open = s.Binding.Attach
		}
		j.destinations[s.ID], err = open(j.Job)
		if transaction, ok := j.destinations[s.ID].(task.Transactional); ok && err == nil && !j.isWorker {
			j.mu.Lock()
			defer j.mu.Unlock()
			j.users = append(j.users, userTransaction{transaction, s})
		}
		return err
	})
}

// Keep makes what a task wrote to sinks part of the commit.
func (j *Job) Keep(parts []exec.Part) {
	for _, part := range parts {
		j.destinations[part.Stage].Keep(part.Task, part.Part)
	}
}

// commit prepares users' sinks, commits the files, and then commits those sinks.
func (j *Job) commit() error {
	for _, sink := range j.users {
		if err := j.call(j.Context, sink, sink.Prepare); errors.Is(err, errAbandoned) {
			return errors.Join(j.failure(), err)
		} else if err != nil {
			return cmp.Or(j.failure(), fmt.Errorf("stage %q: preparing: %w", sink.stage.Name, err))
		}
	}
	if err := j.failure(); err != nil {
		return err
	}
	if j.transaction != nil {
		j.transaction.Enter(j.Entry, j.fileLedgers())
	}
	err := j.Outputs.Commit(j.Context)
	if errors.Is(err, commit.ErrInDoubt) {
		return fmt.Errorf("committing: %w", err)
	} else if err != nil && !errors.Is(err, commit.ErrCommitted) {
		return cmp.Or(j.failure(), fmt.Errorf("committing: %w", err))
	}
	// Past the commit point, cancelling could only tear the outputs apart.
	published := slices.ContainsFunc(j.Plan.Stages, func(s *plan.Stage) bool {
		return s.Node.Sink != nil && s.Node.Sink.PublishesWithFiles && !j.committed[s]
	})
	if err != nil && !published { // Files that are not in place cannot be listed.
		return fmt.Errorf("committing: %v", err) //nolint:errorlint // It must not pass for ErrCommitted.
	}
	for first := !published; len(j.users) > 0; j.users, first = j.users[1:], false {
		sink := j.users[0]
		sinkErr := j.call(context.WithoutCancel(j.Context), sink, sink.Commit)
		if errors.Is(sinkErr, errAbandoned) { // It may yet commit, so it is not aborted.
			j.users = j.users[1:]
		}
		if errors.Is(sinkErr, ErrDuplicate) && !first { // A twin has gone ahead of this job there.
			sinkErr = j.call(context.WithoutCancel(j.Context), sink, sink.Abort)
		}
		if sinkErr != nil && first && errors.Is(sinkErr, task.ErrRolledBack) {
			return fmt.Errorf("stage %q: committing: %w", sink.stage.Name, sinkErr)
		} else if sinkErr != nil && first {
			return fmt.Errorf("stage %q: committing: %w: %w", sink.stage.Name, commit.ErrInDoubt, sinkErr)
		} else if sinkErr != nil {
			return errors.Join(err, fmt.Errorf("stage %q: committing, after %w any files, tables and earlier sinks: %w",
				sink.stage.Name, commit.ErrCommitted, sinkErr))
		}
	}
	return err
}

func (j *Job) abortUsers() (err error) {
	j.mu.Lock()
	users := j.users
	j.users = nil
	j.mu.Unlock()
	for _, sink := range users {
		if abortErr := j.call(context.WithoutCancel(j.Context), sink, sink.Abort); abortErr != nil {
			err = errors.Join(err, fmt.Errorf("stage %q: aborting: %w", sink.stage.Name, abortErr))
		}
	}
	return err
}

// call runs a sink's method on a goroutine of its own, which it may end or keep. It is given up a grace period after the
// caller's context ends.
func (j *Job) call(ctx context.Context, sink userTransaction, method func(context.Context) error) error {
	result := make(chan error, 1)
	if stuck := newWatch(j.caller, j.Config, func(err error) { result <- err }).run(&activity{stage: sink.stage}, func() error {
		return method(ctx)
	}); stuck != nil {
		return stuck
	}
	return <-result
}
