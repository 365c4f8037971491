package engine

import (
	"fmt"
	"sync"

	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// load opens a resource and reads its source into it, one split after another.
func (d *driver) load(resource *task.Resource, open func(*plan.Stage) (input, error)) error {
	loader, err := resource.Open(d.job)
	if err == nil {
		d.job.Resources[resource] = loader.Value
		err = d.fill(stageOf(resource), open, loader)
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
	return &plan.Stage{Stage: task.Stage{Name: resource.Name}, Node: &plan.Node{Source: resource.Source}}
}

func (d *driver) fill(s *plan.Stage, open func(*plan.Stage) (input, error), loader task.Loader) error {
	if stream := s.Node.Source.Stream; stream != nil {
		d.job.Spent.Store(true)
		return stream(d.job.Context, func(row schema.Ref) error {
			if err := d.job.Context.Err(); err != nil {
				return err
			}
			return loader.Add(row)
		})
	}
	d.prepare(s)
	in, err := open(s)
	if err != nil {
		return err
	}
	index := 0
	for split := range in.splits {
		var group sync.WaitGroup
		err := d.launch(work{stage: s, index: index, need: split.Need, preparatory: true, body: func(step *task.Step) error {
			step.Next = task.ConsumerFunc(func(_, row schema.Ref) error { return loader.Add(row) })
			return guard(step, func() error { return split.Read(step) })
		}}, &group)
		if err != nil {
			return err
		}
		group.Wait()
		index++
	}
	return d.job.Context.Err()
}
