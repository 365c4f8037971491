package op

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/partitioner"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

// Lookup maps and filters rows with a small side at hand, as a map that fn must not change: (K, V) → (K, Out)
// where fn reports true. The side is another branch of the same job, and runs first. It counts against the
// memory budget, of which it can take about a quarter. Two of its rows with one key fail the job.
//
// The rows need no shuffle, unless the side is computed from them. Then they wait in one until it is ready.
func Lookup[K, V any, SideK comparable, SideV, Out any](
	b pipeline.Builder[K, V], side pipeline.Builder[SideK, SideV], fn func(row V, side map[SideK]SideV) (Out, bool),
) pipeline.Builder[K, Out] {
	return named(withSide(b, side, func(c *stage.Context[K, Out], key K, row V, side map[SideK]SideV) error {
		if out, keep := fn(row, side); keep {
			return c.Emit(key, out)
		}
		return nil
	}), "lookup", fn)
}

// WithValue maps rows with the one row of a small side at hand, such as a total: (K, V) → (K, Out). It is
// otherwise as [Lookup] is. A side with no row fails the job if there is a row to map.
func WithValue[K, V, T, Out any](b pipeline.Builder[K, V], side pipeline.Builder[stage.None, T], fn func(row V, value T) Out) pipeline.Builder[K, Out] {
	return named(withSide(b, side, func(c *stage.Context[K, Out], key K, row V, side map[stage.None]T) error {
		value, ok := side[stage.None{}]
		if !ok {
			return errors.New("the small side has no row")
		}
		return c.Emit(key, fn(row, value))
	}), "with value", fn)
}

func withSide[K, V any, SideK comparable, SideV, Out any](
	b pipeline.Builder[K, V], side pipeline.Builder[SideK, SideV], fn func(*stage.Context[K, Out], K, V, map[SideK]SideV) error,
) pipeline.Builder[K, Out] {
	sink := opaque.Open(side.To(sideSink[SideK, SideV]())).Sinks[0]
	if node := plan.NodeOf(b); node != nil && node.RunsBefore(sink) {
		b = setAside(b)
	}
	out := keepingKey(perTask(b, "", func() func(*stage.Context[K, Out], K, V) error {
		var rows map[SideK]SideV
		return func(c *stage.Context[K, Out], key K, row V) (err error) {
			if rows == nil {
				if rows, err = operator.StepOf(c).Side.(*smallSide[SideK, SideV]).load(); err != nil {
					return err
				}
			}
			return fn(c, key, row, rows)
		}
	}))
	plan.NodeOf(out).Side = sink
	return out
}

// setAside passes pairs through a shuffle that keeps their order.
func setAside[K, V any](b pipeline.Builder[K, V]) pipeline.Builder[K, V] {
	type pair = pipeline.Pair[K, V]
	byTask := mapper(b, "set aside", nil, func(c *stage.Context[int, pair], key K, row V) error {
		return c.Emit(c.TaskIndex(), pair{Key: key, Value: row})
	})
	return named(pipeline.AddReducer(byTask.Partition(partitioner.TotalOrder()), stage.ReduceFunc(func(c *stage.Context[K, V], _ int, pairs *stage.Values[int, pair]) error {
		for p := range pairs.All() {
			if err := c.Emit(p.Key, p.Value); err != nil {
				return err
			}
		}
		return nil
	})), "take up")
}

// smallSide is a sink whose parts are their rows, which a runtime can carry to any task.
type smallSide[K comparable, V any] struct {
	key, value *schema.Shape
	budget     *pool.Pool
	// load makes the map, once the last part has been kept.
	load func() (map[K]V, error)

	mu     sync.Mutex
	parts  [][]byte
	pinned int64
	err    error
	// ended keeps an abandoned task from charging a pool that other jobs share.
	ended bool
}

