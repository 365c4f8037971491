package lake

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

	"github.com/apache/arrow-go/v18/arrow/array"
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
	// A commit is tried again after up to maxConflicts with others, and maxFailures of any other kind.
	maxConflicts, maxFailures = 100, 3
)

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

// dataFile takes the ID of the first row, for a table of version 3.
func (w *writer) dataFile(f task.StagedFile, current *table.Table, firstRow int64) (spec.DataFile, error) {
	partition, types := map[int]any{}, w.layout.PartitionType(w.table.Schema()).FieldList
	if !slices.EqualFunc(f.Partition, types, func(v task.PartitionValue, t spec.NestedField) bool { return v.Column == fmt.Sprint(t.ID) }) {
		return nil, fmt.Errorf("%w: its partitioning has changed since the job began", ledger.ErrConflict)
	}
	for i, value := range f.Partition {
		partition[types[i].ID] = nil
		if !value.IsNull {
			literal, err := spec.LiteralFromBytes(types[i].Type, []byte(value.Value))
			if err != nil {
				return nil, err
			}
			partition[types[i].ID] = literal.Any()
		}
	}
	b, err := spec.NewDataFileBuilder(w.layout, spec.EntryContentData, w.location+"/"+f.Name, spec.ParquetFile, partition, nil, nil,
		f.Rows, f.Size)
	if err != nil {
		return nil, err
	}
	if current.Metadata().Version() >= 3 {
		b.FirstRowID(firstRow)
	}
	err = addMetrics(b, w.table, f.Columns)
	return b.Build(), err
}

// Prepare finds what would fail the commit, before the job's other outputs have changed.
func (w *writer) Prepare(ctx context.Context) error {
	current, err := w.current(ctx)
	if err != nil {
		return err
	}
	_, err = w.changeOf(ctx, current)
	return err
}

// current returns the table as planned while it has yet to be made.
func (w *writer) current(ctx context.Context) (*table.Table, error) {
	current, err := w.load(ctx)
	if w.isNew && errors.Is(err, catalog.ErrNoSuchTable) {
		return w.table, nil
	}
	return current, err
}

// change is what a snapshot does.
type change struct {
	added, removed, deadDeletes []spec.DataFile
	pages                       map[string][]byte
}

func (w *writer) changeOf(ctx context.Context, current *table.Table) (c change, err error) {
	if c.pages, err = w.job.Entry.Pages(ctx, tableLedger{w.Settings, current}); err != nil {
		return c, err
	}
	if err := w.checkPlan(current); err != nil {
		return c, err
	}
	nextRow := current.Metadata().NextRowID()
	for _, f := range lo.Reject(w.staged(), isEmpty) {
		file, err := w.dataFile(f, current, nextRow)
		if err != nil {
			return c, fmt.Errorf("the Iceberg table %s: %w", w.Name, err)
		}
		c.added, nextRow = append(c.added, file), nextRow+f.Rows
	}
	var removed []table.FileScanTask
	if w.rewrite != nil {
		removed, err = w.rewrite.replaced, w.checkRewrite(ctx, current)
	} else if w.Mode != Appending {
		removed, err = w.removed(ctx, current, c.added)
	}
	if err != nil {
		return c, err
	}
	c.removed = lo.Map(removed, func(t table.FileScanTask, _ int) spec.DataFile { return t.File })
	c.deadDeletes, err = deadDeletes(ctx, current, removed)
	return c, err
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
		if w.isNew && errors.Is(loadErr, catalog.ErrNoSuchTable) {
			current, loadErr = w.create(ctx, w.table.Schema(), w.layout)
		}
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
		} else {
			base = current
			if err == nil && failures <= maxFailures {
				if err = w.try(ctx, current, c); err == nil {
					return nil
				}
			}
		}
	}
	err = cmp.Or(err, w.lastFailure)
	if !w.mayBeListed {
		return fmt.Errorf("%w: %w", task.ErrRolledBack, err)
	}
	return err
}

func headOf(t *table.Table) int64 { return lo.FromPtr(t.CurrentSnapshot()).SnapshotID }

// hasArrived also looks in the ledger, since the snapshot may have expired.
func (w *writer) hasArrived(ctx context.Context, t *table.Table) bool {
	if w.job.Entry.Key != "" {
		if id, _ := ledger.JobWith(ctx, tableLedger{w.Settings, t}, w.job.Entry.Key); id == w.job.ID {
			return true
		}
	}
	return slices.ContainsFunc(t.Metadata().Snapshots(), func(s table.Snapshot) bool {
		return s.Summary != nil && s.Summary.Properties[writerProperty] == w.id
	})
}

func (w *writer) try(ctx context.Context, current *table.Table, c change) (err error) {
	defer func() { w.lastFailure = err }()
	if err := w.checkNotAbandoned(current); err != nil {
		return err
	}
	via := &syncing{catalog: w.Catalog, files: w.job.FS, base: current}
	tx, err := via.begin()
	if err != nil {
		return err
	}
	if _, err := w.addColumns(tx, current); err != nil {
		return err
	}
	if err := w.stageSnapshot(ctx, tx, c); err != nil {
		return err
	}
	staged, err := tx.StagedTable()
	if err != nil {
		return err
	}
	via.snapshot = staged.CurrentSnapshot()
	if len(c.pages) > 0 {
		stored, err := ledgerOf(current)
		if err != nil {
			return err
		}
		if err := stored.record(tx, staged.Table, w.shelveVolumes(ctx, current, c.pages)); err != nil {
			return err
		}
	}
	w.mayBeListed = true
	committed, err := tx.Commit(ctx)
	if err != nil {
		return err
	}
	return w.makeDurable(committed.MetadataLocation())
}

