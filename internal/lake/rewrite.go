package lake

import (
	"context"
	"errors"
	"fmt"
	"slices"

	spec "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/apache/iceberg-go/table/compaction"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/ledger"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// rewrite is a commit that puts new files in the place of some old ones: an upsert, a delete or a compaction.
//
// It begins when the job's tasks have ended, from the table as it is then, and runs on the job's workers. Rows are
// read with all the table's columns and with their deletes applied, so the new files need no delete files.
type rewrite struct {
	// base has all columns as its target.
	base *view
	// filter holds for at least the rows that the commit is about. It is nil for a compaction, which changes none.
	filter spec.BooleanExpression
	// candidates are the files of base that may have such rows, and replaced those that the commit removes.
	candidates, replaced []table.FileScanTask
}

// dataFile is one that a task reads whole.
type dataFile struct {
	entry   table.FileScanTask
	input   dataset.File
	deletes deletes
}

// eachLive visits the rows that are not deleted.
func (f dataFile) eachLive(step *task.Step, target *dataset.Target, visit visitor) error {
	deleted, err := f.deletes.find(step, f.input, rowRange{0, f.entry.File.Count()})
	if err != nil {
		return err
	}
	return scan(step, f.input, target, everyRow(), func(position int64, row schema.Ref) error {
		if deleted.contains(position) {
			return nil
		}
		return visit(position, row)
	})
}

// beginRewrite loads the table again, so that what others have committed during the job's tasks is no conflict.
func (w *writer) beginRewrite() (*view, error) {
	current, err := w.current(w.job.Context)
	if err != nil {
		return nil, err
	}
	if err := w.checkPlan(current); err != nil {
		return nil, err
	}
	if !w.isNew && current.Schema().ID != w.oldSchema { // Its files may have values that the job's would lack.
		return nil, fmt.Errorf("%w: another has changed its columns while this job ran", ledger.ErrConflict)
	}
	base := &view{Table: current, snapshot: current.CurrentSnapshot(), schema: w.table.Schema()}
	base.target, err = targetOf(base.schema.Fields(), current.NameMapping())
	w.rewrite = &rewrite{base: base}
	return base, err
}

// findCandidates returns the files whose partitions and statistics do not rule out a filter.
func (w *writer) findCandidates(filter spec.BooleanExpression) (_ []dataFile, err error) {
	r := w.rewrite
	r.candidates, err = files(w.job.Context, r.base.Table, r.base.snapshot, table.WithRowFilter(filter))
	if err != nil {
		return nil, err
	}
	return r.base.dataFiles(r.candidates)
}

// readNeed returns what it takes to read any one of some files.
func (w *writer) readNeed(some []dataFile, target *dataset.Target) (pool.Need, error) {
	inputs := lo.Map(some, func(f dataFile, _ int) dataset.File { return f.input })
	splits, err := cut(w.job.Context, w.job.Env, w.job.Parallel, inputs, target)
	reading, deleting := pool.Need{Files: 1}, pool.Need{}
	for _, split := range splits {
		reading = reading.Max(split.Need)
	}
	for _, f := range some {
		deleting = deleting.Max(f.deletes.need(f.entry.File.Count()))
	}
	return reading.Plus(deleting), err
}

// packInOrder groups neighbours that are together within a size. One that is larger is a group by itself.
func packInOrder[T any](files []T, limit int64, sizeOf func(T) int64) (groups [][]T) {
	for len(files) > 0 {
		n, size := 1, sizeOf(files[0])
		for ; n < len(files) && size+sizeOf(files[n]) <= limit; n++ {
			size += sizeOf(files[n])
		}
		groups, files = append(groups, files[:n]), files[n:]
	}
	return groups
}

// filler gives one task's rows to write, with all the table's columns.
type filler func(step *task.Step, i int, write func(row schema.Ref) error) error

// replace has n tasks write the files that take the place of old. Each has one buffer to itself.
func (w *writer) replace(old []dataFile, n int, fill filler) error {
	w.rewrite.replaced = lo.Map(old, func(f dataFile, _ int) table.FileScanTask { return f.entry })
	w.job.Note(fmt.Sprintf("rewrites %d of %d files that statistics left", len(old), len(w.rewrite.candidates)))
	need, err := w.readNeed(old, w.rewrite.base.target)
	if err != nil {
		return err
	}
	return w.job.Parallel(n, need.Plus(w.Need()).Plus(pool.Need{Buffers: 1}), func(t *task.Task, i int) error {
		step := &task.Step{Task: t, Stage: t.Current.Stage, Index: i}
		out, err := w.Destination.Destination.NewWriter(step)
		if err != nil {
			return err
		}
		if err := fill(step, i, func(row schema.Ref) error { return out.Accept(row, row) }); err != nil {
			return errors.Join(err, out.Discard())
		}
		part, err := out.Close()
		if err != nil {
			return errors.Join(err, out.Discard())
		}
		w.Keep(i, part)
		return nil
	})
}

// checkRewrite refuses a commit that serializable isolation does not allow: if a file that it replaces is gone or has
// new deletes, or if another has added a file that may have rows which the commit is about.
func (w *writer) checkRewrite(ctx context.Context, current *table.Table) error {
	r := w.rewrite
	if headOf(current) == headOf(r.base.Table) {
		return nil
	}
	present, err := files(ctx, current, current.CurrentSnapshot())
	if err != nil {
		return err
	}
	if !lo.Every(lo.Map(present, versionOf), lo.Map(r.replaced, versionOf)) {
		return fmt.Errorf("%w: another has changed files of the Iceberg table %s that this job rewrites", ledger.ErrConflict, w.Name)
	}
	if r.filter == nil {
		return nil
	}
	hasAdded := func(before, after []table.FileScanTask) bool {
		return !lo.Every(lo.Map(before, locationOf), lo.Map(after, locationOf))
	}
	return w.checkSince(ctx, current, headOf(r.base.Table), r.candidates, hasAdded)
}

// checkReads refuses to overwrite rows that may have changed since one of the job's sources read them.
func (w *writer) checkReads(ctx context.Context) error {
	r := w.rewrite
	hasChanged := func(before, after []table.FileScanTask) bool {
		return !lo.ElementsMatch(lo.Map(before, versionOf), lo.Map(after, versionOf))
	}
	for _, v := range w.reads[r.base.Metadata().TableUUID()] {
		if v.isPast {
			continue
		}
		seen, err := files(ctx, v.Table, v.snapshot, table.WithRowFilter(r.filter))
		if err != nil {
			return err
		}
		if err := w.checkSince(ctx, r.base.Table, headOf(v.Table), seen, hasChanged); err != nil {
			return err
		}
	}
	return nil
}

// checkSince compares the files that pass the filter across each commit after a snapshot, which had those seen. Compactions pass.
func (w *writer) checkSince(
	ctx context.Context, t *table.Table, id int64, seen []table.FileScanTask, conflicts func(before, after []table.FileScanTask) bool,
) error {
	filter := table.WithRowFilter(w.rewrite.filter)
	now, err := files(ctx, t, t.CurrentSnapshot(), filter)
	if err != nil || !conflicts(seen, now) {
		return err
	}
	conflict := fmt.Errorf("%w: another has changed rows of the Iceberg table %s that may be among those which this job changes",
		ledger.ErrConflict, w.Name)
	since, ok := snapshotsSince(t, id)
	if !ok {
		return conflict
	}
	for _, snapshot := range since {
		after, err := files(ctx, t, &snapshot, filter)
		if err != nil {
			return err
		}
		if operationOf(snapshot) != table.OpReplace && conflicts(seen, after) {
			return conflict
		}
		seen = after
	}
	return nil
}

func locationOf(t table.FileScanTask, _ int) string { return t.File.FilePath() }

// versionOf is equal for the same file with the same deletes.
func versionOf(t table.FileScanTask, _ int) string {
	names := lo.Map(deleteFilesOf(t), func(f spec.DataFile, _ int) string { return f.FilePath() })
	slices.Sort(names)
	return fmt.Sprintf("%q %q", t.File.FilePath(), names)
}

// deadDeletes returns the delete files that apply to nothing once some data files are gone. They may hold values of erased rows.
func deadDeletes(ctx context.Context, t *table.Table, removed []table.FileScanTask) ([]spec.DataFile, error) {
	if !slices.ContainsFunc(removed, func(f table.FileScanTask) bool { return len(deleteFilesOf(f)) > 0 }) {
		return nil, nil
	}
	store, err := t.FS(ctx)
	if err != nil {
		return nil, err
	}
	gone := lo.Keyify(lo.Map(removed, locationOf))
	positions, err := compaction.CollectDeadPositionDeletes(ctx, store, t.CurrentSnapshot(), gone)
	if err != nil {
		return nil, err
	}
	equalities, err := compaction.CollectDeadEqualityDeletesWithSpecs(ctx, store, t.Metadata(), t.CurrentSnapshot(), gone)
	dead := slices.Concat(positions, equalities, table.CollectSafeDeletionVectors(removed))
	return lo.UniqBy(dead, func(f spec.DataFile) [2]string { return [2]string{f.FilePath(), lo.FromPtr(f.ReferencedDataFile())} }), err
}
