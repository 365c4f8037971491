package files

import (
	"errors"
	"reflect"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/delimited"
	"github.com/mr2/mr2/internal/format/optional"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/pipeline"
)

// Format is how the packages excel and avro hand theirs to [Read] and [Write]. For a format of your own, see [ReadWith].
type Format opaque.Box[*optional.Format]

// Read is the source behind excel.Read and avro.Read.
func Read[T any](format Format, path string, options ...Option) pipeline.Source[T] {
	f := opaque.Open(format)
	if f == nil {
		fault := errors.New("the format is missing")
		return pipeline.Source[T](opaque.Wrap(&task.Source{Name: "read " + path, Row: reflect.TypeFor[T](), Fault: fault}))
	}
	u := readAvro
	if f.Kind == optional.Excel {
		u = readExcel
	}
	source := newSource[T](u, delimited.Lines, path, options, func(s *settings) dataset.Reader { return f.NewReader(s.dialect) }, f.Describe)
	opaque.Open(source).Parameters += f.Parameters
	return source
}

// Write is the sink behind avro.Write.
func Write(format Format, dir string, options ...Option) pipeline.Sink {
	f := opaque.Open(format)
	if f == nil || f.NewWriter == nil {
		return pipeline.Sink(opaque.Wrap(&task.Sink{Name: "write " + dir, Fault: errors.New("the format cannot be written")}))
	}
	newFormat := func(s *settings, columns []dataset.Column) (dataset.Format, error) {
		return f.NewWriter(optional.Writing{
			Compression: s.compression, DecimalScale: s.decimalScale, TimeUnit: s.timeUnit, RoundTimes: s.roundTimes, Style: s.style,
		}, columns)
	}
	return newSink(writeAvro, delimited.Lines, dataset.AvroFormat, dir, options, newFormat)
}
