package files

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/format/delimited"
	"github.com/mr2/mr2/internal/format/parquet"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

// ReadLines reads each line, without its end and with its bytes as they are.
func ReadLines(path string, options ...Option) pipeline.Source[string] {
	return newSource[string](readLines, delimited.Lines, path, options, textReader)
}

// ReadTSV reads plain delimited text, which has no quoting.
func ReadTSV[T any](path string, options ...Option) pipeline.Source[T] {
	return newSource[T](readTSV, delimited.Delimited, path, options, textReader)
}

// ReadCSV reads CSV by RFC 4180. A quote inside a field that does not start with one is kept as text.
func ReadCSV[T any](path string, options ...Option) pipeline.Source[T] {
	return newSource[T](readCSV, delimited.CSV, path, options, textReader)
}

// ReadJSON reads JSON Lines: one object on each line. Members are matched as
// [Header] matches names. An absent one is NULL, if its column can be.
func ReadJSON[T any](path string, options ...Option) pipeline.Source[T] {
	return newSource[T](readJSON, delimited.JSON, path, options, textReader)
}

// ReadParquet reads only the columns of T, matched as [Header] matches names, in
// parallel by row group.
func ReadParquet[T any](path string, options ...Option) pipeline.Source[T] {
	return newSource[T](readParquet, delimited.Lines, path, options, func(*settings) dataset.Reader { return parquet.Reader{} })
}

func textReader(s *settings) dataset.Reader { return &s.dialect }

// newSource is handed its format, so that a program links only those that it names.
func newSource[T any](u use, syntax delimited.Syntax, path string, options []Option, format func(*settings) dataset.Reader) pipeline.Source[T] {
	s, fault := configure(u, syntax, options)
	source := &task.Source{Name: "read " + path, Row: reflect.TypeFor[T](), Schema: s.schema}
	if len(s.paths) > 0 {
		source.Name += fmt.Sprintf(" and %d more", len(s.paths))
	}
	shape, err := schema.NewShape(source.Row, s.schema, "value")
	switch {
	case errors.Is(err, schema.ErrMissing):
		err = errors.New("a source of records needs the option Schema")
	case err == nil && shape.Schema != s.schema:
		err = fmt.Errorf("only records take the option Schema, and the rows are %s", source.Row)
	case err == nil && len(shape.Leaves) == 0:
		err = errors.New("the rows have no columns")
	}
	source.Fault = errors.Join(fault, err)
	if s.rejects != nil {
		source.Rejects = new(task.LabelOf(*s.rejects))
	}
	source.Open = func(job *task.Job) ([]task.Split, error) {
		inputs, err := dataset.List(job, slices.Concat([]string{path}, s.paths))
		if err != nil {
			return nil, err
		}
		return format(s).Splits(job, inputs, s.target(shape))
	}
	source.Restore = dataset.Restorer(format(s), s.target(shape))
	return pipeline.Source[T](opaque.Wrap(source))
}

func (s *settings) target(shape *schema.Shape) *dataset.Target {
	target := &dataset.Target{Shape: shape, Style: s.style, FromFolders: s.fromFolders, MaxRejects: s.maxRejects}
	if s.rejects != nil {
		target.Rejects = s.reject
	}
	return target
}

func (s *settings) reject(step *task.Step, file string, line int64, row []byte, cause error) error {
	bad := BadRow{File: file, Line: line, Text: string(row), Reason: cause.Error()}
	var inColumn *text.ColumnError
	if errors.As(cause, &inColumn) {
		bad.Column, bad.Reason = inColumn.Column, inColumn.Err.Error()
	}
	for _, field := range []*string{&bad.File, &bad.Column, &bad.Text, &bad.Reason} {
		if !utf8.ValidString(*field) { // JSON and Parquet could not hold it.
			*field = strconv.Quote(*field)
		}
	}
	return s.rejects.Write((*stage.Context[stage.None, stage.None])(operator.NewContext[stage.None, stage.None](step)), bad)
}
