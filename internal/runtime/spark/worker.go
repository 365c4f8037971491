package spark

import (
	"cmp"
	"errors"
	"fmt"
	"sync"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/engine"
	"github.com/mr2/mr2/internal/exec"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
)

// worker is a process that runs one assignment after another.
type worker struct {
	*link
	// Job is that of the assignment.
	*engine.Job
	assignment assignment
	shared     shared
	report     report
	// loaded counts the resources that it holds.
	loaded int
}

// work runs the next assignment. Resources stay in lasting.
func (w *worker) work(lasting *engine.Job) error {
	w.assignment, w.shared, w.report = assignment{}, shared{}, report{}
	if err := errors.Join(unpack(w.receive(), &w.assignment), unpack(w.receive(), &w.shared)); err != nil {
		return err
	}
	if !w.assignment.TakesFrames {
		w.receive()
	}
	for ; w.loaded < len(w.shared.Resources); w.loaded++ {
		if err := load(lasting, lasting.Plan.Resources[w.loaded], w.shared.Resources[w.loaded]); err != nil {
			return err
		}
	}
	attempts, err := lasting.Assign(w.assignment.Entered, func(job *engine.Job) error {
		head := job.Plan.Phases[w.assignment.Phase].Head.Stage
		switch w.Job = job; w.assignment.Duty {
		case probing:
			return w.probe()
		case choosingRanges:
			return w.chooseRanges(head)
		case repartitioning:
			return w.repartition(head)
		}
		return w.runTask(head)
	})
	for _, a := range attempts {
		failure := newRemoteError(a.Err)
		a.Err = nil
		w.report.Attempts = append(w.report.Attempts, remoteAttempt{a, failure})
	}
	return err
}

func restore(job *engine.Job, name string, source *task.Source, descriptor []byte) (task.Split, error) {
	if len(descriptor) == 0 {
		return task.EmptySplit(), nil
	}
	split, err := source.Restore(job.Job, func(value any) error { return unpack(descriptor, value) })
	if err != nil {
		return split, fmt.Errorf("stage %q: %w", name, err)
	}
	return split, nil
}

func load(job *engine.Job, resource *task.Resource, descriptors [][]byte) (err error) {
	job.PrepareFor(&plan.Stage{Stage: task.Stage{Name: resource.Name}})
	splits := make([]task.Split, len(descriptors))
	for i, descriptor := range descriptors {
		if splits[i], err = restore(job, resource.Name, resource.Source, descriptor); err != nil {
			return err
		}
	}
	return job.Load(resource, splits)
}

func (w *worker) probe() (err error) {
	w.PrepareFor(&plan.Stage{Stage: task.Stage{Name: w.assignment.Opening}})
	w.report.Answers, err = w.Probe(w.assignment.Probes)
	return err
}

func (w *worker) chooseRanges(head *plan.Stage) error {
	sampler := shuffle.NewSampler(&head.Shuffle.Spec, w.assignment.Shuffles[head.ID].Partitions)
	for packed, err := range w.payloads {
		var samples []shuffle.Sample
		if err = cmp.Or(err, unpack(packed, &samples)); err != nil {
			return err
		}
		sampler.Add(samples)
	}
	w.report.Answers = sampler.Boundaries()
	return nil
}

func (w *worker) export(stage int, output shuffle.Output) error {
	return output.Export(func(partition int, block []byte) error {
		return cmp.Or(w.Context.Err(), w.send(stage, partition, block))
	})
}

func (w *worker) repartition(head *plan.Stage) error {
	w.PrepareFor(head)
	return w.Parallel(1, pool.Need{Shares: 1}, func(t *task.Task, _ int) error {
		a := w.assignment
		return shuffle.Repartition(t.Current, a.Shuffles[head.ID].Partitions, a.Boundaries, w.payloads, func(o shuffle.Output) error { return w.export(head.ID, o) })
	})
}

func (w *worker) runTask(head *plan.Stage) (err error) {
	if err := w.OpenSinks(); err != nil {
		return err
	}
	w.Keep(w.shared.Sides)
	t, intakes := engine.Task{Spec: w.assignment.Spec, Split: task.Split{Size: w.assignment.Size}}, map[int]*shuffle.Intake{}
	for id, size := range w.assignment.Shuffles {
		intakes[id] = shuffle.NewIntake(w.Env, &w.Plan.Stages[id].Shuffle.Spec, size.Partitions, false)
		w.Defer(intakes[id].Free)
	}
	var sorted shuffle.Sorted
	if w.PrepareFor(head); head.Shuffle == nil {
		t.Split, err = restore(w.Job, head.Name, head.Node.Source, w.assignment.Split)
	} else {
		err = w.Parallel(1, pool.Need{Buffers: 1}, func(t *task.Task, _ int) (err error) {
			sorted, err = shuffle.Import(t, w.payloads)
			w.Defer(sorted.Free)
			return err
		})
	}
	var running sync.WaitGroup
	var result exec.Result
	if err == nil {
		err = w.Launch(&running, t, sorted, intakes, func(r *exec.Result) { result = *r })
	}
	running.Wait()
	w.report.Totals, w.report.Parts, err = result.Totals, result.Parts, cmp.Or(err, w.Context.Err())
	for _, b := range result.Blocks {
		if err == nil && len(b.Samples) > 0 {
			err = w.send(firstSamples+b.Stage, 0, pack(b.Samples))
		}
	}
	for i := 0; i < len(result.Blocks) && err == nil; i++ {
		err = w.export(result.Blocks[i].Stage, result.Blocks[i].Output)
	}
	return err
}
