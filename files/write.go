package files

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/commit"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/delimited"
	"github.com/mr2/mr2/internal/format/parquet"
	"github.com/mr2/mr2/internal/ledger"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/pipeline"
)

// WriteLines writes the one column of each pair as a line, to dir/part-00000.txt and so on.
func WriteLines(dir string, options ...Option) pipeline.Sink {
	return newSink(writeLines, delimited.Lines, dataset.LinesFormat, dir, options, textFormat)
}

// WriteTSV writes plain delimited text to dir/part-00000.tsv and so on. It has no
// quoting, so a value that holds the separator or a line break fails the job.
func WriteTSV(dir string, options ...Option) pipeline.Sink {
	return newSink(writeTSV, delimited.Delimited, ".tsv", dir, options, textFormat)
}

// WriteCSV writes CSV by RFC 4180, with LF line ends, to dir/part-00000.csv and so on.
func WriteCSV(dir string, options ...Option) pipeline.Sink {
	return newSink(writeCSV, delimited.CSV, ".csv", dir, options, textFormat)
}

// WriteJSON writes JSON Lines to dir/part-00000.jsonl and so on. Bytes are base64,
// and NaN and the infinities are strings. A string must be UTF-8.
func WriteJSON(dir string, options ...Option) pipeline.Sink {
	return newSink(writeJSON, delimited.JSON, ".jsonl", dir, options, textFormat)
}

// WriteParquet writes dir/part-00000.parquet and so on. A time must fit [TimeUnit], a
// decimal its tag or [DecimalScale], and a string must be UTF-8.
func WriteParquet(dir string, options ...Option) pipeline.Sink {
	return newSink(writeParquet, delimited.Lines, dataset.ParquetFormat, dir, options, func(s *settings, columns []dataset.Column) (dataset.Format, error) {
		return parquet.NewFormat(parquet.Options{
			Compression: s.compression, DecimalScale: s.decimalScale, TimeUnit: s.timeUnit, RoundTimes: s.roundTimes, Style: s.style,
		}, columns)
	})
}

type formatter func(*settings, []dataset.Column) (dataset.Format, error)

func textFormat(s *settings, columns []dataset.Column) (dataset.Format, error) {
	return delimited.NewFormat(s.dialect, s.style, columns)
}

func newSink(u use, syntax delimited.Syntax, extension, dir string, options []Option, format formatter) pipeline.Sink {
	s, fault := configure(u, syntax, options)
	faults := []error{fault, s.validateSplitting()}
	if dir == "" {
		faults = append(faults, errors.New("the folder's name is empty"))
	}
	if s.mode == commit.ReplacePartitions && len(s.levels) == 0 {
		faults = append(faults, errors.New("the option OverwritePartitions needs SplitBy"))
	}
	if u&typedOutput == 0 {
		s.dialect.Compression, fault = delimited.CompressorNamed(s.compression)
		faults = append(faults, fault)
	}
	sink := &task.Sink{Name: "write " + dir, Schema: s.schema, Shared: true, PublishesWithFiles: true, Fault: errors.Join(faults...), Parameters: fmt.Sprintln(u, s.calls)}
	sink.Overwrites = s.mode == commit.Replace || s.mode == commit.ReplacePartitions
	sink.Ledger = func(job *task.Job) (ledger.Book, error) {
		resolved, err := job.FS.Resolve(dir)
		return commit.Ledger{FS: job.FS, Dir: resolved}, err
	}
	sink.Bind = func(pairs task.Pairs) (task.Binding, error) {
		layout, err := s.layout(u, extension, pairs, format)
		if err != nil {
			return task.Binding{}, err
		}
		return task.Binding{Need: layout.Need(), AppendPlace: layout.AppendPlace, Open: func(job *task.Job) (task.Destination, error) {
			return s.open(job, dir, layout)
		}}, nil
	}
	return pipeline.Sink(opaque.Wrap(sink))
}

func (s *settings) layout(u use, extension string, pairs task.Pairs, format formatter) (_ *dataset.Layout, err error) {
	layout := &dataset.Layout{Name: dataset.Namer(s.hive, extension, s.dialect.Compression.Extension), EmptyIsNull: s.emptyIsNull}
	if layout.Key, layout.Value, err = pairs.Shapes(); err != nil {
		return nil, err
	}
	columns := dataset.Columns(layout.Key, layout.Value, (*schema.Shape).Flat)
	if u&(writeJSON|typedOutput) != 0 {
		columns = dataset.Columns(layout.Key, layout.Value, func(s *schema.Shape) []schema.Field { return s.Fields })
	}
	if s.schema != nil && (layout.Value.Schema == nil || len(layout.Key.Leaves) > 0 || layout.Value.Schema.String() != s.schema.String()) {
		return nil, fmt.Errorf("the option Schema asks for records of (%s) with no key, but the pairs are (%s) and (%s)", s.schema, layout.Key, layout.Value)
	}
	if layout.Levels, columns, err = s.bindLevels(pairs, columns); err != nil {
		return nil, err
	}
	for i := 0; s.jsonNames && u != writeJSON && i < len(columns); i++ {
		columns[i].Field = columns[i].ByJSONName()
	}
	layout.Format, err = format(s, columns)
	layout.Contents = dataset.Contents{Format: extension, Separator: s.dialect.Separator, Named: s.dialect.Header || u&(writeJSON|typedOutput) != 0}
	fields := dataset.FieldsOf(columns)
	for i := 0; u == writeJSON && i < len(fields); i++ {
		fields[i].Name = cmp.Or(fields[i].JSONName, fields[i].Name)
	}
	layout.Contents.Describe(fields)
	return layout, err
}

func (s *settings) open(job *task.Job, dir string, layout *dataset.Layout) (task.Destination, error) {
	mode := s.mode
	if mode == commit.FailIfPresent && task.AppendingSetting(job.Settings) != "" {
		mode = commit.Append
	}
	destination, err := layout.Open(job, dir, mode)
	if err == nil && s.hive {
		destination.Layout, err = layout.WithBareUnderscores(job.FS, destination.Output.Dir)
	}
	return destination, err
}
