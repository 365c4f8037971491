package dataset

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/format/json"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// Reader is a file format's side of a source.
type Reader interface {
	// Splits cuts files into the work of map tasks.
	Splits(job *task.Job, files []File, target *Target) ([]task.Split, error)
	// Restore makes a split again. decode fills in a pointer to its descriptor.
	Restore(decode func(descriptor any) error, target *Target) (task.Split, error)
}

// Restorer returns the task.Source.Restore of a reader.
func Restorer(r Reader, target *Target) func(*task.Job, func(any) error) (task.Split, error) {
	return func(_ *task.Job, decode func(any) error) (task.Split, error) { return r.Restore(decode, target) }
}

// Target is the row type that files are read into, for one job.
type Target struct {
	Shape *schema.Shape
	Style text.Style
	// FromFolders fills the columns that a file's k=v folders name.
	FromFolders bool
	// Rejects, if set, takes up to MaxRejects bad rows.
	Rejects    func(step *task.Step, file string, line int64, row []byte, cause error) error
	MaxRejects int64
	rejected   atomic.Int64
}

// Filler makes the rows of one file.
type Filler struct {
	// Row is the row being filled.
	Row       schema.Ref
	target    *Target
	arena     *schema.Arena
	constants []constant
	// plain is set if the row needs nothing before it is filled.
	plain bool
}

type constant struct {
	schema.Field
	task.PartitionValue
}

// NewFiller checks the values of a file's folders against their columns.
func (t *Target) NewFiller(file *File, arena *schema.Arena) (*Filler, error) {
	f := &Filler{Row: schema.New(t.Shape.Go), target: t, arena: arena, plain: !t.FromFolders && t.Shape.Schema == nil}
	if !t.FromFolders {
		return f, nil
	}
	names := lo.Map(t.Shape.Leaves, func(leaf schema.Field, _ int) string { return leaf.Name })
	for _, level := range file.Input.Partition {
		i, err := text.Match(level.Column, names)
		if err != nil {
			return nil, err
		} else if i >= 0 {
			f.constants = append(f.constants, constant{t.Shape.Leaves[i], level})
		}
	}
	if err := f.fillConstants(t.Shape.Renew(f.Row, arena, 0)); err != nil {
		return nil, fmt.Errorf("%s: in the folder's name: %w", file.Path, err)
	}
	return f, nil
}

// Unfilled returns those of fields that must come from the file itself.
func (f *Filler) Unfilled(fields []schema.Field) []schema.Field {
	return lo.Reject(fields, func(field schema.Field, _ int) bool {
		return slices.ContainsFunc(f.constants, func(c constant) bool { return c.Name == field.Name })
	})
}

// Begin starts a row whose encoding has this size, and returns its base.
func (f *Filler) Begin(size int) schema.Ref {
	if f.plain {
		return f.Row
	}
	return f.begin(size)
}

func (f *Filler) begin(size int) schema.Ref {
	base := f.target.Shape.Renew(f.Row, f.arena, size)
	if f.constants != nil {
		_ = f.fillConstants(base) // NewFiller has tried the same values.
	}
	return base
}

func (f *Filler) fillConstants(base schema.Ref) (err error) {
	for _, c := range f.constants {
		switch {
		case !c.IsNull:
			err = json.ParseField(&f.target.Style, schema.ViewBytes(c.Value), c.Type, base.Add(c.Offset), f.arena)
		case c.Type.AllowsNull():
			c.Type.SetNull(base.Add(c.Offset))
		default:
			err = text.ErrNull
		}
		if err != nil {
			return text.InColumn(c.Name, err)
		}
	}
	return nil
}

// RejectTally counts one split's rejected rows, so that a retry counts them once.
type RejectTally struct {
	target *Target
	count  int64
}

// NewTally returns the tally of one split.
func (t *Target) NewTally() *RejectTally { return &RejectTally{target: t} }

// Reset starts an attempt.
func (r *RejectTally) Reset() {
	r.target.rejected.Add(-r.count)
	r.count = 0
}

// Reject sends a bad row to the reject output, or returns why the job must fail.
func (r *RejectTally) Reject(step *task.Step, file string, line func() int64, row []byte, cause error) error {
	t := r.target
	if t.Rejects == nil {
		return cause
	}
	if r.count++; t.rejected.Add(1) > t.MaxRejects {
		return fmt.Errorf("%w; that is one more than the %d bad rows that may be rejected", cause, t.MaxRejects)
	}
	step.Counter(task.CounterName{Group: CounterGroup, Name: "rejected rows"}).Add(1)
	return t.Rejects(step, file, line(), row, cause)
}

// CounterGroup is the group of the counters that readers keep.
const CounterGroup = "files"
