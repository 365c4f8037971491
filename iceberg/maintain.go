package iceberg

import (
	"context"
	"errors"
	"fmt"
	"slices"

	spec "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
)

// JobOptions gives the job of a [Delete] or a [Compact] its budget, storage, idempotency key and so on.
func JobOptions(options ...job.Option) Option {
	options = slices.Clone(options)
	return newOption("JobOptions", forMaintenance, func(s *settings) error {
		s.jobOptions = append(s.jobOptions, options...)
		return nil
	})
}

// Delete runs a job that removes the rows which pass every [Where], in one commit. It rewrites only the files that
// hold such a row, with all their columns. Older snapshots still have the rows, until [Expire] removes those.
func Delete(ctx context.Context, c catalog.Catalog, name string, options ...Option) (*job.Result, error) {
	s, fault := configure(c, name, forMaintenance, options)
	if len(s.conditions) == 0 {
		fault = errors.Join(fault, errors.New("it needs the option Where, which says what to delete"))
	}
	s.mode = deleting
	return s.maintain(ctx, "delete from table "+name, fault, (*writer).deleteRows)
}

// Compact runs a job that joins the small files of each partition and applies their deletes, in one commit that changes
// no row. Files of an earlier partitioning get the present one. [Where] limits it to the files that may have such rows.
// Appends may run beside it. The table's property write.target-file-size-bytes says how large a file should be.
func Compact(ctx context.Context, c catalog.Catalog, name string, options ...Option) (*job.Result, error) {
	s, fault := configure(c, name, forMaintenance, options)
	s.mode = compacting
	return s.maintain(ctx, "compact table "+name, fault, (*writer).compact)
}

// maintenance is the destination of a job that has no rows of its own, and does its work in Rewrite.
type maintenance struct {
	task.Destination
	task.Transactional
	rewrite func() error
}

func (m maintenance) Rewrite() error { return m.rewrite() }

func (s *settings) maintain(ctx context.Context, name string, fault error, work func(*writer, *view) error) (*job.Result, error) {
	sink := s.sink(name, fault)
	open := func(job *task.Job) (task.Destination, error) {
		w, err := s.newWriter(job, nil, false)
		if err != nil {
			return nil, err
		}
		rewrite := func() error {
			chosen, err := w.beginWithConditions()
			if err != nil {
				return err
			}
			return work(w, chosen)
		}
		return maintenance{task.Dropping(), w, rewrite}, w.openFiles(w.table.Schema().Fields())
	}
	sink.Bind = func(task.Pairs) (task.Binding, error) { return task.Binding{Open: open}, nil }
	nothing := pipeline.From(pipeline.Slice([]int{}))
	return job.Run(ctx, nothing.To(pipeline.Sink(opaque.Wrap(sink))), s.jobOptions...)
}

// beginWithConditions returns the rewrite's base with the options Where as its filter.
func (w *writer) beginWithConditions() (*view, error) {
	base, err := w.beginRewrite()
	if err != nil {
		return nil, err
	}
	chosen := *base
	chosen.target = &dataset.Target{Shape: base.target.Shape, Table: base.target.Table}
	return &chosen, w.bindConditions(chosen.target)
}

func anyColumn(spec.NestedField) bool { return true }

func (w *writer) deleteRows(chosen *view) error {
	w.rewrite.filter = chosen.filter(anyColumn)
	candidates, err := w.findCandidates(w.rewrite.filter)
	if err != nil {
		return err
	}
	holders, err := w.withAnyRow(candidates, chosen)
	if err != nil {
		return err
	}
	return w.replace(holders, len(holders), func(step *task.Step, i int, write func(schema.Ref) error) error {
		return holders[i].eachLive(step, w.rewrite.base.target, func(_ int64, row schema.Ref) error {
			base := chosen.target.Shape.Base(row)
			for _, c := range chosen.target.Filter {
				if !c.Holds(base.Add(c.Offset)) {
					return write(row)
				}
			}
			return nil
		})
	})
}

// withAnyRow returns the files in which a row passes the filter. One that a delete file hides counts, so that it is erased too.
func (w *writer) withAnyRow(candidates []dataFile, chosen *view) ([]dataFile, error) {
	tested := lo.Filter(chosen.schema.Fields(), func(f spec.NestedField, _ int) bool {
		_, isNested := f.Type.(spec.NestedType)
		return isNested || slices.ContainsFunc(chosen.target.Filter, func(c *dataset.Condition) bool { return c.Name == f.Name })
	})
	target, err := targetOf(tested, chosen.NameMapping())
	if err != nil {
		return nil, err
	}
	if err := w.bindConditions(target); err != nil {
		return nil, err
	}
	need, err := w.readNeed(candidates, target)
	if err != nil {
		return nil, err
	}
	found := make([]bool, len(candidates))
	err = w.job.Parallel(len(candidates), need, func(t *task.Task, i int) error {
		return scan(t.Current, candidates[i].input, target, everyRow(), func(int64, schema.Ref) error {
			found[i] = true
			return nil
		})
	})
	return lo.Filter(candidates, func(_ dataFile, i int) bool { return found[i] }), err
}

func (w *writer) compact(chosen *view) error {
	candidates, err := w.findCandidates(chosen.filter(anyColumn))
	if err != nil {
		return err
	}
	groups := w.compactionGroups(candidates, chosen.Table)
	return w.replace(slices.Concat(groups...), len(groups), func(step *task.Step, i int, write func(schema.Ref) error) error {
		for _, file := range groups[i] {
			if err := file.eachLive(step, w.rewrite.base.target, func(_ int64, row schema.Ref) error { return write(row) }); err != nil {
				return err
			}
		}
		return nil
	})
}

// compactionGroups returns the files that each become one. They keep their order, and so their statistics stay narrow.
func (w *writer) compactionGroups(candidates []dataFile, t *table.Table) (groups [][]dataFile) {
	targetSize := int64(t.Properties().GetInt(table.WriteTargetFileSizeBytesKey, table.WriteTargetFileSizeBytesDefault))
	isStale := func(f dataFile) bool { return !f.deletes.isEmpty() || int(f.entry.File.SpecID()) != w.layout.ID() }
	wanted := lo.Filter(candidates, func(f dataFile, _ int) bool { return isStale(f) || f.input.Size < targetSize/4*3 })
	partitions := lo.PartitionBy(wanted, func(f dataFile) string {
		return fmt.Sprint(f.entry.File.SpecID(), " ", partitionOf(t, f.entry.File))
	})
	for _, rest := range partitions {
		for len(rest) > 0 {
			n, size := 1, rest[0].input.Size
			for ; n < len(rest) && size+rest[n].input.Size <= targetSize; n++ {
				size += rest[n].input.Size
			}
			if n > 1 || isStale(rest[0]) {
				groups = append(groups, rest[:n])
			}
			rest = rest[n:]
		}
	}
	return groups
}
