package fileio

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/commit"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/delimited"
	"github.com/mr2/mr2/internal/ledger"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// Formatter returns the format of files that have these columns.
type Formatter func([]dataset.Column) (dataset.Format, error)

// Sink writes files with an extension to a folder.
func (s *Settings) Sink(dir, extension string, format Formatter) *task.Sink {
	faults := []error{s.fault, s.validateSplitting()}
	if dir == "" {
		faults = append(faults, errors.New("the folder's name is empty"))
	}
	if s.Mode == commit.ReplacePartitions && len(s.Levels) == 0 {
		faults = append(faults, errors.New("the option OverwritePartitions needs SplitBy"))
	}
	if s.use&TypedOutput == 0 {
		var fault error
		s.Dialect.Compression, fault = delimited.CompressorNamed(s.Compression)
		faults = append(faults, fault)
	}
	sink := &task.Sink{
		Name:               "write " + dir,
		Schema:             s.Schema,
		Shared:             true,
		PublishesWithFiles: true,
		Fault:              errors.Join(faults...),
		Parameters:         s.parameters(),
	}
	sink.Overwrites = s.Mode == commit.Replace || s.Mode == commit.ReplacePartitions
	sink.Ledger = func(job *task.Job) (ledger.Store, error) {
		resolved, err := job.FS.Resolve(dir)
		return commit.Ledger{FS: job.FS, Dir: resolved}, err
	}
	sink.Bind = func(pairs task.Pairs) (task.Binding, error) {
		layout, err := s.layout(extension, pairs, format)
		if err != nil {
			return task.Binding{}, err
		}
		return task.Binding{Need: layout.Need(), AppendPlace: layout.AppendPlace, Open: func(job *task.Job) (task.Destination, error) {
			return s.open(job, dir, layout)
		}}, nil
	}
	return sink
}

func (s *Settings) layout(extension string, pairs task.Pairs, format Formatter) (_ *dataset.Layout, err error) {
	layout := &dataset.Layout{Name: dataset.Namer(s.Hive, extension, s.Dialect.Compression.Extension), EmptyIsNull: s.EmptyIsNull}
	if layout.Key, layout.Value, err = pairs.Shapes(); err != nil {
		return nil, err
	}
	columns := dataset.Columns(layout.Key, layout.Value, (*schema.Shape).Flat)
	if s.use&(WriteJSON|TypedOutput) != 0 {
		columns = dataset.Columns(layout.Key, layout.Value, func(s *schema.Shape) []schema.Field { return s.Fields })
	}
	if s.Schema != nil && (layout.Value.Schema == nil || len(layout.Key.Leaves) > 0 || layout.Value.Schema.String() != s.Schema.String()) {
		return nil, fmt.Errorf("the option Schema asks for records of (%s) with no key, but the pairs are (%s) and (%s)",
			s.Schema, layout.Key, layout.Value)
	}
	if layout.Levels, columns, err = s.bindLevels(pairs, columns); err != nil {
		return nil, err
	}
	for i := 0; s.JSONNames && s.use != WriteJSON && i < len(columns); i++ {
		columns[i].Field = columns[i].ByJSONName()
	}
	layout.Format, err = format(columns)
	layout.Contents = dataset.Contents{Format: extension, Separator: s.Dialect.Separator, Named: s.Dialect.Header ||
		s.use&(WriteJSON|TypedOutput) != 0}
	fields := dataset.FieldsOf(columns)
	for i := 0; s.use == WriteJSON && i < len(fields); i++ {
		fields[i].Name = cmp.Or(fields[i].JSONName, fields[i].Name)
	}
	layout.Contents.Describe(fields)
	return layout, err
}

func (s *Settings) open(job *task.Job, dir string, layout *dataset.Layout) (task.Destination, error) {
	mode := s.Mode
	if mode == commit.FailIfPresent && task.AppendingSetting(job.Settings) != "" {
		mode = commit.Append
	}
	destination, err := layout.Open(job, dir, mode)
	if err == nil && s.Hive {
		destination.Layout, err = layout.WithBareUnderscores(job.FS, destination.Output.Dir)
	}
	return destination, err
}

func (s *Settings) validateSplitting() error {
	if len(s.Levels) == 0 && (s.DropKeys || s.Hive || s.EmptyIsNull) {
		return errors.New("the options EmptyAsNull, DropKeys and HiveLayout need SplitBy")
	}
	return nil
}

// bindLevels returns the levels, and the columns that are left to write.
func (s *Settings) bindLevels(pairs task.Pairs, columns []dataset.Column) (levels []dataset.Level, _ []dataset.Column, _ error) {
	var keys []int
	for _, find := range s.Levels {
		i, bound, err := find(pairs, columns)
		if err != nil {
			return nil, nil, err
		}
		if i >= 0 {
			bound = dataset.ColumnLevel(columns[i], s.Style)
			if s.JSONNames {
				bound.Name = columns[i].ByJSONName().Name
			}
		}
		if i >= 0 && slices.Contains(keys, i) {
			return nil, nil, fmt.Errorf("the rows are split by %q twice", bound.Name)
		}
		levels, keys = append(levels, bound), append(keys, i)
	}
	return levels, lo.Reject(columns, func(_ dataset.Column, i int) bool { return (s.DropKeys || s.Hive) && slices.Contains(keys, i) }), nil
}
