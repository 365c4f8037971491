package warehouse

import (
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/task"
)

// applyWrites enters the job's files in the catalog, unless that would lose rows.
func (s *Session) applyWrites(c *Catalog) error {
	emptied := make([][]string, len(s.writes))
	for i, w := range s.writes {
		t, err := c.Table(w.Table.Name)
		if errors.Is(err, ErrNotFound) || err == nil && t.ID != s.tableIDs[t.Name] {
			return fmt.Errorf("%w: table %s was dropped while the job ran", ErrConflict, w.Table.Name)
		}
		if err == nil && !w.Append {
			emptied[i], err = s.replacedBy(w, t)
		}
		if err != nil {
			return err
		}
	}
	for i, w := range s.writes { // Two sinks of one job may share a partition, so all emptying comes first.
		for _, partition := range emptied[i] {
			delete(c.tables[w.Table.Name].Partitions, partition)
		}
	}
	for _, w := range s.writes {
		t := c.tables[w.Table.Name]
		for partition, files := range w.partitions() {
			for i := range files {
				files[i].Lacks = len(t.Columns) - len(w.Table.Columns)
			}
			t.Partitions[partition] = append(t.Partitions[partition], files...)
		}
	}
	return nil
}

// replacedBy returns the partitions whose rows a write takes away.
func (s *Session) replacedBy(w *write, t *Table) ([]string, error) {
	written := lo.Keys(w.partitions())
	reach := lo.Filter(t.Paths(), func(partition string, _ int) bool { return w.Fixed.Covers(SpecOf(partition)) })
	isDynamic := len(w.Fixed) < len(t.PartitionColumns) && !w.ReplacesAll
	if isDynamic { // What another sink of the job fills is not left behind.
		others := lo.FlatMap(s.writes, func(other *write, _ int) []string {
			return lo.Ternary(other != w && other.Table.Name == t.Name && !other.Append, lo.Keys(other.partitions()), nil)
		})
		reach = lo.Without(reach, lo.Without(others, written...)...)
	}
	if isDynamic && w.HasOldRows {
		reach = lo.Intersect(reach, written)
	}
	present := lo.Filter(reach, func(partition string, _ int) bool {
		return slices.ContainsFunc(t.Partitions[partition], func(f File) bool { return f.Rows > 0 })
	})
	replaced, err := s.job.Replaced(task.Replacement{
		Output: "table " + t.Name, ByPartition: isDynamic, Present: present, Written: written,
		Read:    lo.Filter(reach, func(partition string, _ int) bool { return s.hasRead(t, partition) }),
		Instead: "write it with table.Append() or table.Upsert",
	})
	if err != nil {
		return nil, err
	}
	replaced = lo.Union(replaced, written, lo.Ternary(isDynamic, nil, reach))
	for _, partition := range replaced {
		if s.missedChange(t, partition) {
			name := path.Join(t.Name, partition)
			return nil, fmt.Errorf("%w: the job would overwrite %s, which another changed after this one read it", ErrConflict, name)
		}
	}
	return replaced, nil
}

// hasRead reports whether the job has read all rows of a partition.
func (s *Session) hasRead(t *Table, partition string) bool {
	return slices.ContainsFunc(s.reads, func(r read) bool {
		return r.table == t.Name && !r.onlyNew && lo.HasKey(s.snapshot.tables[t.Name].Partitions, partition) && r.covers(SpecOf(partition))
	})
}

// missedChange reports whether the job read a partition that is no longer as it was.
func (s *Session) missedChange(t *Table, partition string) bool {
	isSame := func(a, b File) bool { return a.Name == b.Name }
	return slices.ContainsFunc(s.reads, func(r read) bool {
		return r.table == t.Name && r.covers(SpecOf(partition)) &&
			!slices.EqualFunc(s.snapshot.tables[t.Name].Partitions[partition], t.Partitions[partition], isSame)
	})
}
