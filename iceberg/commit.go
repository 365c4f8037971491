package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"time"

	spec "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/ledger"
	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/internal/task"
)

const (
	// writerProperty has a writer's ID in the summary of its snapshot.
	writerProperty = "mr2.writer"
	// ledgerProperty is followed by a page's name among the table's properties.
	ledgerProperty = "mr2.ledger."
	// A commit is tried again after up to maxConflicts with others, and maxFailures of any other kind.
	maxConflicts, maxFailures = 100, 3
)

// book is the ledger.Book of a table. It loads the table, unless it has one.
type book struct {
	*settings
	table *table.Table
}

func (b book) String() string { return "the Iceberg table " + b.name }
func (b book) Commit() any    { return b.settings }

func (b book) Page(ctx context.Context, name string) (_ []byte, err error) {
	if b.table == nil {
		if b.table, err = b.load(ctx); errors.Is(err, catalog.ErrNoSuchTable) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
	}
	if page, ok := b.table.Properties()[ledgerProperty+name]; ok {
		return []byte(page), nil
	}
	return nil, nil
}

func (w *writer) staged() (all []task.StagedFile) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, index := range slices.Sorted(maps.Keys(w.files)) {
		all = append(all, w.files[index]...)
	}
	return all
}

// isEmpty is for a file of a task that had no rows. That of a partition has some.
func isEmpty(f task.StagedFile, _ int) bool { return f.Rows == 0 }

func (w *writer) dataFile(f task.StagedFile) (spec.DataFile, error) {
	partition, types := map[int]any{}, w.layout.PartitionType(w.table.Schema()).FieldList
	if !slices.EqualFunc(f.Partition, types, func(v task.PartitionValue, t spec.NestedField) bool { return v.Column == fmt.Sprint(t.ID) }) {
		return nil, fmt.Errorf("%w: its partitioning has changed since the job began", ledger.ErrConflict)
	}
	for i, value := range f.Partition {
		if partition[types[i].ID] = nil; !value.IsNull {
			literal, err := spec.LiteralFromBytes(types[i].Type, []byte(value.Value))
			if err != nil {
				return nil, err
			}
			partition[types[i].ID] = literal.Any()
		}
	}
	b, err := spec.NewDataFileBuilder(w.layout, spec.EntryContentData, w.location+"/"+f.Name, spec.ParquetFile, partition, nil, nil, f.Rows, f.Size)
	if err != nil {
		return nil, err
	}
	sizes, values, nulls, least, greatest := map[int]int64{}, map[int]int64{}, map[int]int64{}, map[int][]byte{}, map[int][]byte{}
	for _, c := range f.Columns {
		sizes[c.ID], values[c.ID], nulls[c.ID] = c.Size, c.Values, c.Nulls
		if t, known := w.table.Schema().FindTypeByID(c.ID); known && c.HasBounds {
			least[c.ID], greatest[c.ID] = boundOf(t, c.Least), boundOf(t, c.Greatest)
		}
	}
	return b.ColumnSizes(sizes).ValueCounts(values).NullValueCounts(nulls).LowerBoundValues(least).UpperBoundValues(greatest).Build(), nil
}

// Prepare finds what would fail the commit, before the job's other outputs have changed.
func (w *writer) Prepare(ctx context.Context) error {
	current, err := w.load(ctx)
	if err == nil {
		_, err = w.changeOf(ctx, current)
	}
	return err
}

// change is what a snapshot does.
type change struct {
	added, removed []spec.DataFile
	properties     spec.Properties
}

