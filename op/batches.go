package op

import (
	"cmp"
	"context"
	"fmt"
	"reflect"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/pipeline"
)

// MapBatches maps rows a batch at a time, by calls that may be slow or fail, such as those of a service: (K, V) → (K, Out).
// call returns one result for each of up to size rows. Its context ends when the job does.
//
// The rows keep their input order. They all pass through one task, so [Concurrency] and [Rate] hold for the whole job however
// its input splits. A call that has failed after its [Retries] fails the job, unless [Reject] sets the batch's rows aside.
func MapBatches[K, V, Out any](
	b pipeline.Builder[K, V], size int, call func(ctx context.Context, rows []V) ([]Out, error), options ...Option,
) pipeline.Builder[K, Out] {
	node := newNode(plan.Reducer, plan.SetAside, "map batches", call).From(edgeOf(b), "MapBatches")
	s := configure(node, forBatches, options)
	if size < 1 {
		fault(node, fmt.Errorf("the size of a batch is %d, and must be at least 1", size))
	}
	node.Limit, node.Shuffle.Group = size, []string{}
	node.Feeds = []plan.Feed{{Key: reflect.TypeFor[origin](), Value: reflect.TypeFor[placed[K, V]](), New: withPlaces[K, V]}}
	node.New = func(step *task.Step, _ bool) operator.Operator {
		return operator.Operator{Reduce: func(groups *shuffle.Groups) error {
			m := &batchMapper[K, V, Out]{settings: s, step: step, size: size, caller: newCaller(step.Task.Context, s, call)}
			defer m.caller.stop()
			return m.run(groups)
		}}
	}
	return declare[K, Out](node)
}

// placed is a pair with where it was read, if that is known.
type placed[K, V any] struct {
	Key  K
	Row  V
	File string
	Line int64
}

func withPlaces[K, V any](step *task.Step, borrowed bool) operator.Operator {
	return operator.MapPairs(func(key K, row V) (origin, placed[K, V]) {
		p := placed[K, V]{Key: key, Row: row}
		if step.Task.Line != nil {
			p.File, p.Line = step.Task.Line()
		}
		return origin{step.Port, step.Index}, p
	})(step, borrowed)
}

// batchMapper is the one task of a MapBatches.
type batchMapper[K, V, Out any] struct {
	*settings
	step   *task.Step
	size   int
	caller *caller[V, Out]
	// pending are the batches that have not been emitted, oldest first. They were made of so many bytes.
	pending []pendingBatch[K, V, Out]
	bytes   int
}

type pendingBatch[K, V, Out any] struct {
	pairs  []placed[K, V]
	bytes  int
	result <-chan outcome[Out]
}

// lead is how many batches there may be for each call at once, so that one slow call does not hold up the others.
const lead = 4

func (m *batchMapper[K, V, Out]) run(groups *shuffle.Groups) error {
	for more := groups.NextGroup(); more; {
		var next pendingBatch[K, V, Out]
		var pair placed[K, V]
		for len(next.pairs) < m.size && shuffle.NextValue(groups, &pair) {
			next.pairs, next.bytes = append(next.pairs, pair), next.bytes+groups.ValueSize
			if err := m.step.Task.Env.Pool.CheckRecord(int64(next.bytes)); err != nil {
				return fmt.Errorf("a batch counts as one record: %w", err)
			}
		}
		if err := m.start(next); err != nil {
			return err
		}
		more = len(next.pairs) == m.size
	}
	for len(m.pending) > 0 && groups.Err() == nil {
		if err := m.emitOldest(); err != nil {
			return err
		}
	}
	return groups.Err()
}

func (m *batchMapper[K, V, Out]) start(next pendingBatch[K, V, Out]) error {
	t := m.step.Task
	for len(m.pending) >= lead*m.concurrency || len(m.pending) > 0 && int64(m.bytes+next.bytes) > t.Env.Pool.MaxRecord() {
		if err := m.emitOldest(); err != nil {
			return err
		}
	}
	if len(next.pairs) > 0 && t.Err() == nil {
		next.result = m.caller.start(lo.Map(next.pairs, func(p placed[K, V], _ int) V { return p.Row }))
		m.pending, m.bytes = append(m.pending, next), m.bytes+next.bytes
	}
	return t.Err()
}

func (m *batchMapper[K, V, Out]) emitOldest() (err error) {
	t, oldest := m.step.Task, m.pending[0]
	m.pending, m.bytes = m.pending[1:], m.bytes-oldest.bytes
	result, pair := <-oldest.result, &oldest.pairs[0]
	t.Line = func() (string, int64) { return pair.File, pair.Line }
	t.Locate = func() string {
		return lo.Ternary(pair.File == "", "", fmt.Sprintf("%s, line %d", pair.File, pair.Line))
	}
	if t.Context.Err() != nil || result.crash != nil {
		return cmp.Or(result.crash, context.Cause(t.Context))
	}
	for i := 0; i < len(oldest.pairs) && err == nil; i++ {
		pair = &oldest.pairs[i]
		if result.err != nil {
			err = m.fail(m.step, pair.Row, result.err)
		} else {
			err = task.Send(m.step, &pair.Key, &result.rows[i])
		}
	}
	return err
}
