package engine

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/task"
)

// LoadResources calls load for each, and then waits until the pool has room for all that they keep in memory.
func (j *Job) LoadResources(load func(*task.Resource) error) (err error) {
	pinned := lo.Filter(j.Plan.Resources, func(r *task.Resource, _ int) bool { return r.IsPinned })
	if len(pinned) > 0 {
		if j.Loan, err = j.Pins.Borrow(j.Context); err != nil {
			return err
		}
		defer j.Loan.Close()
	}
	for _, resource := range j.Plan.Resources {
		if err := load(resource); err != nil {
			return err
		}
	}
	if len(pinned) == 0 {
		return nil
	}
	if err := j.Loan.Settle(j.Context, lo.Ternary(len(pinned) == 1, "a lookup", "a set of lookups")); err != nil {
		return fmt.Errorf("resource %q: %w", pinned[0].Name, err)
	}
	return nil
}

// Load reads a resource into this process, one split after another.
func (j *Job) Load(resource *task.Resource, splits []task.Split) error {
	loader, err := resource.Open(j.Job)
	if err == nil {
		j.Resources.Set(cmp.Or(resource.Original, resource), loader.Value)
		err = j.fill(resource, splits, loader)
	}
	if err == nil && loader.Done != nil {
		err = loader.Done()
	}
	if err != nil {
		return fmt.Errorf("resource %q: %w", resource.Name, err)
	}
	return nil
}

func stageOf(resource *task.Resource) *plan.Stage {
	return &plan.Stage{Stage: task.Stage{Name: resource.Name}}
}

func (j *Job) fill(resource *task.Resource, splits []task.Split, loader task.Loader) error {
	if stream := resource.Source.Stream; stream != nil {
		return stream(j.Context, task.Until(j.Context, loader.Rows))
	}
	for index, split := range splits {
		var group sync.WaitGroup
		if err := j.launch(&group, preparatory(stageOf(resource), index, split.Need, func(step *task.Step) error {
			step.Next = loader.Rows
			return split.Read(step)
		})); err != nil {
			return err
		}
		group.Wait()
	}
	return j.Context.Err()
}
