package task

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/ledger"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/sortorder"
)

// Source describes an input. It is immutable and does no I/O until Open.
type Source struct {
	Name   string
	Row    reflect.Type
	Schema *schema.Columns // of a source of records, if known
	// Describe, if set, finds the schema in the source's files, while the plan is checked.
	Describe func(job *Job) (*schema.Columns, error)
	// Fault is a mistake in the source's arguments, reported with the plan's.
	Fault error
	// OneShot is set if a split cannot be read a second time.
	OneShot bool
	// Rejects, if set, is a labelled output that the source writes bad rows to.
	Rejects *Label
	Catalog *Catalog
	// Filters describe the conditions that its rows have passed.
	Filters []string
	// Parameters spells the options that its rows depend on.
	Parameters string
	// Versioned promises that splits with equal descriptors have the same rows, in any run.
	Versioned bool
	// OnlyNew is set if Open leaves out what Job.Entry says was read before, and adds the rest there.
	OnlyNew bool
	// Detail is what else the package that made the source knows of it.
	Detail any
	// A source has either Open, which cuts it into splits, or Stream, which
	// reads all of it in order and leaves the cutting to the engine.
	Open   func(job *Job) ([]Split, error)
	Stream func(ctx context.Context, yield func(row schema.Ref) error) error
	// Restore, if set, makes a split again in another process. decode fills in a pointer to its Descriptor.
	Restore func(job *Job, decode func(descriptor any) error) (Split, error)
}

// Typed returns the source or, if a conversion has given it another row type than its own, one with that fault.
func Typed[T any](source *Source) *Source {
	if row := reflect.TypeFor[T](); source != nil && source.Row != row {
		return &Source{Name: source.Name, Row: row, Fault: fmt.Errorf("the source has rows of %s, and was converted to one of %s", source.Row, row)}
	}
	return source
}

// CheckHandle returns an error if a public value was made as one generic type and converted to another.
func CheckHandle(value any, made reflect.Type) error {
	if t := reflect.Indirect(reflect.ValueOf(value)).Type(); made != nil && t != made && t.PkgPath() == made.PkgPath() && t.ConvertibleTo(made) {
		return fmt.Errorf("a %s was converted to a %s", made, t)
	}
	return nil
}

// Catalog is what a source or sink brings to its job from the catalog that lists it, such as a warehouse's.
type Catalog struct {
	// Settings apply unless the job has its own.
	Settings map[string]string
	// Storage, if set, is where its files are.
	Storage storage.ObjectStore
	// Enlist tells the catalog what the job will use, before anything opens, so that all can share one snapshot.
	Enlist func(job *Job)
}

// Split is the input of one map task.
type Split struct {
	// Size estimates the bytes of the rows.
	Size int64
	// Input's label, if empty, is filled in by the engine.
	Input Input
	// MoreInputs is how often Read calls Task.NextInput.
	MoreInputs int
	Need       pool.Need
	// Read sends (position, row) pairs that the receiver may keep.
	Read func(step *Step) error
	// Descriptor is plain data for Source.Restore.
	Descriptor any
	// OneShot is set if not even a new run could read it again.
	OneShot bool
	// Versioned is as a Source's, for this split alone.
	Versioned bool
	// Release, if set, is called when no attempt needs the split any more.
	Release func()
}

// EmptySplit returns a split of no rows.
func EmptySplit() Split { return Split{Versioned: true, Read: func(*Step) error { return nil }} }

// Sink describes an output. It is immutable and does no I/O until a Binding opens.
type Sink struct {
	Name string
	// Schema, if set, is given to a stage that emits records and declares none.
	Schema *schema.Columns
	Fault  error
	// OneShot is set if the rows of a failed task cannot be taken back.
	OneShot bool
	Catalog *Catalog
	// Shared is set if other processes can write its files.
	Shared bool
	// CommitsItself is set if its files count only once its own Commit has listed them.
	CommitsItself bool
	// Overwrites is set if an option tells it to.
	Overwrites bool
	// Parameters spells the options that its files depend on.
	Parameters string
	// Ledger, if set, returns the output's. A sink whose book is no commit.Ledger makes Job.Entry part of its own commit.
	Ledger func(job *Job) (ledger.Book, error)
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
	// KeyIsPosition is set if the key is a source's, which only operators have passed on.
	KeyIsPosition bool
	// Whole compiles the types. Records are then checked against their schemas.
	Whole func() (key, value *schema.Shape, err error)
}

