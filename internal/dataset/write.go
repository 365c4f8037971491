package dataset

import (
	"fmt"
	"io"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/batch"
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
type Bases = [2]schema.Ref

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

// BatchEncoder is an Encoder that gains from many rows at once. It is given no records.
type BatchEncoder interface {
	// WriteBatch returns, with an error, the row that it was met at.
	WriteBatch(b *batch.Batch) (bad int32, err error)
}

// LineEncoder is an Encoder whose rows can be formatted before their file is open.
type LineEncoder interface {
	AppendRow(dst []byte, row *Bases) ([]byte, error)
	// AppendRows appends a batch's rows, at least one, until dst has a size. It returns how many, which come before any bad one.
	AppendRows(dst []byte, size int, b *batch.Batch, rows []int32) (_ []byte, n int, _ error)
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

// AppendPlace appends the text of a pair's folders. It leaves an error for the writer to report.
func (l *Layout) AppendPlace(dst []byte, key, value schema.Ref) []byte {
	for _, level := range l.Levels {
		dst, _, _ = level.Append(dst, key, value, &Bases{l.Key.Base(key), l.Value.Base(value)})
	}
	return dst
}

// Need returns what one task's writer needs.
func (l *Layout) Need() pool.Need {
	return l.Format.Need.Plus(pool.Need{Files: 1, Shares: min(1, len(l.Levels))})
}
