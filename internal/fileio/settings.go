// Package fileio makes sources and sinks of folders of files, from a format and the options of package files.
// It is handed each format, so that a program links only those that it names.
package fileio

import (
	"errors"
	"fmt"
	"time"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/base/option"
	"github.com/mr2/mr2/internal/commit"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/delimited"
	"github.com/mr2/mr2/internal/format/parquet"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// The uses of options: each format, read or written, and sets of those.
const (
	ReadLines option.Use = 1 << iota
	ReadTSV
	ReadCSV
	ReadJSON
	ReadParquet
	WriteLines
	WriteTSV
	WriteCSV
	WriteJSON
	WriteParquet
	ReadOwn
	ReadExcel
	ReadAvro
	WriteAvro

	ReadText  = ReadLines | ReadTSV | ReadCSV | ReadJSON
	Reading   = ReadText | ReadParquet | ReadOwn | ReadExcel | ReadAvro
	Writing   = WriteLines | WriteTSV | WriteCSV | WriteJSON | WriteParquet | WriteAvro
	Separated = ReadTSV | ReadCSV | WriteTSV | WriteCSV
	Textual   = ReadText | WriteLines | WriteTSV | WriteCSV | WriteJSON
	Columnar  = (Reading | Writing) &^ (ReadLines | WriteLines)
	// TypedOutput has the outputs that store a value's type, and compress inside their files.
	TypedOutput = WriteParquet | WriteAvro
)

// Settings are what the options of one source or sink have set.
type Settings struct {
	use option.Use
	// calls describe the options, for a checkpoint.
	calls []string
	fault error

	Dialect delimited.Dialect
	Style   text.Style
	Schema  *schema.Columns

	Paths       []string
	FromFolders bool
	// Edits change columns of the row type, and Conditions make a filter of it.
	Edits      []Edit
	Conditions []func(*schema.Shape) (*dataset.Condition, error)
	// Filters describe them for people.
	Filters []string
	// Rejects, if set, is the output to which Reject writes a bad row.
	Rejects    *task.Label
	Reject     func(step *task.Step, file string, line int64, row []byte, cause error) error
	MaxRejects int64
	OnlyNew    bool
	OnChange   dataset.OnChange

	Mode         commit.Mode
	Compression  string
	DecimalScale int
	TimeUnit     time.Duration
	RoundTimes   bool
	JSONNames    bool

	// Levels are the folders of Pig's MultiStorage.
	Levels                      []Level
	DropKeys, Hive, EmptyIsNull bool
}

// Edit does to a named column what a tag could.
type Edit struct {
	Column string
	Change func(f *schema.Field) error
}

// Level finds a column, or makes a level that is none.
type Level func(pairs task.Pairs, columns []dataset.Column) (column int, computed dataset.Level, err error)

// Configure applies options. Their faults become those of the source or sink.
func Configure[B opaque.Boxed[*option.Option[Settings]]](use option.Use, options []B) *Settings {
	s := &Settings{use: use, Dialect: delimited.NewDialect(syntaxOf(use)), DecimalScale: parquet.DefaultDecimalScale}
	s.calls, s.fault = option.Apply(s, use, options)
	if s.OnChange != dataset.FailOnChange && !s.OnlyNew {
		s.fault = errors.Join(s.fault, errors.New("RereadChanged and IgnoreChanged need the option OnlyNew"))
	}
	s.fault = errors.Join(s.fault, s.Dialect.Validate())
	return s
}

func syntaxOf(use option.Use) delimited.Syntax {
	switch use {
	case ReadTSV, WriteTSV:
		return delimited.Delimited
	case ReadCSV, WriteCSV:
		return delimited.CSV
	case ReadJSON, WriteJSON:
		return delimited.JSON
	}
	return delimited.Lines
}

func (s *Settings) parameters() string { return fmt.Sprintln(s.use, s.calls) }
