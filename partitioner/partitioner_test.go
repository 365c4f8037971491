package partitioner_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/samber/lo"

	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/partitioner"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

// tasksOf returns the task that reduces each key, in the order of the output.
func tasksOf(p partitioner.Partitioner, tasks int, keys ...int) (string, error) {
	b := pipeline.AddMapper(pipeline.From(pipeline.Slice(keys)), stage.MapFunc(func(c *stage.Context[int, int], _ int64, key int) error {
		return c.Emit(key, 0)
	}))
	pairs, err := job.Collect(context.Background(), b.Partition(p).Reducers(tasks).AddReducer(
		stage.ReduceFunc(func(c *stage.Context[int, int], key int, _ *stage.Values[int, int]) error {
			return c.Emit(key, c.TaskIndex())
		})))
	return fmt.Sprint(pairs), err
}

func ExampleRanges() {
	fmt.Println(tasksOf(partitioner.Ranges(10, 20), 3, 25, 10, 9, 19))
	// Output: [{9 0} {10 1} {19 1} {25 2}] <nil>
}

func ExampleTotalOrder() {
	fmt.Println(tasksOf(partitioner.TotalOrder(), 2, 4, 1, 3, 2))
	// Output: [{1 0} {2 0} {3 1} {4 1}] <nil>
}

func ExampleFunc() {
	fmt.Println(tasksOf(partitioner.Func(func(key, _, tasks int) int { return key % tasks }), 2, 1, 2, 3))
	// Output: [{2 0} {1 1} {3 1}] <nil>
}

func TestAPartitionerThatDoesNotFitItsShuffleIsAFaultOfThePlan(t *testing.T) {
	for _, p := range []partitioner.Partitioner{
		partitioner.Hash("missing"), partitioner.Ranges(2, 1), partitioner.Ranges("a", "b"), partitioner.Ranges(1),
		partitioner.Func(func(string, int, int) int { return 0 }), {},
	} {
		Equal(t, errors.Is(lo.T2(tasksOf(p, 3, 1)).B, pipeline.ErrInvalid), true)
	}
}
