package dataset

import (
	"fmt"
	"slices"
	"strings"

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

// Target is the row type that files are read into, for one job.
type Target struct {
	Shape *schema.Shape
	Style text.Style
	// Filter, if set, holds for each row that is sent on.
	Filter Filter
	// Table, if set, has the columns that the files hold some of. The others are NULL.
	Table []TableColumn
	// OnlyNew, if set, leaves out the files that the job has read before.
	OnlyNew *OnChange
	// FromFolders fills the columns that a file's k=v folders name.
	FromFolders bool
	// Rejects, if set, takes up to MaxRejects bad rows.
	Rejects    func(step *task.Step, file string, line int64, row []byte, cause error) error
	MaxRejects int64
	// RejectsTo is the label of their output.
	RejectsTo string
}

// Filler makes the rows of one file.
type Filler struct {
	// Row is the row being filled.
	Row schema.Ref
	// Style is the target's, and counts for the task.
	Style     *text.Style
	target    *Target
	arena     *schema.Arena
	values    *json.Decoder
	constants []constant
	// Plain is set if a row needs nothing before it is filled, and is its own base.
	Plain bool
}

type constant struct {
	schema.Field
	task.PartitionValue
}

// NewFiller checks the values of a file's folders against their columns.
func (t *Target) NewFiller(file *File, step *task.Step) (*Filler, error) {
	arena := &step.Task.Arena
	f := &Filler{Row: schema.New(t.Shape.Go), Style: new(t.Style), target: t, arena: arena, Plain: !t.FromFolders && t.Shape.Schema == nil}
	f.Style.OnShift = func(skipped bool) {
		name := "repeated local times"
		if skipped {
			name = "skipped local times"
		}
		step.Counter(task.CounterName{Group: CounterGroup, Name: name}).Add(1)
	}
	if !t.FromFolders {
		return f, nil
	}
	columns := t.Shape.Flat()
	f.values = json.NewDecoder(new(t.Style), arena)
	for _, level := range file.Input.Partition {
		i, err := text.FieldNamed(level.Column, columns)
		if err != nil {
			return nil, err
		} else if i >= 0 {
			f.constants = append(f.constants, constant{columns[i], level})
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
		return slices.ContainsFunc(f.constants, func(c constant) bool {
			return c.Name == field.Name || strings.HasPrefix(field.Name, c.Name+".") && field.Offset-c.Offset < c.Type.Size
		})
	})
}

// Begin starts Row anew, for an encoding of this size, and returns its base.
func (f *Filler) Begin(size int) schema.Ref { return f.BeginAt(f.Row, size) }

// BeginAt is Begin for another row.
func (f *Filler) BeginAt(row schema.Ref, size int) schema.Ref {
	if f.Plain {
		return row
	}
	return f.begin(row, size)
}

func (f *Filler) begin(row schema.Ref, size int) schema.Ref {
	base := f.target.Shape.Renew(row, f.arena, size)
	f.Fill(base)
	return base
}

func (f *Filler) fillConstants(base schema.Ref) error {
	for i := range f.constants {
		c := &f.constants[i]
		if err := parseFolder(f.values, c.PartitionValue, &c.Field, base.Add(c.Offset)); err != nil {
			return text.InColumn(c.Name, err)
		}
	}
	return nil
}

func parseFolder(values *json.Decoder, v task.PartitionValue, f *schema.Field, r schema.Ref) error {
	switch {
	case (v.IsNull || v.IsNullWord) && f.Type.AllowsNull(), v.IsNull && f.Optional:
		f.Type.Clear(r)
		return nil
	case v.IsNull:
		return text.ErrNull
	}
	return values.ParseField(schema.ViewBytes(v.Value), f.Type, r)
}

// Fill stores the folders' values in a row that was filled elsewhere than in Row.
func (f *Filler) Fill(base schema.Ref) {
	if f.constants != nil {
		_ = f.fillConstants(base) // NewFiller has tried the same values.
	}
}

// Reject sends a bad row to the reject output, or returns why the job must fail.
func (t *Target) Reject(step *task.Step, file string, line func() int64, row []byte, cause error) error {
	if t.Rejects == nil {
		return cause
	} else if err := step.Reject(task.Rejecter{Output: t.RejectsTo, Source: step.Stage.ID}, t.MaxRejects, cause); err != nil {
		return err
	}
	return t.Rejects(step, file, line(), row, cause)
}

// CounterGroup is the group of the counters that readers keep.
const CounterGroup = "files"
