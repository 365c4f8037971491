package warehouse

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/samber/lo"
	"github.com/zeebo/xxh3"

	"github.com/mr2/mr2/internal/commit"
	"github.com/mr2/mr2/internal/storage"
)

// editing is the policy of a change: edit changes the entries that it gets from
// the catalog, and the renames follow from how they then differ.
type editing struct {
	Warehouse
	edit func(*Catalog) error
	// id is that of the job, if one edits. It has done reading by then.
	id string
	// emptied lists the folders that lose a file.
	emptied []string
}

func (e *editing) Check(*commit.Output) error { return nil }

func (e *editing) Plan(o *commit.Output) (commit.Moves, error) {
	after, p := e.newCatalog(), &commit.Planner{Output: o}
	if err := e.edit(after); err != nil {
		return commit.Moves{}, err
	}
	for _, name := range slices.Sorted(maps.Keys(after.tables)) {
		if err := replace(e, p, path.Join(tablesFolder, name), after.tables[name], (*Table).files); err != nil {
			return commit.Moves{}, err
		} else if after.tables[name] != nil {
			continue
		}
		if present, err := storage.Exists(e.FS, filepath.Join(e.Dir, commit.LedgerName, name)); err != nil {
			return commit.Moves{}, err
		} else if present {
			p.Retire(filepath.Join(commit.LedgerName, name))
		}
	}
	if after.project != nil {
		if err := replace(e, p, projectFile, after.project, (*Project).files); err != nil {
			return commit.Moves{}, err
		}
	}
	err := p.Merge(".")
	return p.Moves, err
}

// replace stages an entry, or with nil its removal, and retires the files that it no longer lists.
func replace[T Table | Project](e *editing, p *commit.Planner, name string, after *T, files func(*T) []string) error {
	before, err := load[T](e.newCatalog(), name)
	if err != nil || reflect.DeepEqual(before, after) {
		return err
	}
	if before != nil {
		p.Retire(name)
	}
	gone, _ := lo.Difference(files(before), files(after))
	slices.Sort(gone)
	var leased map[string]struct{}
	if len(gone) > 0 {
		names, err := e.leased(e.id)
		if err != nil {
			return err
		}
		leased = lo.Keyify(names)
	}
	isRead := func(file string) bool { return lo.HasKey(leased, trashName(file)) }
	if gone, err = exchangeFolders(p, gone, isRead); err != nil {
		return err
	}
	for _, file := range gone {
		// One that was lost must not keep its table from being replaced.
		if present, err := storage.Exists(e.FS, filepath.Join(e.Dir, file)); err != nil {
			return err
		} else if present && isRead(file) {
			p.RetireTo(file, filepath.Join(trashFolder, trashName(file)))
		} else if present {
			p.Retire(file)
		}
		if err := p.MakeFolder(trashFolder); err != nil {
			return err
		}
		e.emptied = append(e.emptied, path.Dir(file))
	}
	if after == nil {
		return nil
	}
	return p.Put(name, encode(after))
}

// exchangeFolders replaces in one step each folder that loses all of its files and gets new ones.
// It returns the files that are left to retire.
func exchangeFolders(p *commit.Planner, gone []string, isRead func(file string) bool) (left []string, _ error) {
	byFolder, staged := lo.GroupBy(gone, path.Dir), lo.Keyify(p.StagedFolders())
	for _, folder := range slices.Sorted(maps.Keys(byFolder)) {
		files := byFolder[folder]
		if !lo.HasKey(staged, folder) || storage.IsObject(p.Dir) || slices.ContainsFunc(files, isRead) {
			left = append(left, files...)
			continue
		}
		present, err := p.FS.ReadDir(filepath.Join(p.Dir, folder))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		loses := func(entry fs.DirEntry) bool {
			_, found := slices.BinarySearch(files, path.Join(folder, entry.Name()))
			return found
		}
		if !lo.EveryBy(present, loses) || !p.Exchange(folder) {
			left = append(left, files...)
		}
	}
	return left, nil
}

// Change edits the catalog, whole or not at all.
func (w Warehouse) Change(ctx context.Context, edit func(*Catalog) error) error {
	return w.change(ctx, func(*commit.Output) error { return nil }, edit)
}

func (w Warehouse) change(ctx context.Context, stage func(*commit.Output) error, edit func(*Catalog) error) error {
	w = w.within(ctx)
	policy := &editing{Warehouse: w, edit: edit}
	transaction := commit.Begin(w.FS, commit.NewJobID(), 1, slog.New(slog.DiscardHandler))
	defer func() {
		transaction.Close()
		_ = w.sweep(policy.emptied) // The next change or job sweeps again.
	}()
	output, err := transaction.Add(ctx, w.Dir, policy)
	if err == nil {
		err = stage(output)
	}
	if err != nil {
		return err
	}
	return transaction.Commit(ctx)
}

// Create adds a table, whose name is a TableName and whose columns are in lower case.
func (c *Catalog) Create(t *Table) error {
	if err := t.validate(); err != nil {
		return fmt.Errorf("table %s: %w", t.Name, err)
	}
	if _, err := c.Table(t.Name); err == nil {
		return fmt.Errorf("table %s %w", t.Name, ErrExists)
	} else if !errors.Is(err, ErrNotFound) {
		return err
	}
	t.ID, t.Partitions, c.tables[t.Name] = commit.NewJobID(), map[string][]File{}, t
	return nil
}

// Drop removes a table.
func (c *Catalog) Drop(name string) error {
	t, err := c.Table(name)
	if err == nil {
		c.tables[t.Name] = nil
	}
	return err
}

// PutResource adds a resource, in place of any of that name.
func (c *Catalog) PutResource(name string, resource Resource) error {
	if name == "" || !utf8.ValidString(name) {
		return fmt.Errorf("%q cannot name a resource", name)
	}
	project, err := c.Project()
	if err == nil {
		project.Resources[strings.ToLower(name)] = resource
	}
	return err
}

// DropResource removes a resource.
func (c *Catalog) DropResource(name string) error {
	_, err := c.Resource(name)
	if err == nil {
		delete(c.project.Resources, strings.ToLower(name))
	}
	return err
}

// PutFile stores content as a resource.
func (w Warehouse) PutFile(ctx context.Context, name string, content io.Reader) error {
	stored := &File{Name: commit.NewJobID()}
	return w.change(ctx, func(o *commit.Output) error {
		file, err := o.Create(path.Join(filesFolder, stored.Name))
		if err != nil {
			return err
		}
		defer file.Finish()
		hash := xxh3.New()
		stored.Size, err = io.Copy(io.MultiWriter(file, hash), content)
		stored.Checksum = hash.Sum64()
		return err
	}, func(c *Catalog) error { return c.PutResource(name, Resource{File: stored}) })
}
