package dataset

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/samber/lo"
	"github.com/zeebo/xxh3"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/commit"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/internal/task"
)

// Column is a column of a pair's key or value.
type Column struct {
	schema.Field
	// Side indexes Bases.
	Side int
	// Shape is that of its side.
	Shape *schema.Shape
}

// Bases holds the base of a pair's key and of its value.
type Bases [2]schema.Ref

// In returns the column's value.
func (c *Column) In(bases *Bases) schema.Ref { return bases[c.Side&1].Add(c.Offset) }

// Columns lists the key's columns and then the value's, as fieldsOf each gives them.
func Columns(key, value *schema.Shape, fieldsOf func(*schema.Shape) []schema.Field) (columns []Column) {
	for side, shape := range []*schema.Shape{key, value} {
		for _, f := range fieldsOf(shape) {
			columns = append(columns, Column{f, side, shape})
		}
	}
	return columns
}

// FieldsOf returns the columns without their sides.
func FieldsOf(columns []Column) []schema.Field {
	return lo.Map(columns, func(c Column, _ int) schema.Field { return c.Field })
}

// DistinctNames returns an error if a format that names its columns could not tell two apart.
func DistinctNames(columns []Column) error {
	if name, ok := schema.RepeatedName(FieldsOf(columns)); ok {
		return fmt.Errorf("the key and the value both have a column named %q", name)
	}
	return nil
}

// Encoder writes one task's files, one after another.
type Encoder interface {
	Begin(file io.Writer) error
	Write(row *Bases) error
	End() error
}

// LineEncoder is an Encoder whose rows can be formatted before their file is open.
type LineEncoder interface {
	AppendRow(dst []byte, row *Bases) ([]byte, error)
	WriteRows(lines []byte) error
}

// Measurer is an Encoder that can sum up the file that it has just ended.
type Measurer interface {
	Statistics() []task.ColumnStatistics
}

// Format is a file format that knows its columns.
type Format struct {
	Need       pool.Need
	NewEncoder func(step *task.Step) Encoder
	// Inspect, if set, returns the columns that a file declares.
	Inspect func(files storage.FS, file *File, budget *pool.Pool) (*schema.Columns, error)
}

// Layout says how a sink's pairs become files.
type Layout struct {
	Key, Value *schema.Shape
	Format     Format
	Contents   Contents
	// Levels, if any, send each row to a folder by its values.
	Levels []Level
	// EmptyIsNull sends the rows of an empty value to NULL's folder.
	EmptyIsNull bool
	// Bound, if set, appends the key by which a value is known in its file's bounds.
	Bound func(dst []byte, value schema.Ref) []byte
	// Name returns the path of a task's file for a partition, relative to the output.
	Name func(partition []task.PartitionValue, task int) (string, error)
}

// Need returns what one task's writer needs.
func (l *Layout) Need() pool.Need {
	return l.Format.Need.Plus(pool.Need{Files: 1, Shares: min(1, len(l.Levels))})
}

// Destination stages a layout's files in an output.
type Destination struct {
	*Layout
	Output *commit.Output
	// Context is the job's.
	Context context.Context
	// Record, if set, receives the files of a successful task, with their checksums.
	Record func(task int, files []task.StagedFile)
}

// Keep implements task.Destination.
func (d *Destination) Keep(index int, part task.Part) {
	for _, file := range part.Files {
		if file.Attempt != "" {
			d.Output.Adopt(file.Attempt, file.Name)
		}
	}
	if d.Record != nil {
		d.Record(index, part.Files)
	}
}

// Restage implements task.Restager.
func (d *Destination) Restage(index int, file *task.StagedFile, from string) (err error) {
	if file.Name, err = d.Name(file.Partition, index); err != nil {
		return err
	}
	return d.Output.Restage(from, file.Name)
}

// NewWriter implements task.Destination.
func (d *Destination) NewWriter(step *task.Step) (task.Writer, error) {
	w := &fileWriter{Destination: d, step: step, encoder: d.Format.NewEncoder(step)}
	if len(d.Levels) > 0 {
		return newPartitionedWriter(w), nil
	}
	if err := w.begin(nil); err != nil {
		return nil, errors.Join(err, w.Discard())
	}
	return w, nil
}

// fileWriter writes one file at a time.
type fileWriter struct {
	*Destination
	step    *task.Step
	encoder Encoder
	bases   Bases

	files  []task.StagedFile
	staged []*commit.File
	file   *commit.File // the last of files, while it is open
	hash   *xxh3.Hasher
	twin   io.WriteCloser // a checkpoint's copy of it
	rows   int64
}

func (w *fileWriter) begin(partition []task.PartitionValue) error {
	name, err := w.Name(partition, w.step.Index)
	if err != nil {
		return err
	}
	for rest := name; rest != "."; rest = filepath.Dir(rest) {
		if element := filepath.Base(rest); len(element) > MaxNameLength {
			return fmt.Errorf("a key is too long for a file name: %.60q... has %d bytes once escaped, and the limit is %d", element, len(element), MaxNameLength)
		}
	}
	if w.file, err = w.Output.Create(name); err != nil {
		return err
	}
	w.files, w.rows = append(w.files, task.StagedFile{Name: name, Attempt: w.Output.Attempt, Partition: partition}), 0
	w.staged = append(w.staged, w.file)
	keep := w.step.Task.KeepFile
	if w.Record != nil || keep != nil {
		w.hash = xxh3.New()
	}
	if keep != nil {
		if w.files[len(w.files)-1].Kept, w.twin, err = keep(w.Output.Staged(name)); err != nil {
			return err
		}
	}
	return w.encoder.Begin(w)
}

// Write takes the encoder's bytes.
func (w *fileWriter) Write(p []byte) (int, error) {
	if w.hash != nil {
		_, _ = w.hash.Write(p) // A hash cannot fail.
	}
	w.files[len(w.files)-1].Size += int64(len(p))
	w.step.BytesOut += int64(len(p))
	if w.twin != nil {
		if n, err := w.twin.Write(p); err != nil {
			return n, err
		}
	}
	return w.file.Write(p)
}

func (w *fileWriter) closeTwin() {
	if w.twin != nil {
		_, w.twin = w.twin.Close(), nil // Whoever needs it verifies it.
	}
}

func (w *fileWriter) Accept(key, value schema.Ref) error {
	if w.rows++; w.Bound != nil {
		file := &w.files[len(w.files)-1]
		if file.Last = w.Bound(file.Last[:0], value); w.rows == 1 {
			file.First = bytes.Clone(file.Last)
		}
	}
	w.bases[0], w.bases[1] = w.Key.Base(key), w.Value.Base(value)
	return w.encoder.Write(&w.bases)
}

func (w *fileWriter) Close() (task.Part, error) {
	err := w.endFile()
	return task.Part{Files: w.files}, err
}

func (w *fileWriter) endFile() error {
	if w.file == nil {
		return nil
	}
	if err := w.encoder.End(); err != nil {
		return err
	}
	last := &w.files[len(w.files)-1]
	if last.Rows = w.rows; w.hash != nil {
		last.Checksum = w.hash.Sum64()
	}
	if measurer, ok := w.encoder.(Measurer); ok {
		last.Columns = measurer.Statistics()
	}
	w.closeTwin()
	w.file.Finish()
	w.file = nil
	return nil
}

func (w *fileWriter) Discard() (err error) {
	w.closeTwin()
	for _, file := range w.staged {
		if file.Abandon(); w.Context.Err() == nil { // A failed job drops all staging.
			err = errors.Join(err, file.Unstage())
		}
	}
	return err
}
