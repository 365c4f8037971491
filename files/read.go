package files

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/delimited"
	"github.com/mr2/mr2/internal/format/parquet"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/pipeline"
)

// ReadLines reads each line, without its end and with its bytes as they are.
func ReadLines(path string, options ...Option) pipeline.Source[string] {
	return newSource[string](readLines, delimited.Lines, path, options, textReader, nil)
}

// ReadTSV reads plain delimited text, which has no quoting.
func ReadTSV[T any](path string, options ...Option) pipeline.Source[T] {
	return newSource[T](readTSV, delimited.Delimited, path, options, textReader, nil)
}

// ReadCSV reads CSV by RFC 4180. A quote inside a field that does not start with one is kept as text.
func ReadCSV[T any](path string, options ...Option) pipeline.Source[T] {
	return newSource[T](readCSV, delimited.CSV, path, options, textReader, nil)
}

// ReadJSON reads JSON Lines, with one object on each line, or an array of objects, which one task
// streams. Members are matched by their json tags, or else as [Header] matches names. An absent one
// is NULL if its column can be, zero if it is tagged omitempty or optional, and else an error.
func ReadJSON[T any](path string, options ...Option) pipeline.Source[T] {
	return newSource[T](readJSON, delimited.JSON, path, options, textReader, nil)
}

// ReadParquet reads only the columns of T, matched as [Header] matches names, in
// parallel. Records need no [Schema]: they then have every column of every file, which the job looks
// up before it starts.
func ReadParquet[T any](path string, options ...Option) pipeline.Source[T] {
	return newSource[T](readParquet, delimited.Lines, path, options, func(*settings) dataset.Reader { return parquet.Reader{} }, parquet.DescribeAll)
}

func textReader(s *settings) dataset.Reader { return &s.dialect }

// newSource is handed its format, so that a program links only those that it names.
func newSource[T any](u use, syntax delimited.Syntax, path string, options []Option, format func(*settings) dataset.Reader, describe describer) pipeline.Source[T] {
	s, fault := configure(u, syntax, options)
	source := &task.Source{Name: "read " + path, Row: reflect.TypeFor[T](), Schema: s.schema, Versioned: true, OnlyNew: s.onlyNew, Parameters: fmt.Sprintln(u, s.calls)}
	if len(s.paths) > 0 {
		source.Name += fmt.Sprintf(" and %d more", len(s.paths))
	}
	if s.paths = slices.Concat([]string{path}, s.paths); s.rejects != nil {
		source.Rejects = new(task.LabelOf(*s.rejects))
	}
	newTarget := func(*task.Job) (*dataset.Target, error) { return s.target(source.Row, s.schema) }
	if describe != nil && s.schema == nil && schema.IsRow(source.Row) {
		newTarget = s.describing(source, describe)
	} else if fault == nil {
		_, fault = newTarget(nil)
	}
	source.Fault, source.Filters = fault, s.filters
	source.Open = func(job *task.Job) ([]task.Split, error) {
		target, err := newTarget(job)
		if err != nil {
			return nil, err
		}
		return dataset.Open(job, s.paths, format(s), target)
	}
	source.Restore = func(job *task.Job, decode func(any) error) (task.Split, error) {
		target, err := newTarget(job)
		if err != nil {
			return task.Split{}, err
		}
		return dataset.Restorer(format(s), target)(job, decode)
	}
	return pipeline.Source[T](opaque.Wrap(source))
}

type describer func(job *task.Job, inputs []dataset.File, folders bool) (*schema.Columns, error)

// describing makes a source of records take its schema from its files, and returns what makes its target for a job.
func (s *settings) describing(source *task.Source, describe describer) func(*task.Job) (*dataset.Target, error) {
	source.Describe = func(job *task.Job) (*schema.Columns, error) {
		inputs, err := dataset.List(job, s.paths)
		if err != nil {
			return nil, err
		}
		return describe(job, inputs, s.fromFolders)
	}
	return func(job *task.Job) (_ *dataset.Target, err error) {
		columns := job.Schema
		if columns == nil { // A lookup's source is no stage of the plan.
			if columns, err = source.Describe(job); err != nil {
				return nil, err
			}
		}
		return s.target(source.Row, columns)
	}
}

func (s *settings) target(row reflect.Type, columns *schema.Columns) (*dataset.Target, error) {
	shape, err := schema.NewShape(row, columns, "value")
	switch {
	case errors.Is(err, schema.ErrMissing):
		return nil, errors.New("a source of records needs the option Schema")
	case err != nil:
		return nil, err
	case shape.Schema != columns:
		return nil, fmt.Errorf("only records take the option Schema, and the rows are %s", row)
	case len(shape.Leaves) == 0:
		return nil, errors.New("the rows have no columns")
	}
	for i := 0; columns != s.schema && i < len(shape.Fields); i++ { // They are those of all files together.
		shape.Fields[i].Optional = true
	}
	for _, e := range s.edits {
		if shape, err = shape.Edit(e.column, e.change); err != nil {
			return nil, err
		}
	}
	target := &dataset.Target{Shape: shape, Style: s.style, FromFolders: s.fromFolders, MaxRejects: s.maxRejects}
	if s.rejects != nil {
		target.Rejects, target.RejectsTo = s.reject, s.rejects.Label()
	}
	if s.onlyNew {
		target.OnlyNew = &s.onChange
	}
	for _, bind := range s.conditions {
		condition, err := bind(shape)
		if err != nil {
			return nil, fmt.Errorf("the option Where: %w", err)
		}
		target.Filter = append(target.Filter, condition)
	}
	return target, nil
}
