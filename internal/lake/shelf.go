package lake

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	icebergio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/mr2/mr2/internal/ledger"
	"github.com/mr2/mr2/internal/storage"
)

// A ledger's volumes would make every file of metadata grow with the inputs of all time. So each is a compressed file on the
// table's shelf, and its property holds only the file's name. The shelf is a folder beside the table's location, because
// other engines delete what they do not know below it, as orphans.
var shelvedPage = storage.Envelope{Kind: "shelved-page", Version: 1}

// shelfOf returns the location of a table's shelf, or "" if nothing lies beside the table, as at the root of a bucket.
func shelfOf(t *table.Table) string {
	location := strings.TrimRight(t.Location(), "/")
	parent := location[:strings.LastIndex(location, "/")+1]
	if parent == "" || strings.HasSuffix(parent, "://") {
		return ""
	}
	return parent + ".mr2-ledger-" + t.Metadata().TableUUID().String()
}

// filePrefix begins the names of the files that a commit on top of the table's present snapshot shelves.
func filePrefix(t *table.Table) string { return fmt.Sprint("after-", headOf(t), "-") }

// shelveVolumes returns the pages with each new volume's file in its place. One that cannot be written there stays as it is,
// since a catalog's credentials may reach no further than the table.
func (w *writer) shelveVolumes(ctx context.Context, t *table.Table, changed map[string][]byte) map[string][]byte {
	changed = maps.Clone(changed)
	for name, page := range changed {
		if !ledger.IsVolume(name) || page == nil || shelfOf(t) == "" {
			continue
		}
		file := filePrefix(t) + uuid.NewString()
		if err := w.writeVolume(ctx, t, shelfOf(t)+"/"+file, page); err != nil {
			w.job.Logger.Warn("the list of loaded inputs stays in the table's properties", "table", w.Name, "error", err)
			continue
		}
		changed[name] = shelvedPage.Seal([]byte(file))
	}
	return changed
}

func (w *writer) writeVolume(ctx context.Context, t *table.Table, location string, page []byte) error {
	store, err := t.FS(ctx)
	if err != nil {
		return err
	}
	writable, ok := store.(icebergio.WriteFileIO)
	if !ok {
		return errors.New("its storage cannot write files")
	}
	compressed, err := compress(string(page), "")
	if err != nil {
		return err
	}
	if err := writable.WriteFile(forLibrary(location), compressed); err != nil {
		return err
	}
	return w.makeDurable(location)
}

// shelvedFile returns the name of the file that a page stands for, or "".
func shelvedFile(page string) (string, error) {
	if !strings.HasPrefix(page, "mr2 "+shelvedPage.Kind+" ") {
		return "", nil
	}
	name, err := shelvedPage.Open([]byte(page))
	return string(name), err
}

// fetchVolume returns the one that a page is or stands for, or nil for no page.
func fetchVolume(ctx context.Context, t *table.Table, page string) ([]byte, error) {
	file, err := shelvedFile(page)
	if err != nil || page == "" {
		return nil, err
	} else if file == "" {
		return []byte(page), nil
	}
	store, err := t.FS(ctx)
	if err != nil {
		return nil, err
	}
	location := shelfOf(t) + "/" + file
	opened, err := store.Open(forLibrary(location))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s lists inputs that were loaded, and is missing: put its folder back there, "+
			"or give the job another job.Name, under which it loads all inputs again", location)
	} else if err != nil {
		return nil, err
	}
	compressed, err := io.ReadAll(opened)
	if err := errors.Join(err, opened.Close()); err != nil {
		return nil, err
	}
	volume, err := expand(compressed, "")
	if err != nil || len(volume) == 0 {
		return nil, errors.Join(fmt.Errorf("%s: %w", location, storage.ErrCorrupt), err)
	}
	return volume, nil
}

// shelvedFiles returns the names of those that the ledger has, or would have again after a rollback.
func shelvedFiles(t *table.Table) (map[string]bool, error) {
	stored, err := ledgerOf(t)
	if err != nil {
		return nil, err
	}
	needed := map[string]bool{}
	for _, c := range slices.Backward(append([]ledgerCommit{{}}, stored.history...)) {
		for _, page := range stored.latest {
			if file, err := shelvedFile(page); err != nil {
				return nil, err
			} else if file != "" {
				needed[file] = true
			}
		}
		if err := c.undo(stored.latest); err != nil {
			return nil, err
		}
	}
	return needed, nil
}

// tidyShelf removes the volumes that were merged into others, and those of commits that can no longer arrive.
// A commit demands the snapshot that it saw, so the files of one that is under way are known by their prefix.
func (s *Settings) tidyShelf(ctx context.Context) error {
	t, err := s.load(ctx)
	if err != nil {
		return err
	}
	if needed, err := shelvedFiles(t); err != nil || len(needed) == 0 { // With none, the shelf may be out of reach.
		return err
	}
	locations := map[string]string{}
	err = walk(ctx, t, forLibrary(shelfOf(t)), func(_ string, entry fs.DirEntry) error {
		locations[entry.Name()] = shelfOf(t) + "/" + entry.Name()
		return nil
	})
	if err != nil {
		return err
	}
	// Only a table that is loaded after the listing has every file there either in its ledger or under way.
	if t, err = s.load(ctx); err != nil {
		return err
	}
	needed, err := shelvedFiles(t)
	if err != nil {
		return err
	}
	maps.DeleteFunc(locations, func(name, _ string) bool { return needed[name] || strings.HasPrefix(name, filePrefix(t)) })
	return removeFiles(ctx, t, slices.Collect(maps.Values(locations)))
}
