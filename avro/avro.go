// Package avro reads and writes Avro container files.
package avro

import (
	"reflect"

	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/fileio"
	"github.com/mr2/mr2/internal/format/ocf"
	"github.com/mr2/mr2/pipeline"
)

// Read reads only the fields of T, matched as [files.Header] matches names, with a file's blocks in parallel. A column that
// older files lack must be tagged optional. Records need no [files.Schema]: they then have every column of every file.
// Keys ascend within a file, but are not its rows' numbers.
func Read[T any](path string, options ...files.Option) pipeline.Source[T] {
	s := fileio.Configure(fileio.ReadAvro, options)
	return pipeline.Source[T](opaque.Wrap(s.Source(reflect.TypeFor[T](), path, ocf.Reader{}, ocf.DescribeAll)))
}

// Write writes dir/part-00000.avro and so on, with the options of [files.WriteParquet].
// [files.Compress] takes "snappy", which is the default, "deflate", "zst" and "none".
func Write(dir string, options ...files.Option) pipeline.Sink {
	s := fileio.Configure(fileio.WriteAvro, options)
	format := func(columns []dataset.Column) (dataset.Format, error) {
		return ocf.NewFormat(ocf.Options{
			Compression: s.Compression, DecimalScale: s.DecimalScale, TimeUnit: s.TimeUnit, RoundTimes: s.RoundTimes, Style: s.Style,
		}, columns)
	}
	return pipeline.Sink(opaque.Wrap(s.Sink(dir, dataset.AvroFormat, format)))
}
