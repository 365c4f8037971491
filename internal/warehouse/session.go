package warehouse

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"sync"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/commit"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/task"
)

// Session is one job's use of one warehouse: a snapshot, and writes that commit together.
type Session struct {
	editing
	job *task.Job

	wanted   []func(*Catalog) error
	snapshot *Catalog
	reads    []read

	output *commit.Output
	writes []*write
	// planned are the tables to write, and tableIDs which those were when staging began.
	planned  []*Table
	tableIDs map[string]string
}

type read struct {
	table  string
	covers func(Spec) bool
	// onlyNew is set if it leaves out the rows that earlier runs have read.
	onlyNew bool
}

type sessionKey string

// Session returns the job's session with the warehouse.
func (w Warehouse) Session(job *task.Job) *Session {
	return task.Shared(job, sessionKey(w.Dir), func() *Session {
		s := &Session{editing: editing{Warehouse: Warehouse{FS: job.FS, Dir: w.Dir}, id: job.ID}, job: job}
		s.edit = s.applyWrites
		job.Defer(func() {
			if s.snapshot == nil && s.tableIDs == nil || !s.isEnlisted() {
				return
			}
			if err := s.sweep(s.emptied); err != nil && (s.tableIDs != nil || !errors.Is(err, fs.ErrPermission)) {
				job.Logger.Warn("replaced files are left for the next job to delete", "warehouse", w.Dir, "error", err)
			}
		})
		return s
	})
}

// isEnlisted reports whether a task.Catalog has told the session what the job will use.
func (s *Session) isEnlisted() bool { return len(s.wanted)+len(s.planned) > 0 }

// Want has fetch called when the snapshot is taken. The entries that it gets are in it.
func (s *Session) Want(fetch func(*Catalog) error) { s.wanted = append(s.wanted, fetch) }

// Snapshot returns all that was wanted, as it was at one moment. Its files stay until the job ends.
func (s *Session) Snapshot() (*Catalog, error) {
	if s.snapshot != nil {
		return s.snapshot, nil
	}
	take := func(c *Catalog) (err error) {
		s.snapshot = c
		for i := 0; i < len(s.wanted) && err == nil; i++ {
			err = s.wanted[i](c)
		}
		return err
	}
	if !s.isEnlisted() { // The process that commits holds the lease.
		err := s.Read(s.job.Context, take)
		return s.snapshot, err
	}
	err := s.locked(s.job.Context, func(c *Catalog) error {
		if err := take(c); err != nil {
			return err
		}
		lease, err := c.lease(s.job.Context, s.job.ID)
		if lease != nil {
			s.job.Defer(func() { _ = lease.Close() }) // The lock ends whatever it returns.
		}
		return err
	})
	if errors.Is(err, fs.ErrPermission) && s.snapshot == nil { // A reader that may not write gets an error if a file goes.
		err = s.Read(s.job.Context, take)
	}
	return s.snapshot, err
}

// Reading returns the snapshot's version of a table that the job was planned with, and notes which partitions it reads.
func (s *Session) Reading(planned *Table, covers func(Spec) bool, onlyNew bool) (*Table, error) {
	snapshot, err := s.Snapshot()
	if err != nil {
		return nil, err
	}
	s.reads = append(s.reads, read{planned.Name, covers, onlyNew})
	return snapshot.current(planned)
}

// current returns the table as it is now, if it is still defined as it was planned.
func (c *Catalog) current(planned *Table) (*Table, error) {
	t, err := c.Table(planned.Name)
	if err != nil {
		return nil, err
	}
	now, then := *t, *planned
	now.ID, now.Partitions, then.ID, then.Partitions = "", nil, "", nil
	if !reflect.DeepEqual(now, then) {
		return nil, fmt.Errorf("%w: table %s was defined anew after the pipeline was built", ErrConflict, t.Name)
	}
	return t, nil
}

// Target says where a sink's rows go.
type Target struct {
	Table *Table
	// Fixed has a value for each partition column that the rows do not give.
	Fixed  Spec
	Append bool
	// ReplacesAll drops the partitions that match Fixed and get no rows.
	ReplacesAll bool
	// HasOldRows is set if the rows of each partition that is written come with the new ones.
	HasOldRows bool
}

type write struct {
	Target

	mu    sync.Mutex
	files map[int][]task.StagedFile
}

// WillWrite is called for each table that the job writes, before the first Writing.
func (s *Session) WillWrite(planned *Table) { s.planned = append(s.planned, planned) }

// Check implements commit.Policy.
func (s *Session) Check(*commit.Output) error {
	c := s.newCatalog()
	s.tableIDs = map[string]string{}
	for _, planned := range s.planned {
		t, err := c.current(planned)
		if err != nil {
			return err
		}
		s.tableIDs[t.Name] = t.ID
	}
	return nil
}

// Writing returns a destination for rows in a layout, whose levels are the table's partition columns that are not fixed.
func (s *Session) Writing(target Target, layout dataset.Layout) (_ *dataset.Destination, err error) {
	w := &write{Target: target, files: map[int][]task.StagedFile{}}
	if s.output == nil {
		s.output, err = s.job.Outputs.Add(s.job.Context, s.Dir, s)
	}
	suffix := fmt.Sprintf("%s-%d.parquet", s.job.ID, len(s.writes))
	s.writes = append(s.writes, w)
	layout.Name = func(levels []task.PartitionValue, number int) (string, error) {
		partition, err := w.pathOf(levels)
		return filepath.Join(w.Table.Name, partition, fmt.Sprintf("part-%05d-%s", number, suffix)), err
	}
	return &dataset.Destination{Layout: &layout, Output: s.output, Record: w.keep, Context: s.job.Context}, err
}

func (w *write) pathOf(levels []task.PartitionValue) (string, error) {
	values := lo.Assign(w.Fixed)
	for _, level := range levels {
		values[level.Column] = level.Value
		if level.IsNull {
			return "", fmt.Errorf("the partition column %q is NULL", level.Column)
		}
	}
	return w.Table.PathOf(values)
}

func (w *write) keep(index int, files []task.StagedFile) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.files[index] = files
}

// partitions returns the new files by partition, in task order. A fixed one is there even with none.
func (w *write) partitions() map[string][]File {
	partitions := map[string][]File{}
	if fixed, err := w.pathOf(nil); err == nil {
		partitions[fixed] = nil
	}
	for _, task := range slices.Sorted(maps.Keys(w.files)) {
		for _, f := range w.files[task] {
			partition := lo.Must(w.pathOf(f.Partition)) // It named the file.
			file := File{Name: filepath.Base(f.Name), Size: f.Size, Rows: f.Rows, Checksum: f.Checksum, First: f.First, Last: f.Last}
			if w.Table.Clustering != nil {
				file.Bucket = task
			}
			partitions[partition] = append(partitions[partition], file)
		}
	}
	return partitions
}
