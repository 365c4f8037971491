package spark

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/engine"
	"github.com/mr2/mr2/internal/exec"
	"github.com/mr2/mr2/internal/join"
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
	// lasting is the job that holds the resources, if isLoaded, and the shares with the stored sides that they read.
	lasting  *engine.Job
	isLoaded bool
	shares   *engine.Shares
	stored   map[int]*shuffle.Runs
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
	if w.lasting == nil {
		w.lasting, w.shares, w.stored = lasting, lasting.NewShares(), map[int]*shuffle.Runs{}
	}
	if w.assignment.Duty == runningTask {
		if err := w.prepare(); err != nil {
			return err
		}
	}
	attempts, err := lasting.Assign(w.assignment.CommittedSinks, func(job *engine.Job) error {
		head := job.Plan.Stages[w.shared.Cut.Head]
		w.Job = job
		switch w.assignment.Duty {
		case summarizing:
			return w.summarize(head)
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

// prepare loads what the task needs at hand, and frees the sides that earlier rounds did.
func (w *worker) prepare() error {
	j := w.lasting
	if !w.isLoaded {
		w.isLoaded = true
		err := j.LoadResources(func(r *task.Resource) error { return load(j, r, w.shared.Resources[slices.Index(j.Plan.Resources, r)]) })
		if err != nil {
			return err
		}
	}
	for id, runs := range w.stored {
		if !lo.HasKey(w.shared.Sides, id) {
			w.shares.Release(id)
			runs.Free()
			delete(w.stored, id)
		}
	}
	for id, side := range w.shared.Sides {
		if w.stored[id] != nil {
			continue
		}
		blocks := func(yield func([]byte, error) bool) {
			for i := 0; i < len(side.Blocks) && yield(side.Blocks[i], nil); i++ {
			}
		}
		runs, err := w.store(j, j.Plan.Stages[id], blocks)
		if err != nil {
			return err
		}
		w.stored[id] = runs
		if w.shared.Cut.Choices[id].IsFiltered {
			w.shares.SetFilter(id, side.Filter)
		}
	}
	return w.shares.Load(j.Plan.Phase(w.shared.Cut), func(s *plan.Stage, side int) shuffle.Side { return w.stored[s.ID].Side(side) })
}

// store keeps blocks of a stage's shuffle until a job ends.
func (w *worker) store(j *engine.Job, s *plan.Stage, blocks iter.Seq2[[]byte, error]) (runs *shuffle.Runs, err error) {
	j.PrepareFor(s)
	err = j.Parallel(1, pool.Need{Buffers: 1}, func(t *task.Task, _ int) (err error) {
		runs, err = shuffle.Import(t, &s.Stored().Spec, w.shared.Shuffles[s.ID].Partitions, blocks)
		j.Defer(runs.Free)
		return err
	})
	return runs, err
}

func (w *worker) summarize(s *plan.Stage) error {
	choice := w.shared.Cut.Choices[s.ID]
	if !choice.IsFiltered {
		for block, err := range w.payloads {
			if err != nil {
				return err
			}
			w.report.Side.Blocks = append(w.report.Side.Blocks, bytes.Clone(block))
		}
		return nil
	}
	runs, err := w.store(w.Job, s, w.payloads)
	if err != nil {
		return err
	}
	return w.Parallel(1, pool.Need{Buffers: 1}, func(t *task.Task, _ int) (err error) {
		w.report.Side.Filter, err = join.NewFilter(s.Join, join.OnePart(runs.Side(choice.First).All(t, t.Buffer())))
		return err
	})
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
	sampler := shuffle.NewSampler(&head.Shuffle.Spec, w.shared.Shuffles[head.ID].Partitions)
	for packed, err := range w.payloads {
		var samples []shuffle.Sample
		if err = cmp.Or(err, unpack(packed, &samples)); err != nil {
			return err
		}
		sampler.Add(samples)
	}
	w.report.Answers = sampler.Boundaries(w.assignment.Ranges)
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
		return shuffle.Repartition(t.Current, a.Ranges, a.Boundaries, w.payloads, func(o shuffle.Output) error {
			return w.export(head.ID, o)
		})
	})
}

func (w *worker) runTask(head *plan.Stage) (err error) {
	if err := w.OpenSinks(); err != nil {
		return err
	}
	phase, t := w.Plan.Phase(w.shared.Cut), engine.Task{Spec: w.assignment.Spec, Split: task.Split{Size: w.assignment.Size}}
	links := exec.Links{Intakes: map[int]*shuffle.Intake{}, Shared: w.shares.Values()}
	for id, size := range w.shared.Shuffles {
		links.Intakes[id] = shuffle.NewIntake(w.Env, &w.Plan.Stages[id].Stored().Spec, size.Partitions, false)
		w.Defer(links.Intakes[id].Free)
	}
	w.PrepareFor(head)
	if head.Shuffle == nil {
		t.Split, err = restore(w.Job, head.Name, head.Node.Source, w.assignment.Split)
	} else {
		links.Sorted, err = w.store(w.Job, head, w.payloads)
	}
	var running sync.WaitGroup
	var result exec.Result
	if err == nil {
		err = w.Launch(&running, phase, t, links, func(r *exec.Result) { result = *r })
	}
	running.Wait()
	w.report.Totals, w.report.Parts, w.report.Fingerprint = result.Totals, result.Parts, result.Fingerprint
	w.report.Sent = lo.Map(result.Blocks, func(b exec.Blocks, _ int) sent { return sent{b.Inlet, b.Measure} })
	err = cmp.Or(err, w.Context.Err())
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
