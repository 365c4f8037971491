package commit

import (
	"context"
	"path/filepath"

	"github.com/mr2/mr2/internal/storage"
)

const attemptsName = "attempts"

// Attempt stages the files of one attempt at a task, in another process than its job's.
type Attempt struct {
	staging
	name string
}

// BeginAttempt returns an attempt with a name of its own.
func BeginAttempt(fs storage.FS, job string, syncers int) *Attempt {
	a := &Attempt{staging{fs: fs, id: job}, NewJobID()}
	a.syncs.SetLimit(syncers)
	return a
}

// Add implements Outputs. The job's own process has made the folder and applies the policy.
func (a *Attempt) Add(_ context.Context, dir string, policy Policy) (*Output, error) {
	return a.add(func(o *Output) (err error) {
		o.Dir, err = o.FS.Resolve(dir)
		o.policy, o.Attempt, o.work = policy, a.name, filepath.Join(o.jobFolder(), attemptsName, a.name)
		return err
	})
}

// Commit implements Outputs. It only makes the files durable, for the job to Adopt.
func (a *Attempt) Commit(context.Context) error { return a.flush(true) }

// Close implements Outputs. Files that are not adopted go with the job's staging folder.
func (a *Attempt) Close() { _ = a.end() } // A failed sync matters only to Commit.

// Adopt stages an attempt's file, in the background. A failure fails the commit.
func (o *Output) Adopt(attempt, name string) {
	o.staging.inBackground(func() error {
		if err := o.stage(name); err != nil {
			return err
		}
		return committerOf(o.FS, o.Dir).adopt(o, attempt, name)
	})
}
