// Package partitioner decides which reduce task gets each record of a shuffle.
//
// A partitioner must send all records of one group to one task, or the group is
// reduced in pieces. [Ranges], [TotalOrder] and [Hash] on grouping columns do so
// by construction. For any other, the plan and the job's result carry a warning.
package partitioner

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
)

// Partitioner is an immutable rule for one shuffle.
type Partitioner opaque.Box[*plan.Partitioner]

func binding(bind func(spec *shuffle.Spec) (plan.Partitioning, error)) Partitioner {
	return Partitioner(opaque.Wrap(&plan.Partitioner{
		Bind: func(spec *shuffle.Spec, _ []int) (plan.Partitioning, error) { return bind(spec) },
	}))
}

// Hash spreads records by a hash of the named key columns, or with none of the
// grouping columns, which is the default.
//
// The hash is stable across processes, machines and releases. It depends on the
// columns' values alone: not on the sort order, the width of an integer, or
// whether the key is a struct or a record.
func Hash(columns ...string) Partitioner {
	return Partitioner(opaque.Wrap(new(plan.HashBy(slices.Clone(columns)))))
}

// TotalOrder gives each task a range of keys, so that the tasks' outputs, taken
// in order, are sorted as a whole. The ranges come from a sample of the keys
// and fall between groups; a very large group gets a range to itself.
func TotalOrder() Partitioner { return Partitioner(opaque.Wrap(new(plan.Sampled()))) }

// Ranges gives the keys before starts[0] to task 0, those from there to before
// starts[1] to task 1, and so on, so there is one more task than starts. They
// must be in the shuffle's sort order. Only their grouping columns count.
func Ranges[K any](starts ...K) Partitioner {
	starts = slices.Clone(starts)
	return binding(func(spec *shuffle.Spec) (plan.Partitioning, error) {
		key := spec.Key
		if err := sameType[K]("list", "keys", key.Shape); err != nil {
			return plan.Partitioning{}, err
		}
		if len(starts) >= plan.MaxReducers {
			return plan.Partitioning{}, fmt.Errorf("%d ranges are more than the limit of %d", len(starts)+1, plan.MaxReducers)
		}
		for i := range starts {
			if err := schema.CheckRow(key.Shape, &starts[i]); err != nil {
				return plan.Partitioning{}, err
			}
			boundary := key.Prefix(codec.AppendKey(key, nil, &starts[i]), spec.Group.Reach())
			if i > 0 && bytes.Compare(spec.Boundaries[i-1], boundary) >= 0 {
				return plan.Partitioning{}, fmt.Errorf("the range start %v does not sort after %v", starts[i], starts[i-1])
			}
			spec.Boundaries = append(spec.Boundaries, boundary)
		}
		return plan.Partitioning{Description: "given ranges", Partitions: len(starts) + 1}, nil
	})
}

// Func partitions by fn, which must return a number from 0 to tasks-1 and the
// same one whenever it is given the same pair. Tasks call it at the same time,
// and it must not keep its arguments.
func Func[K, V any](fn func(key K, value V, tasks int) int) Partitioner {
	return binding(func(spec *shuffle.Spec) (plan.Partitioning, error) {
		if fn == nil {
			return plan.Partitioning{}, errors.New("the function is nil")
		}
		if len(spec.Values) > 1 {
			return plan.Partitioning{}, errors.New("a join has two value types, so it takes Hash, Ranges or TotalOrder")
		}
		err := errors.Join(sameType[K]("function", "keys", spec.Key.Shape), sameType[V]("function", "values", spec.Values[0]))
		spec.Custom = shuffle.PartitionBy(fn)
		return plan.Partitioning{
			Description: "a function",
			Warning:     "a partition function decides whether a group stays on one reducer, which the plan cannot check",
		}, err
	})
}

func sameType[T any](what, role string, shape *schema.Shape) error {
	if want := reflect.TypeFor[T](); shape != nil && shape.Go != want {
		return fmt.Errorf("the partitioner's %s is for %s of type %s, but they are %s", what, role, want, shape.Go)
	}
	return nil
}
