package task

import (
	"context"
	"fmt"
	"reflect"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/schema"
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
	// Parameters describes the options that its rows depend on.
	Parameters string
	// Versioned promises that splits with equal descriptors have the same rows, in any run.
	Versioned bool
	// OnlyNew is set if Open leaves out what Job.Entry says was read before, and adds the rest there.
	OnlyNew bool
	// Detail is what else the package that made the source knows of it.
	Detail any
	// A source has either Open, which cuts it into splits, or Stream, which
	// reads all of it in order and leaves the cutting to the engine. Its rows have no key.
	Open   func(job *Job) ([]Split, error)
	Stream func(ctx context.Context, rows Consumer) error
	// Restore, if set, makes a split again in another process. decode fills in a pointer to its Descriptor.
	Restore func(job *Job, decode func(descriptor any) error) (Split, error)
}

// Typed returns the source or, if a conversion has given it another row type than its own, one with that fault.
func Typed[T any](source *Source) *Source {
	if row := reflect.TypeFor[T](); source != nil && source.Row != row {
		return &Source{Name: source.Name, Row: row, Fault: fmt.Errorf("the source has rows of %s, and was converted to one of %s",
			source.Row, row)}
	}
	return source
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
