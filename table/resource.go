package table

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"maps"
	"reflect"
	"slices"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/shuffle/spill"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/internal/warehouse"
	"github.com/mr2/mr2/stage"
)

// PutFile stores content as a file resource, in place of any resource of that name.
func (w *Warehouse) PutFile(ctx context.Context, name string, content io.Reader) error {
	return w.inner().PutFile(ctx, name, content)
}

// PutTable makes a resource of a table or, unless partition is empty, of the
// partitions that match it. It takes the place of any resource of that name.
func (w *Warehouse) PutTable(ctx context.Context, name, table string, partition Partition) error {
	return w.inner().Change(ctx, func(c *warehouse.Catalog) error {
		t, err := c.Table(table)
		if err != nil {
			return err
		}
		spec, err := t.Spec(partition)
		if err != nil {
			return err
		}
		return c.PutResource(name, warehouse.Resource{Table: t.Name, Partition: spec.Path()})
	})
}

// DropResource deletes a resource. A table that it stands for stays.
func (w *Warehouse) DropResource(ctx context.Context, name string) error {
	return w.inner().Change(ctx, func(c *warehouse.Catalog) error { return c.DropResource(name) })
}

// Resources lists the resources' names in order.
func (w *Warehouse) Resources(ctx context.Context) ([]string, error) {
	project, err := fetch(ctx, w, (*warehouse.Catalog).Project)
	return slices.Sorted(maps.Keys(lo.FromPtr(project).Resources)), err
}

// A job copies its resources to its scratch files, so they may be larger than its memory.
const resourceBuffer = 32 << 10

// FileResource is a file that every task can read, once [pipeline.Pipeline.Using] has declared it.
type FileResource task.Handle

// NewFileResource returns the resource that [Warehouse.PutFile] stored under this name.
func NewFileResource(w *Warehouse, name string) FileResource {
	source := &task.Source{Name: name, Row: reflect.TypeFor[[]byte](), Versioned: true}
	resource := &task.Resource{Name: name, Source: source, Open: loadFile, Handle: reflect.TypeFor[FileResource]()}
	find := func(c *warehouse.Catalog) (dataset.File, error) {
		found, err := c.Resource(name)
		if err == nil && found.File == nil {
			err = errors.New("it is a table, not a file")
		}
		return c.ResourceInput(lo.FromPtr(found.File)), err
	}
	source.Catalog, resource.Fault = fetch(context.Background(), w, func(c *warehouse.Catalog) (*task.Catalog, error) {
		want := func(c *warehouse.Catalog) error { return lo.T2(find(c)).B }
		catalog, err := c.ForJobs()
		catalog.Enlist = func(job *task.Job) { c.Session(job).Want(want) }
		return catalog, cmp.Or(err, want(c))
	})
	source.Open = func(job *task.Job) ([]task.Split, error) {
		snapshot, err := w.inner().Session(job).Snapshot()
		if err != nil {
			return nil, err
		}
		file, err := find(snapshot)
		return []task.Split{piecesOf(file)}, err
	}
	source.Restore = func(_ *task.Job, decode func(any) error) (task.Split, error) {
		var file dataset.File
		err := decode(&file)
		return piecesOf(file), err
	}
	return FileResource(task.NewHandle(resource))
}

func piecesOf(file dataset.File) task.Split {
	return task.Split{Size: file.Size, Need: pool.Need{Files: 1}, Descriptor: file, Read: func(step *task.Step) error {
		opened, err := file.Open(step.Task.Env.FS)
		if err != nil {
			return err
		}
		defer opened.Close() //nolint:errcheck // It was only read.
		return file.Scan(step.Task, opened, func(piece []byte) error { return task.Send(step, new(int64), &piece) })
	}}
}

type loadedFile struct{ blob *spill.Blob }

func loadFile(job *task.Job) (task.Loader, error) {
	loaded := &loadedFile{}
	w := spill.NewStore(nil, job.Disk).NewWriter(make([]byte, resourceBuffer), make([]byte, resourceBuffer))
	pieces := task.ValueConsumerOf(func(piece *[]byte) error { return w.Write(*piece) })
	return task.Loader{Value: loaded, Rows: pieces, Done: func() (err error) {
		loaded.blob, err = w.Close()
		return err
	}}, nil
}

func (f *loadedFile) ReadAt(p []byte, offset int64) (int, error) {
	if err := f.blob.ReadAt(p, offset, make([]byte, min(resourceBuffer, len(p)+resourceBuffer/4))); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Open returns the file from its start. It needs no closing, and works until the job ends.
func (r FileResource) Open(c stage.Task) (io.Reader, error) {
	file, err := task.Loaded[*loadedFile](operator.StepOf(c), task.ResourceOf(r))
	if err != nil {
		return nil, err
	}
	return bufio.NewReaderSize(io.NewSectionReader(file, 0, file.blob.Size()), resourceBuffer), nil
}

// RowsResource is a table that every task can read whole, once [pipeline.Pipeline.Using]
// has declared it. To find rows by a key, use [pipeline.NewLookup] instead.
type RowsResource[T any] task.Handle

type loadedRows[T any] struct {
	*shuffle.Spool
	shape *schema.Shape
}

// NewRowsResource returns the resource that [Warehouse.PutTable] made under this name. T is as for [Read].
func NewRowsResource[T any](w *Warehouse, name string) RowsResource[T] {
	resource := &task.Resource{Name: name, Handle: reflect.TypeFor[RowsResource[T]]()}
	found, err := fetch(context.Background(), w, func(c *warehouse.Catalog) (warehouse.Resource, error) { return c.Resource(name) })
	if err == nil && found.File != nil {
		err = errors.New("it is a file, not a table")
	}
	resource.Source = opaque.Open(Read[T](w, found.Table, In(Partition(warehouse.SpecOf(found.Partition)))))
	resource.Fault = cmp.Or(err, resource.Source.Fault)
	resource.Open = func(job *task.Job) (task.Loader, error) {
		shape, err := schema.NewShape(resource.Source.Row, resource.Source.Schema, "")
		rows := shuffle.NewSpool(spill.NewStore(nil, job.Disk), make([]byte, resourceBuffer), make([]byte, resourceBuffer))
		add := task.Encoding(nil, shape, func(row []byte) error { return rows.Add(shuffle.Record{Value: row}) })
		return task.Loader{Value: loadedRows[T]{rows, shape}, Rows: add, Done: func() error { return rows.Close(new(task.Figures)) }}, err
	}
	return RowsResource[T](task.NewHandle(resource))
}

var errStopped = errors.New("the loop has ended")

// All yields the rows, each time from the first. A failure to read them fails the task.
func (r RowsResource[T]) All(c stage.Task) iter.Seq[T] {
	return func(yield func(T) bool) {
		step := operator.StepOf(c)
		rows, err := task.Loaded[loadedRows[T]](step, task.ResourceOf(r))
		if err != nil {
			return
		}
		row := new(T)
		err = rows.Replay(make([]byte, resourceBuffer), make([]byte, resourceBuffer), func(encoded shuffle.Record) error {
			codec.Decode(rows.shape, encoded.Value, row, &step.Task.Arena)
			if !yield(*row) {
				return errStopped
			}
			return step.Task.Poll()
		})
		if !errors.Is(err, errStopped) {
			_ = step.Fail(err) // It sticks to the task.
		}
	}
}
