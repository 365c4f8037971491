package op

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/time/rate"

	"github.com/mr2/mr2/internal/exec"
)

// caller makes the calls of a MapBatches, in the order that they were started.
type caller[V, Out any] struct {
	ctx     context.Context
	cancel  context.CancelFunc
	call    func(context.Context, []V) ([]Out, error)
	retries int
	limiter *rate.Limiter
	slots   chan struct{}
	running sync.WaitGroup
}

// outcome has results, or the call's error, or a fault of the function itself, which no retry or rejection can mend.
type outcome[Out any] struct {
	rows       []Out
	err, crash error
}

func newCaller[V, Out any](ctx context.Context, s *settings, call func(context.Context, []V) ([]Out, error)) *caller[V, Out] {
	c := &caller[V, Out]{call: call, retries: s.retries, limiter: rate.NewLimiter(s.rate, 1), slots: make(chan struct{}, s.concurrency)}
	c.ctx, c.cancel = context.WithCancel(ctx)
	return c
}

// start waits for a free slot. A call keeps that while it pauses, which eases the load on a service in trouble.
func (c *caller[V, Out]) start(rows []V) <-chan outcome[Out] {
	done := make(chan outcome[Out], 1)
	c.slots <- struct{}{}
	c.running.Go(func() {
		result := outcome[Out]{crash: exec.ErrGoexit}
		defer func() {
			done <- result
			<-c.slots
		}()
		result.crash = exec.Protect(func() error {
			result.rows, result.err = c.try(rows)
			if result.err == nil && len(result.rows) != len(rows) {
				return fmt.Errorf("the call returned %d results for %d rows", len(result.rows), len(rows))
			}
			return nil
		})
	})
	return done
}

func (c *caller[V, Out]) try(rows []V) ([]Out, error) {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.Multiplier, pauses.MaxInterval = 100*time.Millisecond, 2, 30*time.Second
	return backoff.Retry(c.ctx, func() ([]Out, error) {
		select { // Limiter.Wait would fail before a deadline has come, which would pass for the service's fault.
		case <-time.After(c.limiter.Reserve().Delay()):
		case <-c.ctx.Done():
		}
		if err := c.ctx.Err(); err != nil {
			return nil, err
		}
		return c.call(c.ctx, slices.Clone(rows))
	}, backoff.WithBackOff(pauses), backoff.WithMaxTries(uint(c.retries)+1), backoff.WithMaxElapsedTime(0))
}

// stop cancels the calls, and waits for them.
func (c *caller[V, Out]) stop() {
	c.cancel()
	c.running.Wait()
}
