package warehouse

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/commit"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/internal/task"
)

const (
	tablesFolder = "_catalog/tables"
	filesFolder  = "_catalog/files"
	projectFile  = "_catalog/project"
)

// envelope holds the JSON of a catalog file.
var envelope = storage.Envelope{Kind: "catalog", Version: 1}

// Warehouse is the place of a warehouse, which need not exist yet.
type Warehouse struct {
	FS storage.FS
	// Storage, if set, is mounted in FS.
	Storage storage.ObjectStore
	// Dir is resolved.
	Dir string
}

// Project is the part of the catalog that belongs to no table.
type Project struct {
	Settings  map[string]string   `json:"settings"`
	Resources map[string]Resource `json:"resources"`
}

// Resource is a file, or a table or some of its partitions.
type Resource struct {
	File  *File  `json:"file,omitempty"`
	Table string `json:"table,omitempty"`
	// Partition is a k=v path, which may leave columns out.
	Partition string `json:"partition,omitempty"`
}

func (p *Project) files() (paths []string) {
	for _, r := range lo.FromPtr(p).Resources {
		if r.File != nil {
			paths = append(paths, path.Join(filesFolder, r.File.Name))
		}
	}
	return paths
}

func encode[T Table | Project](entry *T) []byte {
	return envelope.Seal(lo.Must(json.Marshal(entry)))
}

func decode[T Table | Project](data []byte) (*T, error) {
	body, err := envelope.Open(data)
	if err != nil {
		return nil, err
	}
	entry := new(T)
	return entry, json.Unmarshal(body, entry)
}

// load returns nil if there is no such file.
func load[T Table | Project](c *Catalog, name string) (*T, error) {
	data, err := storage.ReadFile(c.FS, filepath.Join(c.Dir, name))
	c.rereads = append(c.rereads, func() bool {
		again, err := storage.ReadFile(c.FS, filepath.Join(c.Dir, name))
		return bytes.Equal(again, data) && (err == nil || errors.Is(err, fs.ErrNotExist))
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	entry, err := decode[T](data)
	if err != nil {
		return nil, fmt.Errorf("the catalog file %s: %w", filepath.Join(c.Dir, name), err)
	}
	return entry, nil
}

// Catalog reads each entry once. What it has not read yet, it may read only within the call that it was given to.
type Catalog struct {
	Warehouse
	// tables holds nil for a name that is known to be free.
	tables  map[string]*Table
	project *Project
	// rereads tell of each thing read whether it is still the same.
	rereads []func() bool
}

func (w Warehouse) newCatalog() *Catalog { return &Catalog{Warehouse: w, tables: map[string]*Table{}} }

// within returns the warehouse whose requests to its store end with ctx.
func (w Warehouse) within(ctx context.Context) Warehouse {
	if w.Storage != nil {
		w.FS = storage.Mount(ctx, w.FS, w.Storage, os.TempDir())
	}
	return w
}

// Read calls read, maybe twice, until it has seen the catalog as it was at one moment.
// In a store it first tries without the lock, which many workers would queue for and a reader may have no right to.
func (w Warehouse) Read(ctx context.Context, read func(*Catalog) error) error {
	if w = w.within(ctx); !storage.IsObject(w.Dir) {
		return w.locked(ctx, read)
	}
	c := w.newCatalog()
	readErr := read(c)
	isSteady := c.isSteady()
	if isSteady && readErr == nil {
		return nil
	}
	err := w.locked(ctx, read)
	if isSteady && errors.Is(err, fs.ErrPermission) {
		return readErr
	}
	return err
}

// isSteady reports whether all that was read is the same after a moment at which nothing committed.
func (c *Catalog) isSteady() bool {
	committing, err := commit.IsCommitting(c.FS, c.Dir)
	return !committing && err == nil && lo.EveryBy(c.rereads, func(isSame func() bool) bool { return isSame() })
}

// locked calls read while nothing commits.
func (w Warehouse) locked(ctx context.Context, read func(*Catalog) error) error {
	lock, err := commit.Lock(ctx, w.FS, w.Dir)
	if err == nil {
		defer lock.Close() //nolint:errcheck // The lock ends whatever it returns.
	} else if present, statErr := storage.Exists(w.FS, w.Dir); present || statErr != nil {
		return err
	}
	return read(w.newCatalog())
}

// Table returns an entry, or an error that wraps ErrNotFound.
func (c *Catalog) Table(name string) (*Table, error) {
	name, err := TableName(name)
	if err != nil {
		return nil, err
	}
	t, known := c.tables[name]
	if !known {
		if t, err = load[Table](c, path.Join(tablesFolder, name)); err != nil {
			return nil, err
		}
		c.tables[name] = t
	}
	if t == nil {
		return nil, fmt.Errorf("table %s %w in %s", name, ErrNotFound, storage.DisplayPath(c.Dir))
	}
	return t, nil
}

// Names lists the tables in order.
func (c *Catalog) Names() ([]string, error) {
	names, err := c.list(tablesFolder)
	c.rereads = append(c.rereads, func() bool {
		again, err := c.list(tablesFolder)
		return slices.Equal(again, names) && err == nil
	})
	return lo.Filter(names, func(name string, _ int) bool { return tableName.MatchString(name) }), err
}

// list takes a missing folder for an empty one.
func (w Warehouse) list(folder string) ([]string, error) {
	entries, err := w.FS.ReadDir(filepath.Join(w.Dir, folder))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return lo.Map(entries, func(e fs.DirEntry, _ int) string { return e.Name() }), err
}

// Project returns the settings and resources.
func (c *Catalog) Project() (_ *Project, err error) {
	if c.project == nil {
		if c.project, err = load[Project](c, projectFile); err == nil && c.project == nil {
			c.project = &Project{Settings: map[string]string{}, Resources: map[string]Resource{}}
		}
	}
	return c.project, err
}

// ForJobs returns what a job takes from the warehouse.
func (c *Catalog) ForJobs() (*task.Catalog, error) {
	project, err := c.Project()
	return &task.Catalog{Settings: lo.FromPtr(project).Settings, Storage: c.Storage}, err
}

// Resource returns a resource, or an error that wraps ErrNotFound.
func (c *Catalog) Resource(name string) (Resource, error) {
	project, err := c.Project()
	if err != nil {
		return Resource{}, err
	}
	resource, ok := project.Resources[strings.ToLower(name)]
	if !ok {
		return Resource{}, fmt.Errorf("resource %q %w in %s", name, ErrNotFound, storage.DisplayPath(c.Dir))
	}
	return resource, nil
}

func (w Warehouse) input(folder string, f File, input task.Input) dataset.File {
	name := path.Join(folder, f.Name)
	return dataset.File{
		Path: filepath.Join(w.Dir, name), RetiredPath: filepath.Join(w.Dir, trashFolder, trashName(name)), Size: f.Size,
		Checksum: &f.Checksum, Input: input,
	}
}

// Input returns a file of one of a table's partitions.
func (w Warehouse) Input(t *Table, partition string, f File) dataset.File {
	return w.input(path.Join(t.Name, partition), f, task.Input{
		Project:   filepath.Base(w.Dir),
		Name:      t.Name,
		Partition: dataset.PartitionOf(partition),
	})
}

// ResourceInput returns the file of a resource.
func (w Warehouse) ResourceInput(f File) dataset.File { return w.input(filesFolder, f, task.Input{}) }
