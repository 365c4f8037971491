package task_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
	. "github.com/mr2/mr2/internal/testing/testkit"
)

func TestTheFirstErrorSticksWithItsPlace(t *testing.T) {
	Fails(t, InTask(NewJob(t, 1<<20), pool.Need{}, func(step *task.Step) error {
		calls := 0
		step.Task.Locate = func() string { return fmt.Sprint("line ", calls) }
		step.Next = task.ConsumerFunc(func(_, _ schema.Ref) error {
			calls++
			return io.ErrShortWrite
		})
		_ = step.Send(schema.Ref{}, schema.Ref{})
		Equal(t, errors.Is(step.Fail(io.EOF), io.ErrShortWrite), true)
		return step.Send(schema.Ref{}, schema.Ref{})
	}), `stage "test", task 0: line 1: short write`)
}

func TestAPokedTaskPublishesAndSeesCancellation(t *testing.T) {
	job, totals := NewJob(t, 1<<20), task.NewTotals(1)
	var cancel func()
	job.Context, cancel = context.WithCancel(job.Context)
	Fails(t, InTask(job, pool.Need{}, func(step *task.Step) error {
		step.RecordsIn = 3
		step.Counter(task.CounterName{Name: "n"}).Add(2)
		cancel()
		OK(t, step.Task.Poll())
		step.Task.Poke()
		defer step.Task.Report(&totals)
		return step.Task.Poll()
	}), "canceled")
	Equal(t, []int64{totals.Stages[0].RecordsIn, totals.Counters[task.CounterName{Name: "n"}]}, []int64{3, 2})
}

func TestTasksGrowInNumberThenInSizeThenInNumber(t *testing.T) {
	var tasks []int64
	for _, input := range []int64{1 << 30, 100 << 30, 1 << 40, 10 << 40} {
		each := task.Portion(input, 16<<20)
		tasks = append(tasks, (input+each-1)/each)
	}
	Equal(t, tasks, []int64{64, 2000, 2000, 10_240})
}
