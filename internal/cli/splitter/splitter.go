// Package splitter is the job of mr2 split: it sorts the records of delimited
// files into a file for each key, and keeps each as it was written.
package splitter

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/commit"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/delimited"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/stage"
)

// Options describe one split.
type Options struct {
	Inputs []string
	Output string
	// By holds the key's columns: numbers from 0 or, with Header, names.
	By []string
	// Delimiter follows the files' extension if it is empty.
	Delimiter, Compression      string
	Header, DropKeys, Overwrite bool
}

// Pipeline returns the job, for one run.
func Pipeline(o Options) (pipeline.Pipeline, error) {
	s := &split{Options: o}
	compression, err := delimited.CompressorNamed(o.Compression)
	if err = errors.Join(err, s.checkColumns()); err != nil {
		return pipeline.Pipeline{}, err
	}
	schema := strings.Join(lo.Times(len(o.By), func(i int) string { return fmt.Sprintf("key%d:string", i) }), ",")
	return pipeline.AddMapper(pipeline.From(s.source()), s.newKeyer).Named("find keys").KeySchema(schema).
		AddReducer(stage.NewIdentityReducer).Named("group").
		To(s.sink(compression)), nil
}

func (s *split) source() pipeline.Source[string] {
	row := reflect.TypeFor[string]()
	return pipeline.Source[string](opaque.Wrap(&task.Source{Name: "read", Row: row, Open: func(job *task.Job) ([]task.Split, error) {
		target := &dataset.Target{Shape: lo.Must(schema.NewShape(row, nil, "record"))}
		inputs, err := dataset.Choose(job, s.Inputs, target)
		if err == nil {
			err = s.chooseDialect(inputs)
		}
		if err != nil {
			return nil, err
		}
		return dataset.Splits(job, inputs, &s.dialect, target)
	}}))
}

func (s *split) chooseDialect(inputs []dataset.File) error {
	isCSV := func(f dataset.File) bool {
		_, plain := delimited.CompressionOf(f.Path)
		return strings.HasSuffix(strings.ToLower(plain), ".csv")
	}
	csv, other := slices.IndexFunc(inputs, isCSV), slices.IndexFunc(inputs, func(f dataset.File) bool { return !isCSV(f) })
	if csv >= 0 && other >= 0 {
		return fmt.Errorf("%s is CSV and %s is not, so their rows cannot share files", inputs[csv].Path, inputs[other].Path)
	}
	s.dialect = delimited.NewDialect(lo.Ternary(csv >= 0, delimited.CSV, delimited.Delimited))
	s.dialect.Header, s.dialect.Verbatim, s.dialect.Binary, s.dialect.Null = s.Header, true, true, ""
	if s.Delimiter != "" {
		s.dialect.Separator, s.dialect.FixedSeparator = strings.ReplaceAll(s.Delimiter, `\t`, "\t"), true
	}
	return s.dialect.Validate()
}

func (s *split) sink(compression delimited.Compression) pipeline.Sink {
	return pipeline.Sink(opaque.Wrap(&task.Sink{
		Name:               "write " + s.Output,
		PublishesWithFiles: true,
		Bind: func(pairs task.Pairs) (_ task.Binding, err error) {
			layout := &dataset.Layout{Name: dataset.Namer(false, "", compression.Extension)}
			if layout.Key, layout.Value, err = pairs.Shapes(); err != nil {
				return task.Binding{}, err
			}
			columns := dataset.Columns(layout.Key, layout.Value, (*schema.Shape).Flat)
			layout.Levels = lo.Map(columns[:len(s.By)], func(c dataset.Column, _ int) dataset.Level {
				return dataset.ColumnLevel(c, text.Style{})
			})
			format := func(header string) dataset.Format {
				line := columns[len(s.By)]
				line.Name = header
				dialect := delimited.Dialect{Syntax: delimited.Lines, Verbatim: true, Header: s.Header, Compression: compression}
				return lo.Must(delimited.NewFormat(dialect, text.Style{}, []dataset.Column{line}))
			}
			// The header is known only once the inputs have been read.
			layout.Format = dataset.Format{
				Need:       format("").Need,
				NewEncoder: func(step *task.Step) dataset.Encoder { return format(s.header.written).NewEncoder(step) },
			}
			return task.Binding{Need: layout.Need(), Open: func(job *task.Job) (task.Destination, error) {
				return layout.Open(job, s.Output, lo.Ternary(s.Overwrite, commit.Replace, commit.FailIfPresent))
			}}, nil
		},
	}))
}

func (s *split) newKeyer() stage.Mapper[int64, string, record.Record, string] {
	return &keyer{split: s}
}
