// Package table keeps tables with partitions, and resources, in a folder, as a
// MaxCompute project does.
//
// A table's rows are Parquet files in k=v folders, which other programs can read
// between jobs with the glob <warehouse>/<table>/**/*.parquet. Names ignore case.
// Partition values keep their exact text.
//
// A job reads one snapshot, so a table can be both its input and its output. Its
// tables commit together with its files. Any number of processes can share a warehouse.
//
// [Read], [Write] and the resources look up the catalog when they are called.
// What they find wrong is a fault of the plan, so the job does not start.
package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"unicode/utf8"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/internal/storage/local"
	"github.com/mr2/mr2/internal/warehouse"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
)

// The errors that a warehouse's own wrap.
var (
	// ErrNotFound marks a table, partition or resource that is not there.
	ErrNotFound = warehouse.ErrNotFound
	// ErrExists marks one that is there already.
	ErrExists = warehouse.ErrExists
	// ErrConflict marks a job that would overwrite what it read, after another
	// changed that, or whose table was dropped meanwhile. Running it again is safe.
	ErrConflict = warehouse.ErrConflict
)

// Warehouse is a folder of tables. It holds nothing open, and any goroutine may use it.
type Warehouse opaque.Box[warehouse.Warehouse]

func (w *Warehouse) inner() warehouse.Warehouse { return opaque.Open(*w) }

// Open returns the warehouse in dir or, if that is empty, in $MR2_WAREHOUSE or
// ./warehouse. The first change creates the folder.
func Open(dir string) (*Warehouse, error) { return OpenIn(pipeline.Storage{}, dir) }

// OpenIn is [Open] for a warehouse that may be in a store, such as s3://bucket/warehouse.
// Jobs on its tables get the storage too.
func OpenIn(store pipeline.Storage, dir string) (*Warehouse, error) {
	w := warehouse.Warehouse{
		FS:      storage.Mount(context.Background(), local.FS{}, opaque.Open(store), os.TempDir()),
		Storage: opaque.Open(store),
	}
	var err error
	if w.Dir, err = w.FS.Resolve(cmp.Or(dir, os.Getenv("MR2_WAREHOUSE"), "warehouse")); err != nil {
		return nil, err
	}
	return new(Warehouse(opaque.Wrap(w))), nil
}

func fetch[T any](ctx context.Context, w *Warehouse, get func(*warehouse.Catalog) (T, error)) (value T, err error) {
	if w == nil || w.inner().FS == nil {
		return value, errors.New("the warehouse was not made by Open")
	}
	err = w.inner().Read(ctx, func(c *warehouse.Catalog) error {
		value, err = get(c)
		return err
	})
	return value, err
}

func (w *Warehouse) table(ctx context.Context, name string) (*warehouse.Table, error) {
	return fetch(ctx, w, func(c *warehouse.Catalog) (*warehouse.Table, error) { return c.Table(name) })
}

// Create adds an empty table, a view or an external table.
func (w *Warehouse) Create(ctx context.Context, definition Definition) error {
	t, err := definition.stored()
	if err == nil && t.External != nil && t.External.Location != "" {
		t.External.Location, err = w.inner().FS.Resolve(t.External.Location)
	}
	if err != nil {
		return err
	}
	return w.inner().Change(ctx, func(c *warehouse.Catalog) error { return c.Create(t) })
}

// Drop deletes a table, but not the files of an external one. Jobs that are reading it finish undisturbed.
func (w *Warehouse) Drop(ctx context.Context, name string) error {
	return w.inner().Change(ctx, func(c *warehouse.Catalog) error { return c.Drop(name) })
}

// AddColumns appends columns to a table, with comments by their names if you like. They are NULL in the rows that it has.
func (w *Warehouse) AddColumns(ctx context.Context, name string, columns record.Schema, comments map[string]string) error {
	added, err := storedColumns(name, columns.Columns(), comments)
	if err != nil {
		return err
	}
	return w.inner().Change(ctx, func(c *warehouse.Catalog) error {
		t, err := c.Table(name)
		if err != nil {
			return err
		}
		return t.AddColumns(added)
	})
}

