package engine

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// Load reads a resource into this process, one split after another.
func (j *Job) Load(resource *task.Resource, splits []task.Split) error {
	loader, err := resource.Open(j.Job)
	if err == nil {
		j.Resources[cmp.Or(resource.Original, resource)] = loader.Value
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
		return stream(j.Context, func(row schema.Ref) error {
			if err := j.Context.Err(); err != nil {
				return err
			}
			return loader.Add(row)
		})
	}
	for index, split := range splits {
		var group sync.WaitGroup
		if err := j.launch(&group, preparatory(stageOf(resource), index, split.Need, func(step *task.Step) error {
			step.Next = task.ConsumerFunc(func(_, row schema.Ref) error { return loader.Add(row) })
			return split.Read(step)
		})); err != nil {
			return err
		}
		group.Wait()
	}
	return j.Context.Err()
}
