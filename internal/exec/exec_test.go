package exec_test

import (
	"errors"
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/exec"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/task"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

// run runs the one task of a mapper over three rows, which fails at a row or never.
func run(t *testing.T, failAt int64, out *[]int) (result *exec.Result, destinations []task.Destination, _ error) {
	mapped := pipeline.AddMapper(pipeline.From(pipeline.Slice([]int{5, 6, 7})),
		stage.MapFunc(func(c *stage.Context[stage.None, int], i int64, n int) error {
			c.Counter("rows", "seen").Add(1)
			if i == failAt {
				panic("boom")
			}
			return c.Emit(stage.None{}, n)
		}))
	job, p := NewJob(t, 1<<20), lo.Must(plan.Compile(opaque.Open(mapped.To(pipeline.Into(out))), plan.Options{}))
	links := exec.Links{
		Split:        lo.Must(p.Stages[0].Node.Source.Open(job))[0],
		Destinations: []task.Destination{2: lo.Must(p.Stages[2].Binding.Open(job))},
	}
	phase := p.Phase(plan.Cut{})
	err := InTask(job, exec.Need(p, phase, links), func(head *task.Step) (err error) {
		result, err = exec.Run(p, phase, exec.Spec{Indexes: []int{0, 0, 4}}, links, head)
		return err
	})
	return result, links.Destinations, err
}

func TestAResultIsAValueThatCountsOnlyOnceKept(t *testing.T) {
	var out []int
	result, destinations, err := run(t, -1, &out)
	OK(t, errors.Join(err, destinations[2].(task.Transactional).Commit(t.Context())))
	Equal(t, out, nil)
	Equal(t, result.Parts, []exec.Part{{Stage: 2, Task: 4, Part: task.Part{Held: []int{5, 6, 7}}}})
	Equal(t, []int64{
		result.Totals.Stages[2].RecordsIn, result.Totals.Counters[task.CounterName{Group: "rows", Name: "seen"}],
	}, []int64{3, 3})
}

func TestAPanicIsTheErrorOfItsStage(t *testing.T) {
	result, _, err := run(t, 1, new([]int))
	Fails(t, err, `stage "mapper"`, "panic: boom", "exec_test.go")
	Equal(t, result, nil)
}