func sideSink[K comparable, V any]() pipeline.Sink {
	return pipeline.Sink(opaque.Wrap(&task.Sink{Name: "small side", Shared: true, Bind: func(pairs task.Pairs) (task.Binding, error) {
		key, value, err := pairs.Shapes()
		return task.Binding{Open: func(job *task.Job) (task.Destination, error) {
			s := &smallSide[K, V]{key: key, value: value, budget: job.Pool}
			s.load = sync.OnceValues(s.decode)
			job.Defer(func() {
				s.mu.Lock()
				defer s.mu.Unlock()
				s.budget.Unpin(s.pinned)
				s.pinned, s.ended = 0, true
			})
			return s, nil
		}}, err
	}}))
}

// grow charges the budget, and keeps its refusal for whoever needs the side.
func (s *smallSide[K, V]) grow(size int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return context.Canceled
	} else if s.pinned += size; size <= 0 {
		s.budget.Unpin(-size)
	} else if err := s.budget.Pin(size); errors.Is(err, pool.ErrBudget) {
		s.err = cmp.Or(s.err, s.budget.CannotHold("a small side's first part", s.pinned))
	} else {
		s.err = cmp.Or(s.err, err)
	}
	return s.err
}

func (s *smallSide[K, V]) NewWriter(*task.Step) (task.Writer, error) {
	return &sideWriter[K, V]{side: s}, nil
}

func (s *smallSide[K, V]) Keep(_ int, part task.Part) {
	if s.grow(int64(len(part.Rows))) == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.parts = append(s.parts, part.Rows)
	}
}

// Restage lets a checkpoint keep the parts, which have no files.
func (*smallSide[K, V]) Restage(int, *task.StagedFile, string) error { return nil }

// pinStep is how much of the budget is asked for at a time.
const pinStep = 32 << 10

func (s *smallSide[K, V]) decode() (map[K]V, error) {
	rows, key, value, arena, measure := map[K]V{}, new(K), new(V), new(schema.Arena), codec.NewMeasure(s.value.Go)
	size := 0
	for _, part := range s.parts {
		for ; len(part) > 0; part = part[rowHeader+binary.LittleEndian.Uint32(part):] {
			codec.DecodeValue(s.value, codec.DecodeValue(s.key, part[rowHeader:][:binary.LittleEndian.Uint32(part)], schema.RefOf(key), arena), schema.RefOf(value), arena)
			before := len(rows)
			if rows[*key] = *value; len(rows) == before {
				return nil, fmt.Errorf("two rows of the small side have the key %v: use Join where keys repeat", *key)
			}
			// A Go map takes up to twice the size of its entries. The parts' own charge stands for the keys' strings.
			if size += 2*int(s.key.Go.Size()+s.value.Go.Size()) + measure(schema.RefOf(value)); size >= pinStep {
				if err := s.grow(int64(size)); err != nil {
					return nil, err
				}
				size = 0
			}
		}
	}
	s.parts = nil
	return rows, s.grow(int64(size))
}

const rowHeader = 4

type sideWriter[K comparable, V any] struct {
	side    *smallSide[K, V]
	rows    []byte
	charged int
}

func (w *sideWriter[K, V]) Accept(key, value schema.Ref) error {
	start := len(w.rows)
	w.rows = codec.AppendValue(w.side.value, codec.AppendValue(w.side.key, append(w.rows, make([]byte, rowHeader)...), key), value)
	if binary.LittleEndian.PutUint32(w.rows[start:], uint32(len(w.rows)-start-rowHeader)); cap(w.rows) < w.charged+pinStep {
		return nil
	}
	more := cap(w.rows) - w.charged
	w.charged += more
	return w.side.grow(int64(more))
}

// Close hands the charge on to Keep.
func (w *sideWriter[K, V]) Close() (task.Part, error) { return task.Part{Rows: w.rows}, w.Discard() }

func (w *sideWriter[K, V]) Discard() error {
	_ = w.side.grow(-int64(w.charged)) // A refusal has failed the task that met it.
	w.charged = 0
	return nil
}
