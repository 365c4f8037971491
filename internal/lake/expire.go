package lake

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	spec "github.com/apache/iceberg-go"
	icebergio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/ledger"
	"github.com/mr2/mr2/internal/storage/local"
)

const (
	// orphanAge is how long other engines are given to commit a file, as in Iceberg's own removal of orphans.
	orphanAge = 3 * 24 * time.Hour
	// abandonedProperty has the time of the latest removal of orphans, and the IDs of the writers whose files it took.
	abandonedProperty = "mr2.abandoned.1"
)

// Expire removes old snapshots, and then orphans.
func (s *Settings) Expire(ctx context.Context, keep time.Duration) error {
	if keep < 0 {
		return fmt.Errorf("the time to keep snapshots is negative: %v", keep)
	}
	if err := s.expire(ctx, keep); err != nil {
		return fmt.Errorf("expiring snapshots of the Iceberg table %s: %w", s.Name, err)
	}
	if err := errors.Join(s.removeOrphans(ctx), s.tidyShelf(ctx)); err != nil {
		return fmt.Errorf("the old snapshots of the Iceberg table %s have expired, but its orphans are left: %w", s.Name, err)
	}
	return nil
}

// amend commits a transaction, again if another commit came first.
func (s *Settings) amend(ctx context.Context, stage func(*table.Transaction, *table.Table) error) error {
	for try := 1; ; try++ {
		base, err := s.load(ctx)
		if err != nil {
			return err
		}
		via := &syncing{catalog: s.Catalog, files: local.FS{}, base: base}
		tx, err := via.begin()
		if err != nil {
			return err
		}
		if err := stage(tx, base); err != nil {
			return err
		}
		staged, err := tx.StagedTable()
		if err != nil {
			return err
		}
		via.snapshot = staged.CurrentSnapshot()
		if _, err = tx.Commit(ctx); err == nil {
			return nil
		}
		current, loadErr := s.load(ctx)
		if loadErr != nil || current.MetadataLocation() == base.MetadataLocation() || try == maxConflicts {
			return err
		}
		time.Sleep(rand.N(20 * time.Millisecond))
	}
}

func (s *Settings) expire(ctx context.Context, keep time.Duration) error {
	time.Sleep(2 * time.Millisecond) // Ages are whole milliseconds, and a snapshot of this one would not be older than 0.
	var before map[string]struct{}
	err := s.amend(ctx, func(tx *table.Transaction, base *table.Table) (err error) {
		if before, err = listedFiles(ctx, base); err != nil {
			return err
		}
		return tx.ExpireSnapshots(table.WithOlderThan(keep), table.WithPostCommit(false))
	})
	if err != nil {
		return err
	}
	current, err := s.load(ctx)
	if err != nil {
		return err
	}
	after, err := listedFiles(ctx, current)
	if err != nil {
		return err
	}
	kept := lo.Keyify(lo.Map(lo.Keys(after), canonical))
	unlisted := lo.Reject(lo.Keys(before), func(location string, i int) bool { return lo.HasKey(kept, canonical(location, i)) })
	return removeFiles(ctx, current, unlisted)
}

// canonical is equal for the ways in which engines write one location.
func canonical(location string, _ int) string {
	if name, err := pathOf(location); err == nil {
		return path.Clean(name)
	}
	return location
}

func removeFiles(ctx context.Context, t *table.Table, locations []string) error {
	store, err := t.FS(ctx)
	if err != nil {
		return err
	}
	var failures []error
	for _, location := range locations {
		failures = append(failures, ignoreAbsence(store.Remove(forLibrary(location))))
	}
	return errors.Join(failures...)
}