func (w *writer) changeOf(ctx context.Context, current *table.Table) (c change, err error) {
	if current.Metadata().TableUUID() != w.table.Metadata().TableUUID() {
		return c, fmt.Errorf("%w: the Iceberg table %s was dropped while the job ran", ledger.ErrConflict, w.name)
	}
	for _, f := range lo.Reject(w.staged(), isEmpty) {
		file, err := w.dataFile(f)
		if c.added = append(c.added, file); err != nil {
			return c, fmt.Errorf("the Iceberg table %s: %w", w.name, err)
		}
	}
	pages, err := w.job.Entry.Pages(ctx, book{w.settings, current})
	c.properties = lo.MapEntries(pages, func(name string, page []byte) (string, string) { return ledgerProperty + name, string(page) })
	if err != nil || w.mode == appending {
		return c, err
	}
	replaced, err := w.replaced(ctx, current, c.added)
	c.removed = lo.Map(replaced, func(t table.FileScanTask, _ int) spec.DataFile { return t.File })
	if read := w.read; err == nil && read != nil {
		var seen []table.FileScanTask
		seen, err = w.replaced(ctx, read.Table, c.added)
		if err == nil && !slices.EqualFunc(seen, replaced, func(a, b table.FileScanTask) bool {
			return a.File.FilePath() == b.File.FilePath() && deletesOf(a) == deletesOf(b)
		}) {
			err = fmt.Errorf("%w: the job would replace rows of the Iceberg table %s, which another changed after this one read them", ledger.ErrConflict, w.name)
		}
	}
	return c, err
}

func (w *writer) replaced(ctx context.Context, t *table.Table, added []spec.DataFile) ([]table.FileScanTask, error) {
	all, err := files(ctx, t, t.CurrentSnapshot())
	if err != nil || w.mode == replacing {
		return all, err
	} else if slices.ContainsFunc(all, func(t table.FileScanTask) bool { return int(t.File.SpecID()) != w.layout.ID() }) {
		return nil, fmt.Errorf("the Iceberg table %s has files of another partitioning, so its partitions cannot be replaced: rewrite those first", w.name)
	}
	written := lo.Keyify(lo.Map(added, func(f spec.DataFile, _ int) string { return w.partitionOf(f) }))
	return lo.Filter(all, func(t table.FileScanTask, _ int) bool { return lo.HasKey(written, w.partitionOf(t.File)) }), nil
}

// partitionOf is equal for the files of one partition.
func (w *writer) partitionOf(file spec.DataFile) string {
	var values []string
	for _, f := range w.layout.Fields() {
		switch value := file.Partition()[f.FieldID].(type) {
		case nil:
			values = append(values, "")
		case spec.DecimalLiteral:
			values = append(values, fmt.Sprint("=", spec.Decimal(value)))
		default:
			values = append(values, fmt.Sprint("=", value))
		}
	}
	return fmt.Sprintf("%q", values)
}

// Commit implements task.Transactional. Each try demands the snapshot that it saw, so at most one can arrive.
func (w *writer) Commit(ctx context.Context) error {
	w.remove(lo.Filter(w.staged(), isEmpty))
	var base *table.Table
	var err error
	for conflicts, failures := 0, 0; failures <= maxFailures && conflicts <= maxConflicts; {
		if err != nil {
			time.Sleep(rand.N(time.Duration(min(1+conflicts+failures, 20)) * 20 * time.Millisecond))
		}
		current, loadErr := w.load(ctx)
		if loadErr != nil {
			err, failures = loadErr, failures+1
			continue
		} else if w.hasArrived(ctx, current) {
			w.mayBeListed = true
			return w.makeDurable(current.MetadataLocation())
		} else if base != nil && headOf(current) != headOf(base) { // No earlier try can arrive any more.
			w.mayBeListed, conflicts = false, conflicts+1
		} else if base != nil {
			failures++
		}
		var c change
		if c, err = w.changeOf(ctx, current); errors.Is(err, ledger.ErrDuplicate) || errors.Is(err, ledger.ErrConflict) {
			break
		} else if base = current; err == nil && failures <= maxFailures {
			if err = w.try(ctx, current, c); err == nil {
				return nil
			}
		}
	}
	if err = cmp.Or(err, w.lastFailure); !w.mayBeListed {
		return fmt.Errorf("%w: %w", task.ErrRolledBack, err)
	}
	return err
}

func headOf(t *table.Table) int64 { return lo.FromPtr(t.CurrentSnapshot()).SnapshotID }

