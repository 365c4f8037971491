package rdbms

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/task"
)

// reads are all of a job's sources in SQL databases, and the snapshots that they see.
type reads struct {
	// sources are known before any of them opens.
	sources   []Reading
	snapshots map[*DB]Snapshot
	// releases end the snapshots, and can be repeated.
	releases []func()
}

type readsKey struct{}

func readsOf(job *task.Job) *reads {
	return task.Shared(job, readsKey{}, func() *reads { return &reads{snapshots: map[*DB]Snapshot{}} })
}

// snapshotOf returns the one that all sources on a database share.
func (r *reads) snapshotOf(job *task.Job, db *DB) (Snapshot, error) {
	if snapshot, ok := r.snapshots[db]; ok {
		return snapshot, nil
	}
	queries := lo.FilterMap(r.sources, func(source Reading, _ int) (Query, bool) {
		if source.DB != db {
			return Query{}, false
		}
		return source.probe(), true
	})
	snapshot, err := db.Driver.Snapshot(job.Context, queries)
	if err != nil {
		return nil, err
	}
	release := sync.OnceFunc(snapshot.Close)
	job.Defer(release)
	r.snapshots[db], r.releases = snapshot, append(r.releases, release)
	return snapshot, nil
}

// release frees the snapshots' locks, so that the job's changes do not queue behind a statement that waits for them.
func (r *reads) release() {
	for _, release := range r.releases {
		release()
	}
}

// lookupPatience is far more than a look at the catalog takes, unless it waits for a lock.
const lookupPatience = 30 * time.Second

var errQueued = errors.New("the job waited for a lock while it held others, perhaps behind an ALTER TABLE that waits for the job")

// withoutDeadlock bounds a look at the catalog while the job holds a snapshot.
// The server cannot see that deadlock, since the job's connections are strangers to it.
func (r *reads) withoutDeadlock(ctx context.Context, look func(context.Context) error) error {
	if !lo.SomeBy(lo.Values(r.snapshots), func(s Snapshot) bool { return s.Name() != "" }) {
		return look(ctx)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, lookupPatience, errQueued)
	defer cancel()
	err := look(ctx)
	if err != nil && errors.Is(context.Cause(ctx), errQueued) {
		return errQueued
	}
	return err
}