// listedFiles returns the locations of all that a table's snapshots need.
func listedFiles(ctx context.Context, t *table.Table) (map[string]struct{}, error) {
	store, err := t.FS(ctx)
	if err != nil {
		return nil, err
	}
	listed := map[string]struct{}{}
	for file := range t.Metadata().Statistics() {
		listed[file.StatisticsPath] = struct{}{}
	}
	for file := range t.Metadata().PartitionStatistics() {
		listed[file.StatisticsPath] = struct{}{}
	}
	for _, snapshot := range t.Metadata().Snapshots() {
		listed[snapshot.ManifestList] = struct{}{}
		manifests, err := snapshot.Manifests(store)
		if err != nil {
			return nil, err
		}
		for _, manifest := range manifests {
			if lo.HasKey(listed, manifest.FilePath()) {
				continue
			}
			listed[manifest.FilePath()] = struct{}{}
			for entry, err := range manifest.Entries(store, true) {
				if err != nil {
					return nil, err
				}
				listed[entry.DataFile().FilePath()] = struct{}{}
			}
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
	delete(listed, "")
	return listed, nil
}

// removeOrphans cannot go by age alone, since a job's files keep the time when they were staged, however long ago.
// So it first names their writers in a commit, after which those cannot commit, and then looks again.
func (s *Settings) removeOrphans(ctx context.Context) error {
	t, err := s.load(ctx)
	if err != nil {
		return err
	}
	orphans, err := findOrphans(ctx, t)
	if err != nil {
		return err
	}
	writers := lo.Compact(lo.Uniq(lo.Map(orphans, func(location string, _ int) string { return writerOf(location) })))
	if len(writers) == 0 {
		return removeFiles(ctx, t, orphans)
	}
	err = s.amend(ctx, func(tx *table.Transaction, base *table.Table) error {
		abandoned := spec.Properties{abandonedProperty: time.Now().UTC().Format(time.RFC3339Nano) + " " + strings.Join(writers, " ")}
		// Only a snapshot stops a commit that is under way.
		return errors.Join(appendNothing(ctx, tx, base.Schema(), nil), tx.SetProperties(abandoned))
	})
	if err != nil {
		return err
	}
	if t, err = s.load(ctx); err != nil {
		return err
	}
	still, err := findOrphans(ctx, t)
	if err != nil {
		return err
	}
	return removeFiles(ctx, t, lo.Intersect(orphans, still))
}

// writerOf returns the ID in the name of a data file that may be ours, or "".
func writerOf(location string) string {
	parts := strings.Split(path.Base(location), "-")
	if len(parts) < 4 || path.Ext(location) != ".parquet" {
		return ""
	}
	return strings.Join(parts[:len(parts)-2], "-")
}

// checkNotAbandoned refuses to list files that a removal of orphans has taken, or is about to.
func (w *writer) checkNotAbandoned(current *table.Table) error {
	abandoned := current.Properties()[abandonedProperty]
	if abandoned == w.table.Properties()[abandonedProperty] {
		return nil
	}
	isGone := slices.Contains(strings.Fields(abandoned), w.id)
	for _, f := range lo.Reject(w.staged(), isEmpty) { // A later removal has other writers in its list.
		opened, err := w.job.FS.Open(filepath.Join(w.dir, f.Name))
		if err == nil {
			err = opened.Close()
		}
		if ignoreAbsence(err) != nil {
			return err
		}
		isGone = isGone || err != nil
	}
	if isGone {
		return fmt.Errorf("%w: the job's files in the Iceberg table %s were days old, and were removed as orphans",
			ledger.ErrConflict, w.Name)
	}
	return nil
}

// findOrphans knows a listed file by its name alone, so that no other spelling of its folder can make it an orphan.
func findOrphans(ctx context.Context, t *table.Table) (orphans []string, _ error) {
	listed, err := listedFiles(ctx, t)
	if err != nil {
		return nil, err
	}
	names := map[string]bool{"version-hint.text": true}
	for _, location := range slices.Concat(lo.Keys(listed), metadataFiles(t.Metadata()), []string{t.MetadataLocation()}) {
		names[path.Base(location)], names[path.Base(canonical(location, 0))] = true, true
	}
	visit := func(location string, entry fs.DirEntry) error {
		if names[entry.Name()] || isStaged(t, location) {
			return nil
		}
		if strings.HasSuffix(location, ".metadata.json") {
			if err := checkOwnMetadata(ctx, t, location); err != nil {
				return err
			}
		}
		info, err := entry.Info()
		if err == nil && time.Since(info.ModTime()) > orphanAge {
			orphans = append(orphans, location)
		}
		return ignoreAbsence(err)
	}
	// A folder that the properties name elsewhere may be shared with other tables.
	for _, folder := range []string{"/metadata", "/data"} {
		if err := walk(ctx, t, strings.TrimRight(t.Location(), "/")+folder, visit); err != nil {
			return nil, err
		}
	}
	return orphans, nil
}

// walk visits the files below a folder, which need not exist.
func walk(ctx context.Context, t *table.Table, folder string, visit func(location string, entry fs.DirEntry) error) error {
	store, err := t.FS(ctx)
	if err != nil {
		return err
	}
	lister, ok := store.(icebergio.ListableIO)
	if !ok {
		return errors.New("its storage cannot list files")
	}
	return ignoreAbsence(lister.WalkDir(folder, func(location string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return ignoreAbsence(err)
		}
		return visit(location, entry)
	}))
}

// isStaged reports whether a file is hidden within its table's folder, as all are that jobs stage.
func isStaged(t *table.Table, location string) bool {
	within := strings.TrimPrefix(filepath.ToSlash(canonical(location, 0)), canonical(t.Location(), 0))
	return strings.Contains(within, "/.") || strings.Contains(within, "/_")
}

// checkOwnMetadata refuses a folder that two tables share, as they do when one is renamed and another is made with its old name.
func checkOwnMetadata(ctx context.Context, t *table.Table, location string) error {
	other, err := table.NewFromLocation(ctx, t.Identifier(), location, t.FS, nil)
	if err != nil || other.Metadata().TableUUID() == t.Metadata().TableUUID() {
		return nil //nolint:nilerr // One that is half written or gone shows no other table.
	}
	return fmt.Errorf("%s belongs to another table, whose files would pass for orphans: "+
		"if that table was dropped, delete this file", location)
}

func metadataFiles(m table.Metadata) (locations []string) {
	for entry := range m.PreviousFiles() {
		locations = append(locations, entry.MetadataFile)
	}
	return locations
}
