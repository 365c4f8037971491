package lake

import (
	"errors"
	"fmt"
	"slices"

	spec "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// Deletion is a sink of no rows that deletes those which pass the conditions.
func (s *Settings) Deletion(fault error) *task.Sink {
	if len(s.Conditions) == 0 {
		fault = errors.Join(fault, errors.New("it needs the option Where, which says what to delete"))
	}
	s.Mode = deleting
	return s.maintain("delete from table "+s.Name, fault, (*writer).deleteRows)
}

// Compaction is a sink of no rows that joins small files.
func (s *Settings) Compaction(fault error) *task.Sink {
	s.Mode = compacting
	return s.maintain("compact table "+s.Name, fault, (*writer).compact)
}

// maintenance is the destination of a job that has no rows of its own, and does its work in Rewrite.
type maintenance struct {
	task.Destination
	task.Transactional
	rewrite func() error
}

func (m maintenance) Rewrite() error { return m.rewrite() }

func (s *Settings) maintain(name string, fault error, work func(*writer, *view) error) *task.Sink {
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
	return sink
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
	for _, partition := range partitions {
		for _, group := range packInOrder(partition, targetSize, func(f dataFile) int64 { return f.input.Size }) {
			if len(group) > 1 || isStale(group[0]) {
				groups = append(groups, group)
			}
		}
	}
	return groups
}
