package fileio

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// Source reads the files at a path as rows of a type. describe may be nil.
func (s *Settings) Source(row reflect.Type, path string, format dataset.Reader, describe Describer) *task.Source {
	fault := s.fault
	source := &task.Source{
		Name:       "read " + path,
		Row:        row,
		Schema:     s.Schema,
		Versioned:  true,
		OnlyNew:    s.OnlyNew,
		Parameters: s.parameters(),
	}
	if len(s.Paths) > 0 {
		source.Name += fmt.Sprintf(" and %d more", len(s.Paths))
	}
	s.Paths = slices.Concat([]string{path}, s.Paths)
	source.Rejects = s.Rejects
	newTarget := func(*task.Job) (*dataset.Target, error) { return s.target(source.Row, s.Schema) }
	if describe != nil && s.Schema == nil && schema.IsRow(source.Row) {
		newTarget = s.describing(source, describe)
	} else if fault == nil {
		_, fault = newTarget(nil)
	}
	source.Fault, source.Filters = fault, s.Filters
	source.Open = func(job *task.Job) ([]task.Split, error) {
		target, err := newTarget(job)
		if err != nil {
			return nil, err
		}
		return dataset.Open(job, s.Paths, format, target)
	}
	source.Restore = func(job *task.Job, decode func(any) error) (task.Split, error) {
		target, err := newTarget(job)
		if err != nil {
			return task.Split{}, err
		}
		return dataset.Restorer(format, target)(job, decode)
	}
	return source
}

// Describer finds the columns of records that were given none.
type Describer func(job *task.Job, inputs []dataset.File, folders bool) (*schema.Columns, error)

// describing makes a source of records take its schema from its files, and returns what makes its target for a job.
func (s *Settings) describing(source *task.Source, describe Describer) func(*task.Job) (*dataset.Target, error) {
	source.Describe = func(job *task.Job) (*schema.Columns, error) {
		inputs, err := dataset.List(job, s.Paths)
		if err != nil {
			return nil, err
		}
		return describe(job, inputs, s.FromFolders)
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

func (s *Settings) target(row reflect.Type, columns *schema.Columns) (*dataset.Target, error) {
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
	for i := 0; columns != s.Schema && i < len(shape.Fields); i++ { // They are those of all files together.
		shape.Fields[i].Optional = true
	}
	for _, e := range s.Edits {
		if shape, err = shape.Edit(e.Column, e.Change); err != nil {
			return nil, err
		}
	}
	target := &dataset.Target{Shape: shape, Style: s.Style, FromFolders: s.FromFolders, MaxRejects: s.MaxRejects}
	if s.Rejects != nil {
		target.Rejects, target.RejectsTo = s.Reject, s.Rejects.Name
	}
	if s.OnlyNew {
		target.OnlyNew = &s.OnChange
	}
	for _, bind := range s.Conditions {
		condition, err := bind(shape)
		if err != nil {
			return nil, fmt.Errorf("the option Where: %w", err)
		}
		target.Filter = append(target.Filter, condition)
	}
	return target, nil
}