// Truncate deletes all rows of a table, or of the partitions that match any of those given. The partitions stay.
func (w *Warehouse) Truncate(ctx context.Context, name string, partitions ...Partition) error {
	if len(partitions) == 0 {
		partitions = []Partition{{}}
	} else if err := checkNamed(partitions); err != nil {
		return err
	}
	return w.editPartitions(ctx, name, partitions, func(t *warehouse.Table, partition Partition) error {
		spec, err := t.Spec(partition)
		matches := lo.Filter(t.Paths(), func(path string, _ int) bool { return spec.Covers(warehouse.SpecOf(path)) })
		for _, path := range matches {
			t.Partitions[path] = nil
		}
		if err == nil && len(spec) > 0 && len(matches) == 0 {
			return fmt.Errorf("partition %s/%s %w", t.Name, partition, ErrNotFound)
		}
		return err
	})
}

// Describe returns a table's definition and size.
func (w *Warehouse) Describe(ctx context.Context, name string) (Description, error) {
	t, err := w.table(ctx, name)
	if err != nil {
		return Description{}, err
	}
	return describe(t)
}

// Tables lists the tables' names in order.
func (w *Warehouse) Tables(ctx context.Context) ([]string, error) {
	return fetch(ctx, w, (*warehouse.Catalog).Names)
}

// Partitions lists a table's partitions in the order of their folders' names.
func (w *Warehouse) Partitions(ctx context.Context, name string) ([]Partition, error) {
	t, err := w.table(ctx, name)
	if err != nil {
		return nil, err
	}
	return lo.Map(lo.Compact(t.Paths()), func(path string, _ int) Partition { return Partition(warehouse.SpecOf(path)) }), nil
}

// AddPartitions adds empty partitions, all or none. A job that writes one adds it too.
func (w *Warehouse) AddPartitions(ctx context.Context, name string, partitions ...Partition) error {
	return w.changePartitions(ctx, name, partitions, func(t *warehouse.Table, partition Partition) error {
		path, err := t.PathOf(partition)
		if _, present := t.Partitions[path]; err == nil && present {
			return fmt.Errorf("partition %s/%s %w", t.Name, path, ErrExists)
		}
		t.Partitions[path] = nil
		return err
	})
}

// DropPartitions deletes partitions, all or none. One that leaves columns out stands for all that match it.
func (w *Warehouse) DropPartitions(ctx context.Context, name string, partitions ...Partition) error {
	return w.changePartitions(ctx, name, partitions, func(t *warehouse.Table, partition Partition) error {
		spec, err := t.Spec(partition)
		if err != nil {
			return err
		}
		before := len(t.Partitions)
		if path, err := t.PathOf(spec); err == nil {
			delete(t.Partitions, path)
		} else {
			maps.DeleteFunc(t.Partitions, func(path string, _ []warehouse.File) bool { return spec.Covers(warehouse.SpecOf(path)) })
		}
		if len(t.Partitions) == before {
			return fmt.Errorf("partition %s/%s %w", t.Name, partition, ErrNotFound)
		}
		return nil
	})
}

func checkNamed(partitions []Partition) error {
	if slices.ContainsFunc(partitions, func(p Partition) bool { return len(p) == 0 }) {
		return errors.New("a partition names no column")
	}
	return nil
}

func (w *Warehouse) changePartitions(
	ctx context.Context, name string, partitions []Partition, change func(*warehouse.Table, Partition) error,
) error {
	if err := checkNamed(partitions); err != nil {
		return err
	}
	return w.editPartitions(ctx, name, partitions, change)
}

func (w *Warehouse) editPartitions(
	ctx context.Context, name string, partitions []Partition, change func(*warehouse.Table, Partition) error,
) error {
	return w.inner().Change(ctx, func(c *warehouse.Catalog) error {
		t, err := c.Table(name)
		if err == nil && t.IsVirtual() {
			err = fmt.Errorf("%s is a view or an external table, which has no partitions of its own", t.Name)
		}
		for i := 0; i < len(partitions) && err == nil; i++ {
			err = change(t, partitions[i])
		}
		return err
	})
}

// Set stores a setting for every job on the warehouse's tables, as setproject does.
// A job's own setting wins. An empty value removes it.
func (w *Warehouse) Set(ctx context.Context, name, value string) error {
	if name == "" || !utf8.ValidString(name+value) {
		return fmt.Errorf("%q=%q cannot be a setting", name, value)
	}
	return w.inner().Change(ctx, func(c *warehouse.Catalog) error {
		project, err := c.Project()
		if err != nil {
			return err
		}
		project.Settings[name] = value
		if value == "" {
			delete(project.Settings, name)
		}
		return nil
	})
}

// Settings returns what [Warehouse.Set] stored.
func (w *Warehouse) Settings(ctx context.Context) (map[string]string, error) {
	project, err := fetch(ctx, w, (*warehouse.Catalog).Project)
	return lo.FromPtr(project).Settings, err
}
