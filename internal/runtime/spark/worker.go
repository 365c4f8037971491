package spark

import (
	"cmp"
	"context"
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

// worker is a process that runs one assignment.
type worker struct {
	*link
	*engine.Job
	brief      brief
	assignment assignment
	sides      []exec.Part
	report     report
}

func (w *worker) work(ctx context.Context, config engine.Config, build func(string, []string) (*plan.Graph, error)) error {
	if err := errors.Join(unpack(w.receive(), &w.brief), unpack(w.receive(), &w.assignment), unpack(w.receive(), &w.sides)); err != nil {
		return err
	}
	graph, err := build(w.brief.Pipeline, w.brief.Args)
	if err != nil {
		return err
	}
	config.Pool, config.Limits = nil, pool.Limits{Memory: w.brief.Memory, Workers: 1}
	config.Retries, config.TaskTimeout = w.brief.Retries, w.brief.TaskTimeout
	check := func(p *plan.Plan) error { return checkFingerprint(fingerprint(p), w.brief.Plan) }
	attempts, err := engine.Work(ctx, w.brief.JobID, graph, config, check, func(job *engine.Job) error {
		head := job.Plan.Phases[w.assignment.Phase].Head.Stage
		if w.Job = job; w.assignment.Repartition {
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

func (w *worker) export(stage int, output shuffle.Output) error {
	return output.Export(func(partition int, block []byte) error {
		return cmp.Or(w.Context.Err(), w.send(stage, partition, block))
	})
}

func (w *worker) repartition(head *plan.Stage) error {
	w.PrepareFor(head)
	return w.Parallel(1, pool.Need{Shares: 1}, func(t *task.Task, _ int) error {
		a := w.assignment
		return shuffle.Repartition(t.Current, a.Shuffles[head.ID].Partitions, a.Boundaries, w.blocks, func(o shuffle.Output) error { return w.export(head.ID, o) })
	})
}

func (w *worker) restore(name string, source *task.Source, descriptor []byte) (task.Split, error) {
	if len(descriptor) == 0 {
		return task.EmptySplit(), nil
	}
	split, err := source.Restore(w.Job.Job, func(value any) error { return unpack(descriptor, value) })
	if err != nil {
		return split, fmt.Errorf("stage %q: %w", name, err)
	}
	return split, nil
}

func (w *worker) open() error {
	err := w.OpenSinks()
	if err == nil {
		w.Keep(w.sides)
	}
	for i, resource := range w.Plan.Resources {
		splits := make([]task.Split, len(w.brief.Resources[i]))
		for j := 0; j < len(splits) && err == nil; j++ {
			splits[j], err = w.restore(resource.Name, resource.Source, w.brief.Resources[i][j])
		}
		if err == nil {
			err = w.Load(resource, splits)
		}
	}
	return err
}

func (w *worker) runTask(head *plan.Stage) (err error) {
	if err := w.open(); err != nil {
		return err
	}
	t, intakes := engine.Task{Spec: w.assignment.Spec, Split: task.Split{Size: w.assignment.Size}}, map[int]*shuffle.Intake{}
	for id, size := range w.assignment.Shuffles {
		intakes[id] = shuffle.NewIntake(w.Env, &w.Plan.Stages[id].Shuffle.Spec, size.Partitions, false)
		w.Defer(intakes[id].Free)
	}
	var sorted shuffle.Sorted
	if w.PrepareFor(head); head.Shuffle == nil {
		t.Split, err = w.restore(head.Name, head.Node.Source, w.assignment.Split)
	} else {
		err = w.Parallel(1, pool.Need{Buffers: 1}, func(t *task.Task, _ int) (err error) {
			sorted, err = shuffle.Import(t, w.blocks)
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
	for i := 0; i < len(result.Blocks) && err == nil; i++ {
		b := result.Blocks[i]
		w.report.Samples[b.Stage], err = append(w.report.Samples[b.Stage], b.Samples...), w.export(b.Stage, b.Output)
	}
	return err
}
