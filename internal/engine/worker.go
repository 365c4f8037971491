package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/commit"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
)

// Link is a worker's connection to its cluster. An error of its own is no failure of the task, which the cluster should repeat.
type Link struct {
	Brief, Assignment []byte
	Blocks            iter.Seq2[[]byte, error]
	Send              func(shuffle, partition int, block []byte) error
}

type worker struct {
	*driver
	Link
	brief      brief
	assignment assignment
	report     report
}

// Work runs one assignment of a graph, which build returns, and returns its report and its error.
func Work(ctx context.Context, build func() (*plan.Graph, error), config Config, link Link) ([]byte, error) {
	w := &worker{Link: link, report: report{Attempt: commit.NewJobID(), Samples: map[int][]shuffle.Sample{}}}
	err := protect(func() error { return w.execute(ctx, build, config) })
	w.report.Err = newRemoteError(err)
	return pack(w.report), err
}

func (w *worker) execute(ctx context.Context, build func() (*plan.Graph, error), config Config) error {
	graph, err := build()
	if err = errors.Join(err, unpack(w.Brief, &w.brief), unpack(w.Assignment, &w.assignment)); err != nil {
		return err
	}
	config.Pool, config.Limits = nil, pool.Limits{Memory: w.brief.Memory, Workers: 1}
	config.Retries, config.TaskTimeout, config.Mode, config.Cluster = w.brief.Retries, w.brief.TaskTimeout, plan.Lot, nil
	r, err := newRun(w.brief.JobID, graph, config)
	if err == nil {
		err = checkFingerprint(fingerprint(r.Plan), w.brief.Plan)
	}
	if err != nil {
		return fmt.Errorf("on a worker: %w", err)
	}
	e := r.newExecution(ctx)
	defer e.cancel(context.Canceled)
	w.driver, e.attemptID, e.direct = e.newDriver(), w.report.Attempt, lo.Ternary(w.assignment.Cut, w.cut, w.runTask)
	err = e.execute()
	snapshot := r.Snapshot()
	w.report.Totals = snapshot.Totals
	for _, a := range snapshot.Attempts {
		failure := newRemoteError(a.Err)
		a.Err = nil
		w.report.Attempts = append(w.report.Attempts, remoteAttempt{a, failure})
	}
	return err
}

func (w *worker) export(s *plan.Stage, exchange *shuffle.Exchange) error {
	return exchange.Export(w.job.Context.Err, func(partition int, block []byte) error { return w.Send(s.ID, partition, block) })
}

func (w *worker) cut() error {
	head := w.Plan.Phases[w.assignment.Phase].Head.Stage
	var exchange *shuffle.Exchange
	err := w.parallel(head, 1, pool.Need{Shares: 1}, func(t *task.Task, _ int) (err error) {
		exchange, err = shuffle.Cut(t.Current, w.brief.Partitions[head.ID], w.assignment.Boundaries, w.Blocks)
		return err
	})
	if err != nil {
		return err
	}
	return w.export(head, exchange)
}

func (w *worker) restore(s *plan.Stage, place []byte) (task.Split, error) {
	if len(place) == 0 {
		return emptySplit(), nil
	}
	split, err := s.Node.Source.Restore(w.job, func(value any) error { return unpack(place, value) })
	if err != nil {
		return split, fmt.Errorf("stage %q: %w", s.Name, err)
	}
	return split, nil
}

func (w *worker) openAll() error {
	for _, s := range w.Plan.Stages {
		if s.Shuffle != nil {
			w.openExchange(s, w.brief.Partitions[s.ID], 0, true)
		} else if err := w.openSink(s); err != nil {
			return fmt.Errorf("stage %q: %w", s.Name, err)
		} else if destination, ok := w.destinations[s.ID].(fileDestination); ok {
			destination.Files().Keep = func(task int, files []dataset.Written) {
				w.report.Files = append(w.report.Files, keptFiles{s.ID, task, files})
			}
		}
	}
	for i, resource := range w.Plan.Resources {
		if err := w.load(resource, func(s *plan.Stage) (_ input, err error) {
			splits := make([]task.Split, len(w.brief.Resources[i]))
			for j := 0; j < len(splits) && err == nil; j++ {
				splits[j], err = w.restore(s, w.brief.Resources[i][j])
			}
			return input{splits: slices.Values(splits)}, err
		}); err != nil {
			return err
		}
	}
	return nil
}

func (w *worker) runTask() (err error) {
	a := w.assignment
	spec := &taskSpec{phase: w.Plan.Phases[a.Phase], ordinal: a.Ordinal, indexes: map[*plan.Vertex]int{}, split: task.Split{Size: a.Size}}
	spec.phase.Head.Walk(func(v *plan.Vertex) { spec.indexes[v] = a.Indexes[len(spec.indexes)] })
	head := spec.phase.Head.Stage
	if err := w.openAll(); err != nil {
		return err
	}
	if head.Shuffle == nil {
		spec.split, err = w.restore(head, a.Place)
	} else {
		err = w.parallel(head, 1, pool.Need{Buffers: 1}, func(t *task.Task, _ int) error { return w.exchanges[head.ID].Import(t, w.Blocks) })
	}
	var running sync.WaitGroup
	if err == nil {
		err = w.launch(w.workOf(spec), &running)
	}
	running.Wait()
	err = cmp.Or(err, w.job.Context.Err())
	for _, s := range w.Plan.Stages {
		if s.Shuffle != nil && s != head && err == nil {
			w.report.Samples[s.ID], err = w.exchanges[s.ID].Samples(), w.export(s, w.exchanges[s.ID])
		}
	}
	return err
}