// HasKey reports whether user code may take the keys as a type. A position may be taken for none.
func (p Pairs) HasKey(t reflect.Type) bool { return t == p.Key || p.KeyIsPosition && t.Size() == 0 }

// Shapes is Whole for a sink that writes columns. A position is none.
func (p Pairs) Shapes() (key, value *schema.Shape, err error) {
	key, value, err = p.Whole()
	if err == nil && p.KeyIsPosition {
		key = key.Select(nil)
	}
	return key, value, err
}

// Binding is a sink that knows its rows.
type Binding struct {
	// Need is that of one Writer.
	Need pool.Need
	Open func(job *Job) (Destination, error)
	// AppendPlace, if set, appends where a pair goes, as far as user code decides that.
	AppendPlace func(dst []byte, key, value schema.Ref) []byte
}

// Destination is a sink during one job.
type Destination interface {
	// NewWriter is called by each task, whose number is step.Index.
	NewWriter(step *Step) (Writer, error)
	// Keep takes what a task that succeeded wrote, in this process or another. Tasks' parts come at the same time.
	Keep(task int, part Part)
}

// Part is what one attempt wrote to one sink.
type Part struct {
	Files []StagedFile
	Batch Batch
	// Held is what a sink that is not Shared keeps in this process.
	Held any
}

// StagedFile is a finished file that waits for the commit.
type StagedFile struct {
	Name string
	// Attempt is set if another process staged it.
	Attempt   string
	Partition []PartitionValue
	Size      int64
	// IsPlaceholder is set if it has no rows, and is wanted only if the output gets none at all.
	IsPlaceholder bool
	// Rows is not counted for lines of text in partitions.
	Rows     int64
	Checksum uint64
	// First and Last bound the rows, where the sink asked for that.
	First, Last []byte
	// Kept is its name in a checkpoint, if the task has one.
	Kept    string
	Columns []ColumnStatistics
}

// ColumnStatistics sum up the column of a file that has an ID. The bounds are as Parquet stores them.
type ColumnStatistics struct {
	ID                  int
	Values, Nulls, Size int64
	HasBounds           bool
	Least, Greatest     []byte
}

// Batch is the rows that one attempt put in a staging table, under a number of its own.
type Batch struct{ Number, Rows int64 }

// Restager is a Destination that can take the parts of an earlier run, with their files.
type Restager interface {
	// Restage stages what lies at from as a task's file, and gives that its name in this run.
	Restage(task int, file *StagedFile, from string) error
}

// Finisher is a Destination that has work left when every task has succeeded.
type Finisher interface{ Finish() error }

// Rewriter is a Destination that runs tasks of its own, by Job.Parallel, when all of the plan's have succeeded.
type Rewriter interface{ Rewrite() error }

// Versioned is a Destination whose files also depend on what it found when it opened.
type Versioned interface{ Version() string }

// Transactional is a Destination that commits outside the job's file commit, after it.
type Transactional interface {
	Prepare(ctx context.Context) error
	Commit(ctx context.Context) error
	Abort(ctx context.Context) error
}

// ErrRolledBack marks the error of a Commit that is known to have changed nothing.
var ErrRolledBack = errors.New("it was rolled back")

// Paced is a Destination that holds tasks back, so that they wait without a worker.
type Paced interface {
	// AwaitTurn returns when the task may start, or ctx ends.
	AwaitTurn(ctx context.Context, index int)
}

// Writer takes one attempt's pairs.
type Writer interface {
	Consumer
	// Close is called after the last pair, unless the attempt has failed.
	Close() (Part, error)
	// Discard is called last if the attempt has failed. The pairs must vanish.
	Discard() error
}

// Label names a labelled output that stages write to.
type Label struct {
	Name string
	Row  reflect.Type
	// Handle is the public type that the label was made as.
	Handle reflect.Type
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
	// Route is its number among the plan's.
	Route int
	// Write takes the row that was stored in Slot.
	Slot  schema.Ref
	Write func() error
}
