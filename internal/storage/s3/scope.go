package s3

import (
	"context"
	"sync"
	"time"

	"github.com/mr2/mr2/internal/storage"
)

const (
	// requestTimeout bounds one request with its retries. The largest moves one part.
	requestTimeout = 10 * time.Minute
	// patience is how long a lasting request may take once its job is cancelled.
	patience = 2 * time.Second
)

// scope is one job's use of a store.
type scope struct {
	job     context.Context
	scratch string
	// tidying ends when a lasting request has run out of patience, so that the others do not wait in turn.
	tidying context.Context
	giveUp  context.CancelFunc
	// borrowed has the clients for some folders, by their paths.
	borrowed sync.Map
}

func newScope(job context.Context, scratch string) *scope {
	tidying, giveUp := context.WithCancel(context.WithoutCancel(job))
	return &scope{job: job, scratch: scratch, tidying: tidying, giveUp: giveUp}
}

// For implements storage.ObjectStore.
func (s Store) For(ctx context.Context, scratch string) storage.ObjectStore {
	s.scope, s.lasting = newScope(ctx, scratch), false
	return s
}

// Lasting implements storage.ObjectStore.
func (s Store) Lasting() storage.ObjectStore {
	s.lasting = true
	return s
}

func (s Store) requestContext() (context.Context, context.CancelFunc) {
	if !s.lasting {
		return context.WithTimeout(s.scope.job, requestTimeout)
	}
	ctx, cancel := context.WithTimeout(s.scope.tidying, requestTimeout)
	stop := context.AfterFunc(s.scope.job, func() {
		select {
		case <-ctx.Done():
		case <-time.After(patience):
			s.scope.giveUp()
		}
	})
	return ctx, func() {
		stop()
		cancel()
	}
}
