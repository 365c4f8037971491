// Package job runs pipelines: to the end with [Run], in the background with
// [Submit], or into the caller's hands with [Collect] and [Stream].
//
// The same pipeline and input give the same bytes whatever the options, apart
// from floating-point sums and reducers used as combiners. When a job has ended,
// none of its goroutines, open files or scratch files remain. The exception is
// user code that ignores cancellation: after three seconds the job ends with its
// stack, and the abandoned code can no longer emit or commit.
package job

import (
	"context"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/engine"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/pipeline"
)

// Run runs a pipeline and commits its outputs together. After an error they are
// as they were, unless it is [ErrCommitted] or [ErrInDoubt].
// The result is nil only if the job could not start, because of a
// fault in the pipeline or the options.
func Run(ctx context.Context, p pipeline.Pipeline, options ...Option) (*Result, error) {
	running, err := Submit(ctx, p, options...)
	if err != nil {
		return nil, err
	}
	return running.Wait()
}

// Collect runs a chain and returns its pairs in task order. They are the
// caller's memory, outside the job's budget; [Stream] needs none. Rows that the chain rejects are dropped.
func Collect[K, V any](ctx context.Context, b pipeline.Builder[K, V], options ...Option) ([]pipeline.Pair[K, V], error) {
	var pairs []pipeline.Pair[K, V]
	_, err := Run(ctx, alone(b, pipeline.Into(&pairs)), options...)
	return pairs, err
}

// alone makes a job of one chain. Its caller has no way to give reject outputs a sink, so they get one that stores nothing.
func alone[K, V any](b pipeline.Builder[K, V], sink pipeline.Sink) pipeline.Pipeline {
	graph := opaque.Open(b.To(sink))
	for _, label := range graph.Sinks[0].RejectOutputs() {
		graph.Routes = append(graph.Routes, plan.Route{Label: label, Sink: task.Ignoring("discard", nil)})
	}
	return pipeline.Pipeline(opaque.Wrap(graph))
}

// Submit starts a pipeline and returns at once. Its only errors are faults in
// the pipeline or the options. The job stops when ctx ends, so give a job that
// should outlive a request a context that does.
func Submit(ctx context.Context, p pipeline.Pipeline, options ...Option) (*Running, error) {
	run, err := configure(options).Start(ctx, opaque.Open(p))
	if err != nil {
		return nil, err
	}
	return new(Running(opaque.Wrap(run))), nil
}

// Running is a submitted job. Its methods may be called from any goroutine.
type Running opaque.Box[*engine.Run]

func (r *Running) run() *engine.Run { return opaque.Open(*r) }

// ID returns the job's unique ID.
func (r *Running) ID() string { return r.run().ID }

// Status returns where the job stands.
func (r *Running) Status() Status { return statusOf(r.run().State()) }

// IsComplete reports whether the job has ended, in any way.
func (r *Running) IsComplete() bool { return !r.run().State().Ended.IsZero() }

// IsSuccessful reports whether the job has ended with its outputs committed.
func (r *Running) IsSuccessful() bool { return r.Status() == StatusSucceeded }

// Done returns a channel that is closed when the job has ended.
func (r *Running) Done() <-chan struct{} { return r.run().Done() }

// Wait waits for the job to end, and returns what [Run] would.
func (r *Running) Wait() (*Result, error) {
	<-r.Done()
	return r.Snapshot(), r.run().State().Err
}

// Kill asks the job to stop and returns at once. A job that has begun to commit
// may still succeed. Otherwise it ends with [ErrKilled].
func (r *Running) Kill() { r.run().Kill() }

// Snapshot returns the counters and progress so far, at most 100 ms old.
func (r *Running) Snapshot() *Result { return resultOf(r.run()) }
