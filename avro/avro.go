// Package avro reads and writes Avro container files.
package avro

import (
	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/delimited"
	"github.com/mr2/mr2/internal/format/ocf"
	"github.com/mr2/mr2/internal/format/optional"
	"github.com/mr2/mr2/pipeline"
)

func format() files.Format {
	return files.Format(opaque.Wrap(&optional.Format{
		Kind:      optional.Avro,
		NewReader: func(delimited.Dialect) dataset.Reader { return ocf.Reader{} },
		Describe:  ocf.DescribeAll,
		NewWriter: ocf.NewFormat,
	}))
}

// Read reads only the fields of T, matched as [files.Header] matches names, with a file's blocks in parallel. A column that
// older files lack must be tagged optional. Records need no [files.Schema]: they then have every column of every file.
// Keys ascend within a file, but are not its rows' numbers.
func Read[T any](path string, options ...files.Option) pipeline.Source[T] {
	return files.Read[T](format(), path, options...)
}

// Write writes dir/part-00000.avro and so on, with the options of [files.WriteParquet].
// [files.Compress] takes "snappy", which is the default, "deflate", "zst" and "none".
func Write(dir string, options ...files.Option) pipeline.Sink {
	return files.Write(format(), dir, options...)
}