// hasArrived also looks in the ledger, since a commit with no files makes no snapshot.
func (w *writer) hasArrived(ctx context.Context, t *table.Table) bool {
	if w.job.Entry.Key != "" {
		if id, _ := ledger.JobWith(ctx, book{w.settings, t}, w.job.Entry.Key); id == w.job.ID {
			return true
		}
	}
	return slices.ContainsFunc(t.Metadata().Snapshots(), func(s table.Snapshot) bool { return s.Summary != nil && s.Summary.Properties[writerProperty] == w.id })
}

func (w *writer) try(ctx context.Context, current *table.Table, c change) (err error) {
	defer func() { w.lastFailure = err }()
	t := w.transaction(current)
	if err := errors.Join(t.AssertRefSnapshotID(table.MainBranch), t.SetProperties(c.properties)); err != nil {
		return err
	} else if err := t.ReplaceDataFilesWithDataFiles(ctx, c.removed, c.added, spec.Properties{writerProperty: w.id}, table.WithoutAutoNameMapping(), table.WithoutDuplicateCheck()); err != nil {
		return err
	}
	w.mayBeListed = true
	committed, err := t.Commit(ctx)
	if err != nil {
		return err
	}
	return w.makeDurable(committed.MetadataLocation())
}

// transaction begins one that syncs its manifests, and that the library cannot replay by itself on a ledger that has changed.
func (w *writer) transaction(t *table.Table) *table.Transaction {
	return table.New(t.Identifier(), t.Metadata(), t.MetadataLocation(), t.FS, syncing{w, t}).NewTransaction()
}

type syncing struct {
	writer *writer
	base   *table.Table
}

func (syncing) LoadTable(context.Context, table.Identifier) (*table.Table, error) {
	return nil, table.ErrCommitFailed
}

// CommitTable first syncs the files of the local metadata folder that are newer than the base's own.
func (s syncing) CommitTable(ctx context.Context, id table.Identifier, requirements []table.Requirement, updates []table.Update) (table.Metadata, string, error) {
	if path, err := pathOf(s.base.MetadataLocation()); err == nil && !storage.IsObject(path) {
		files := s.writer.job.FS
		entries, err := files.ReadDir(filepath.Dir(path))
		for i := 0; i < len(entries) && err == nil; i++ {
			if info, gone := entries[i].Info(); gone == nil && info.ModTime().UnixMilli() >= s.base.Metadata().LastUpdatedMillis()-time.Second.Milliseconds() {
				err = ignoreAbsence(files.SyncDir(filepath.Join(filepath.Dir(path), entries[i].Name())))
			}
		}
		if err = cmp.Or(err, files.SyncDir(filepath.Dir(path))); err != nil {
			return nil, "", err
		}
	}
	return s.writer.catalog.CommitTable(ctx, id, requirements, updates)
}

func ignoreAbsence(err error) error { return lo.Ternary(errors.Is(err, fs.ErrNotExist), nil, err) }

// makeDurable syncs a local file of metadata, which the library does not.
func (w *writer) makeDurable(location string) error {
	path, err := pathOf(location)
	if err != nil || storage.IsObject(path) {
		return nil // What is not local needs no sync.
	}
	return errors.Join(w.job.FS.SyncDir(path), w.job.FS.SyncDir(filepath.Dir(path)), w.job.FS.SyncDir(filepath.Dir(filepath.Dir(path))))
}

// remove deletes the files that no snapshot lists.
func (w *writer) remove(files []task.StagedFile) {
	for _, f := range files {
		if err := ignoreAbsence(storage.Lasting(w.job.FS).Remove(filepath.Join(w.dir, f.Name))); err != nil {
			w.job.Logger.Warn("a data file that the table does not list is left", "error", err)
		}
	}
}

// Abort implements task.Transactional.
func (w *writer) Abort(context.Context) error {
	if !w.mayBeListed {
		w.remove(w.staged())
	}
	return nil
}
