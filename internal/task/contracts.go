package task

import (
	"context"
	"reflect"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/sortorder"
)

// Source describes an input. It is immutable and does no I/O until Open.
type Source struct {
	Name   string
	Row    reflect.Type
	Schema *schema.Columns // of a source of records, if known
	// Fault is a mistake in the source's arguments, reported with the plan's.
	Fault error
	// OneShot is set if a split cannot be read a second time.
	OneShot bool
	// Rejects, if set, is a labelled output that the source writes bad rows to.
	Rejects *Label
	Home    *Home
	// Detail is what else the package that made the source knows of it.
	Detail any
	// A source has either Open, which cuts it into splits, or Stream, which
	// reads all of it in order and leaves the cutting to the engine.
	Open   func(job *Job) ([]Split, error)
	Stream func(ctx context.Context, yield func(row schema.Ref) error) error
	// Restore, if set, makes a split again in another process. decode fills in a pointer to its Place.
	Restore func(job *Job, decode func(place any) error) (Split, error)
}

// Home is what a source or sink brings to its job from where it lives, such as a warehouse.
type Home struct {
	// Settings apply unless the job has its own.
	Settings map[string]string
	// Storage, if set, is where it is.
	Storage storage.ObjectStore
	// Announce, if set, is called before any source opens, so that all can share one snapshot.
	Announce func(job *Job)
}

// Split is the input of one map task.
type Split struct {
	// Size estimates the bytes of the rows.
	Size int64
	// Input's label, if empty, is filled in by the engine.
	Input Input
	Need  pool.Need
	// Read sends (position, row) pairs that the receiver may keep.
	Read func(step *Step) error
	// Place is plain data for Source.Restore.
	Place any
	// Release, if set, is called when no attempt needs the split any more.
	Release func()
}

// Sink describes an output. It is immutable and does no I/O until a Binding opens.
type Sink struct {
	Name string
	// Schema, if set, is given to a stage that emits records and declares none.
	Schema *schema.Columns
	Fault  error
	// OneShot is set if the rows of a failed task cannot be taken back.
	OneShot bool
	Home    *Home
	// Shared is set if other processes can write its files.
	Shared bool
	// Clustering, if set, puts a shuffle before the sink, which then gets its rows with no key.
	Clustering *Clustering
	// Bind checks that the sink can hold such pairs.
	Bind func(pairs Pairs) (Binding, error)
}

// Clustering is the shuffle that gives a sink one task for each bucket.
type Clustering struct {
	Key, Row *schema.Columns
	// By are the first columns of Key, and choose the bucket.
	By     []string
	Order  []sortorder.Column
	Ranged bool
	// Buckets is 0 if their number follows the size of the input.
	Buckets int
	// Bind returns what sends a step a key and a row for each pair.
	Bind func(pairs Pairs) (func(step *Step) Consumer, error)
}

// Pairs describes what a sink will be given.
type Pairs struct {
	Key, Value reflect.Type
	// Shapes compiles the types. Records are then checked against their schemas.
	Shapes func() (key, value *schema.Shape, err error)
}

// Binding is a sink that knows its rows.
type Binding struct {
	// Need is that of one Writer.
	Need pool.Need
	Open func(job *Job) (Destination, error)
}

// Destination is a sink during one job.
type Destination interface {
	// NewWriter is called by each task, whose number is step.Index.
	NewWriter(step *Step) (Writer, error)
}

// Transactional is a Destination that commits outside the job's file commit, after it.
type Transactional interface {
	Prepare(ctx context.Context) error
	Commit(ctx context.Context) error
	Abort(ctx context.Context) error
}

// Paced is a Destination that holds tasks back, so that they wait without a worker.
type Paced interface {
	// AwaitTurn returns when the task may start, or ctx ends.
	AwaitTurn(ctx context.Context, index int)
}

// Writer takes one attempt's pairs.
type Writer interface {
	Consumer
	// Close is called after the last pair, unless the attempt has failed.
	Close() error
	// Settle is always called last. Without keep, the pairs must vanish.
	Settle(keep bool) error
}

// Label names a labelled output that stages write to.
type Label struct {
	Name string
	Row  reflect.Type
}

// HasLabel is implemented only by types that are defined as Labelled.
type HasLabel interface{ ownLabel() Label }

// Labelled is the storage of a public output, as Handle is of a resource.
type Labelled struct{ labelled }

type labelled struct{ label Label }

func (l labelled) ownLabel() Label { return l.label }

// NewLabelled returns the storage of a label.
func NewLabelled(label Label) Labelled { return Labelled{labelled{label}} }

// LabelOf returns the label behind an output.
func LabelOf(output HasLabel) Label { return output.ownLabel() }

// Outlet is where one task writes the rows of one labelled output.
type Outlet struct {
	Label
	Schema *schema.Columns
	// Write takes the row that was stored in Slot.
	Slot  schema.Ref
	Write func() error
}

// assumedRowSize turns a split size into rows, for sources that are not bytes.
const assumedRowSize = 64

// RowsPerSplit returns how many rows make a split.
func RowsPerSplit(splitSize int64) int64 { return max(1, splitSize/assumedRowSize) }

// SizeOfRows estimates the bytes of n rows.
func SizeOfRows(n int) int64 { return int64(n) * assumedRowSize }

// BytesPerReducer is how much input makes a reduce task by default. A partition
// of this size sorts within the workspace of a modest budget.
const BytesPerReducer = 12 << 20
