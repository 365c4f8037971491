package exec

import (
	"errors"
	"iter"
	"slices"

	"github.com/mr2/mr2/internal/base/memory"
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
)

// unshuffled makes a mapper of a reducer whose input comes in order already. The reducer pulls its
// values while the stage before it pushes them, so it runs as a coroutine, on a batch at a time.
func unshuffled(s *plan.Stage) operator.Factory {
	return func(step *task.Step, _ bool) operator.Operator {
		op, f := s.New(step, false), &feed{spec: &s.Skipped.Spec, step: step}
		reduce, cleanup, closeReducer := op.Reduce, op.Cleanup, op.Close
		var stop func()
		f.resume, stop = iter.Pull(func(yield func(struct{}) bool) {
			f.yield = yield
			// An error sticks to the task.
			_ = Guard(step, func() error { return reduce(shuffle.NewGroups(step, f.spec, f.spec.Group, f)) })
		})
		op.Map, op.Reduce = f, nil
		op.Cleanup = func() error {
			f.handOver()
			f.handOver()
			if cleanup == nil || step.Task.Err() != nil { // An empty batch is the end.
				return step.Task.Err()
			}
			return cleanup()
		}
		op.Close = func() error {
			stop()
			if closeReducer == nil {
				return nil
			}
			return closeReducer()
		}
		return op
	}
}

// feed is the consumer of one stage and the stream of the next.
type feed struct {
	spec   *shuffle.Spec
	step   *task.Step
	resume func() (struct{}, bool)
	yield  func(struct{}) bool
	stored []byte
	// ends has the end in stored of each key and each value.
	ends    []int
	batch   []shuffle.Record
	started bool
	// total is room for what a Fold makes of one value.
	total [1]schema.Ref
}

const feedBytes = 16 << 10

func (f *feed) Accept(key, value schema.Ref) error {
	if fold := f.spec.Fold; fold != nil && fold.Add != nil {
		if f.total[0] == (schema.Ref{}) {
			f.total[0] = schema.New(fold.Total)
		}
		f.spec.Values[0].Root.Clear(f.total[0])
		fold.Add(f.total[:], batch.Vector{First: value}, batch.Range(0, 1))
		value = f.total[0]
	}
	f.stored = f.spec.Key.Append(f.stored, key)
	keyEnd := len(f.stored)
	f.stored = codec.AppendValue(f.spec.Values[0], f.stored, value)
	if f.ends = append(f.ends, keyEnd, len(f.stored)); len(f.stored)+len(f.ends) >= feedBytes {
		f.handOver()
	}
	return f.step.Task.Err()
}

func (f *feed) handOver() {
	f.stored, f.batch = slices.Grow(f.stored, memory.Slack), f.batch[:0]
	for i, start := 0, 0; i < len(f.ends); i, start = i+2, f.ends[i+1] {
		f.batch = append(f.batch, shuffle.Record{Key: f.stored[start:f.ends[i]], Value: f.stored[f.ends[i]:f.ends[i+1]]})
	}
	t := f.step.Task
	sender, place := t.Current, t.Place
	t.Current = f.step
	f.resume()
	t.Current, t.Place, f.stored, f.ends = sender, place, f.stored[:0], f.ends[:0]
}

// Next implements shuffle.Stream.
func (f *feed) Next() ([]shuffle.Record, error) {
	if ended := f.started && len(f.batch) == 0; f.started && !ended && !f.yield(struct{}{}) {
		return nil, errors.New("the task has ended")
	}
	f.started = true
	return f.batch, nil
}