// stageSnapshot makes one even for no files if the ledger changes, since only a snapshot keeps two commits from both arriving.
func (w *writer) stageSnapshot(ctx context.Context, tx *table.Transaction, c change) error {
	summary := spec.Properties{writerProperty: w.id}
	switch {
	case len(c.added)+len(c.removed) == 0 && len(c.pages) > 0:
		return appendNothing(ctx, tx, w.table.Schema(), summary)
	case w.Mode == compacting && len(c.removed) > 0:
		rewrite := tx.NewRewrite(summary)
		for _, file := range slices.Concat(c.removed, c.deadDeletes) {
			rewrite.DeleteFile(file)
		}
		for _, file := range c.added {
			rewrite.AddDataFile(file)
		}
		return rewrite.Commit(ctx)
	}
	return tx.ReplaceFiles(ctx, c.removed, c.added, c.deadDeletes, summary, table.WithoutAutoNameMapping(), table.WithoutDuplicateCheck())
}

func appendNothing(ctx context.Context, tx *table.Transaction, of *spec.Schema, summary spec.Properties) error {
	columns, err := table.SchemaToArrowSchema(of, nil, true, false)
	if err != nil {
		return err
	}
	noRows, err := array.NewRecordReader(columns, nil)
	if err != nil {
		return err
	}
	defer noRows.Release()
	return tx.Append(ctx, noRows, summary)
}

// syncing stands between a transaction and its catalog. It syncs the manifests, and keeps the library from
// replaying the transaction by itself on a ledger that has changed.
type syncing struct {
	catalog catalog.Catalog
	files   storage.FS
	base    *table.Table
	// snapshot is the one that the transaction adds, if it adds one.
	snapshot *table.Snapshot
}

// begin returns a transaction that demands the base's snapshot.
func (s *syncing) begin() (*table.Transaction, error) {
	metadata, err := withAvroNames(s.base.Metadata())
	if err != nil {
		return nil, err
	}
	tx := table.New(s.base.Identifier(), metadata, s.base.MetadataLocation(), s.base.FS, s).NewTransaction()
	return tx, tx.AssertRefSnapshotID(table.MainBranch)
}

func (*syncing) LoadTable(context.Context, table.Identifier) (*table.Table, error) {
	return nil, table.ErrCommitFailed
}

func (s *syncing) CommitTable(
	ctx context.Context, id table.Identifier, requirements []table.Requirement, updates []table.Update,
) (table.Metadata, string, error) {
	if i := slices.IndexFunc(updates, func(u table.Update) bool { return u.Action() == table.UpdateAddSnapshot }); i >= 0 {
		if err := mendBounds(ctx, s.base, *s.snapshot); err != nil {
			return nil, "", err
		}
		snapshot, err := withLiteralPaths(ctx, s.base, *s.snapshot)
		if err != nil {
			return nil, "", err
		}
		updates = slices.Clone(updates)
		updates[i] = table.NewAddSnapshotUpdate(&snapshot)
	}
	if err := s.syncManifests(); err != nil {
		return nil, "", err
	}
	committed, location, err := s.catalog.CommitTable(ctx, id, requirements, updates)
	if err != nil {
		return nil, "", err
	}
	if committed.Properties().GetBool(table.MetadataDeleteAfterCommitEnabledKey, false) {
		dropped := lo.Without(metadataFiles(s.base.Metadata()), metadataFiles(committed)...)
		_ = removeFiles(ctx, s.base, dropped) // What stays is an orphan, which Expire takes.
	}
	// Given the new metadata, the library would remove those files itself, and print when another was quicker.
	return s.base.Metadata(), location, nil
}

// syncManifests syncs the files of a local metadata folder that are newer than the base's own.
func (s *syncing) syncManifests() error {
	path, err := pathOf(s.base.MetadataLocation())
	if err != nil || storage.IsObject(path) {
		return nil // What is not local needs no sync.
	}
	files, dir := s.files, filepath.Dir(path)
	since := time.UnixMilli(s.base.Metadata().LastUpdatedMillis()).Add(-time.Second)
	entries, err := files.ReadDir(dir)
	for i := 0; i < len(entries) && err == nil; i++ {
		if info, gone := entries[i].Info(); gone == nil && !info.ModTime().Before(since) {
			err = ignoreAbsence(files.SyncDir(filepath.Join(dir, entries[i].Name())))
		}
	}
	return cmp.Or(err, files.SyncDir(dir))
}

func ignoreAbsence(err error) error { return lo.Ternary(errors.Is(err, fs.ErrNotExist), nil, err) }

// makeDurable syncs a local file of metadata, which the library's own catalogs do not.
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
