package engine

import (
	"sync"

	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/pool"
	"github.com/mr2/mr2/internal/task"
)

// load opens a resource and reads its source into it, one split after another.
func (d *driver) load(resource *task.Resource) error {
	loader, err := resource.Open(d.job)
	if err != nil {
		return err
	}
	d.job.Resources[resource] = loader.Value
	if err := d.fill(resource, loader); err != nil || loader.Done == nil {
		return err
	}
	return loader.Done()
}

func (d *driver) fill(resource *task.Resource, loader task.Loader) error {
	s := &plan.Stage{Stage: task.Stage{Name: resource.Name}, Node: &plan.Node{Source: resource.Source}}
	if resource.Source.Stream != nil {
		return resource.Source.Stream(d.job.Context, func(row codec.Ref) error {
			if err := d.job.Context.Err(); err != nil {
				return err
			}
			return loader.Add(row)
		})
	}
	d.job.Parallel = func(n int, need pool.Need, body func(*task.Task, int) error) error {
		return d.parallel(s, n, need, body)
	}
	in, err := d.open(s)
	if err != nil {
		return err
	}
	index := 0
	for split := range in.splits {
		var group sync.WaitGroup
		err := d.launch(work{stage: s, index: index, need: split.Need, preparatory: true, body: func(step *task.Step) error {
			step.Next = task.ConsumerFunc(func(_, row codec.Ref) error { return loader.Add(row) })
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
