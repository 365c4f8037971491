package lake

import (
	"context"
	"fmt"
	"slices"

	spec "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/ledger"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// reads has the views of a job's sources by their tables. It is complete only when tasks run, since lookups open after sinks.
type reads map[uuid.UUID][]*view

type readsKey struct{}

func readsOf(job *task.Job) reads {
	return task.Shared(job, readsKey{}, func() reads { return reads{} })
}

// removed returns the files that a replacing commit takes out of the table, or refuses one that would lose rows or columns.
func (w *writer) removed(ctx context.Context, current *table.Table, added []spec.DataFile) ([]table.FileScanTask, error) {
	present, err := files(ctx, current, current.CurrentSnapshot())
	if err != nil {
		return nil, err
	}
	hasOtherLayout := func(t table.FileScanTask) bool { return int(t.File.SpecID()) != w.layout.ID() }
	if w.Mode == ReplacingPartitions && slices.ContainsFunc(present, hasOtherLayout) {
		return nil, fmt.Errorf("the Iceberg table %s has files of another partitioning, so its partitions cannot be replaced: "+
			"iceberg.Compact gives them the present one", w.Name)
	}
	views := w.reads[current.Metadata().TableUUID()]
	r := task.Replacement{
		Output: "the Iceberg table " + w.Name, ByPartition: w.Mode == ReplacingPartitions,
		Present: partitionsOf(current, present),
		Written: lo.Uniq(lo.Map(added, func(f spec.DataFile, _ int) string { return partitionOf(current, f) })),
		Instead: "append, by leaving out the option Replace or ReplacePartitions",
	}
	for _, v := range views {
		if v.isPartial {
			continue
		}
		read, err := files(ctx, v.Table, v.snapshot, table.WithRowFilter(v.filter(v.isPartitionSource)))
		if err != nil {
			return nil, err
		}
		r.Read = append(r.Read, partitionsOf(current, read)...)
	}
	names, err := w.job.Replaced(r)
	if err != nil {
		return nil, err
	}
	affected := lo.Keyify(slices.Concat(names, r.Written))
	isAffected := func(t table.FileScanTask, _ int) bool {
		return w.Mode == Replacing || lo.HasKey(affected, partitionOf(current, t.File))
	}
	replaced := lo.Filter(present, isAffected)
	for _, v := range views {
		if v.isPast { // To bring back an old snapshot is to replace what came since.
			continue
		}
		seen, err := files(ctx, v.Table, v.snapshot)
		if err != nil {
			return nil, err
		} else if !slices.EqualFunc(lo.Filter(seen, isAffected), replaced, hasSameRows) {
			return nil, fmt.Errorf("%w: the job would replace rows of %s, which another changed after this one read them",
				ledger.ErrConflict, r.Output)
		}
	}
	if len(views) > 0 && len(replaced) > 0 {
		err = task.LostColumns(r.Output, w.lacking)
	}
	return replaced, err
}

func hasSameRows(a, b table.FileScanTask) bool {
	return versionOf(a, 0) == versionOf(b, 0)
}

func partitionsOf(t *table.Table, tasks []table.FileScanTask) []string {
	return lo.Uniq(lo.Map(tasks, func(task table.FileScanTask, _ int) string { return partitionOf(t, task.File) }))
}

// lackingParts returns the paths of the fields inside a column that a value has none for.
func lackingParts(path string, column spec.Type, given *schema.Type) (lacking []string) {
	given = given.NonNull()
	switch column := column.(type) {
	case *spec.ListType:
		if given.Elem != nil {
			return lackingParts(path, column.Element, given.Elem)
		}
	case *spec.MapType:
		if given.Elem != nil {
			return lackingParts(path, column.ValueType, given.Elem)
		}
	case *spec.StructType:
		finder, byPlace := text.NewFinder(namesOf(column.FieldList)), map[int]*schema.Type{}
		for _, f := range given.Fields {
			place, _ := finder.Find(f) // Each has one, since the rows convert.
			byPlace[place] = f.Type
		}
		for place, f := range column.FieldList {
			if byPlace[place] == nil {
				lacking = append(lacking, path+"."+f.Name)
			} else {
				lacking = append(lacking, lackingParts(path+"."+f.Name, f.Type, byPlace[place])...)
			}
		}
	}
	return lacking
}
