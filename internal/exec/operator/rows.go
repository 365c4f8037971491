package operator

import (
	"slices"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/task"
)

// The factories here are never inlined: the compiler would copy their closures, and inline nothing into the copies.

// Filter keeps the rows for which keep is true.
//
//go:noinline
func Filter[K, V any](keep func(V) bool) Factory {
	return OnRows[K, V](func(step *task.Step) Process {
		var out batch.Batch
		var verdicts batch.Buffer[bool]
		var kept batch.Buffer[int32]
		return func(b *batch.Batch) error {
			verdicts.Fit(b.Len())
			if err := callEach(step.Task, b, keep, verdicts.Vector); err != nil {
				return err
			}
			out = *b
			out.Rows = batch.Select(kept.Fit(len(b.Rows)), b.Rows, verdicts.Values)
			return step.SendBatch(&out)
		}
	})
}

// Map replaces each row.
//
//go:noinline
func Map[K, V, Out any](fn func(V) Out) Factory {
	return OnRows[K, V](func(step *task.Step) Process {
		out := NewOutput[struct{}, Out]()
		return out.Paced(func(b *batch.Batch) error {
			out.NewValues(b)
			if err := callEach(step.Task, b, fn, out.values.Vector); err != nil {
				return err
			}
			return step.SendBatch(out.Like(b))
		})
	})
}

// KeyBy replaces each key.
//
//go:noinline
func KeyBy[K, V, NewK any](key func(V) NewK) Factory {
	return OnRows[K, V](func(step *task.Step) Process {
		out := NewOutput[NewK, struct{}]()
		return out.Paced(func(b *batch.Batch) error {
			out.NewKeys(b)
			if err := callEach(step.Task, b, key, out.keys.Vector); err != nil {
				return err
			}
			return step.SendBatch(out.Like(b))
		})
	})
}

// KeyPairsBy replaces each key, and may look at the old one.
//
//go:noinline
func KeyPairsBy[K, V, NewK any](key func(K, V) NewK) Factory {
	return OnRows[K, V](func(step *task.Step) Process {
		out, t := NewOutput[NewK, struct{}](), step.Task
		return out.Paced(func(b *batch.Batch) error {
			made := out.NewKeys(b)
			for _, row := range b.Rows {
				if !task.Visit[V](t, b.Places[row]) {
					return t.Err()
				}
				made[row] = key(*batch.At[K](b.Keys, row), *batch.At[V](b.Values, row))
			}
			return step.SendBatch(out.Like(b))
		})
	})
}

// MapPairs replaces both.
//
//go:noinline
func MapPairs[K, V, NewK, Out any](fn func(K, V) (NewK, Out)) Factory {
	return OnRows[K, V](func(step *task.Step) Process {
		out, t := NewOutput[NewK, Out](), step.Task
		return out.Paced(func(b *batch.Batch) error {
			keys, values := out.NewKeys(b), out.NewValues(b)
			for _, row := range b.Rows {
				if !task.Visit[V](t, b.Places[row]) {
					return t.Err()
				}
				keys[row], values[row] = fn(*batch.At[K](b.Keys, row), *batch.At[V](b.Values, row))
			}
			return step.SendBatch(out.Like(b))
		})
	})
}

// FilterMap replaces each row for which fn reports true, and drops the others. newFn is called once in each task.
//
//go:noinline
func FilterMap[K, V, Out any](newFn func(step *task.Step) func(V) (Out, bool)) Factory {
	return OnRows[K, V](func(step *task.Step) Process {
		var kept []int32
		out, t, fn := NewOutput[struct{}, Out](), step.Task, newFn(step)
		return out.Paced(func(b *batch.Batch) error {
			made := out.NewValues(b)
			kept = kept[:0]
			for _, row := range b.Rows {
				if !task.Visit[V](t, b.Places[row]) {
					return t.Err()
				}
				var keep bool
				if made[row], keep = fn(*batch.At[V](b.Values, row)); keep {
					kept = append(kept, row)
				}
			}
			sent := out.Like(b)
			sent.Rows = kept
			return step.SendBatch(sent)
		})
	})
}

// FlatMap replaces each row by any number.
//
//go:noinline
func FlatMap[K, V, Out any](fn func(V) []Out) Factory {
	return OnRows[K, V](func(step *task.Step) Process {
		var places batch.Buffer[int64]
		var out batch.Batch
		t := step.Task
		return func(b *batch.Batch) error {
			for _, row := range b.Rows {
				if !task.Visit[V](t, b.Places[row]) {
					return t.Err()
				}
				// The function's own slice is the vector, and one key serves for all of it.
				for made := range slices.Chunk(fn(*batch.At[V](b.Values, row)), batch.Max) {
					out = batch.Batch{
						Keys:   batch.Vector{First: b.Keys.At(row)},
						Values: batch.VectorOf(made),
						Rows:   batch.Range(0, len(made)),
					}
					out.Places = places.Fit(len(made))
					for i := range made {
						out.Places[i] = b.Places[row]
					}
					if err := step.SendBatch(&out); err != nil {
						return err
					}
				}
			}
			return nil
		}
	})
}

// Rearrange passes on what change makes of each batch. It runs no user code, so it needs no copy.
func Rearrange(newChange func(step *task.Step) func(b *batch.Batch)) Factory {
	return func(step *task.Step, _ bool) Operator {
		var out batch.Batch
		change := newChange(step)
		return Operator{Map: Batches(step, func(b *batch.Batch) error {
			out = *b
			change(&out)
			return step.SendBatch(&out)
		})}
	}
}

// Pass is a stage that changes nothing, except that it owns what it passes on.
func Pass[K, V any]() Factory {
	return OnRows[K, V](func(step *task.Step) Process { return step.SendBatch })
}
