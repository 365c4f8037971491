package files

import (
	"reflect"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/base/option"
	"github.com/mr2/mr2/internal/fileio"
	"github.com/mr2/mr2/internal/format/parquet"
	"github.com/mr2/mr2/pipeline"
)

// ReadLines reads each line, without its end and with its bytes as they are.
func ReadLines(path string, options ...Option) pipeline.Source[string] {
	return readText[string](fileio.ReadLines, path, options)
}

// ReadTSV reads plain delimited text, which has no quoting.
func ReadTSV[T any](path string, options ...Option) pipeline.Source[T] {
	return readText[T](fileio.ReadTSV, path, options)
}

// ReadCSV reads CSV by RFC 4180. A quote inside a field that does not start with one is kept as text.
func ReadCSV[T any](path string, options ...Option) pipeline.Source[T] {
	return readText[T](fileio.ReadCSV, path, options)
}

// ReadJSON reads JSON Lines, with one object on each line, or an array of objects, which one task
// streams. Members are matched by their json tags, or else as [Header] matches names. An absent one
// is NULL if its column can be, zero if it is tagged omitempty or optional, and else an error.
func ReadJSON[T any](path string, options ...Option) pipeline.Source[T] {
	return readText[T](fileio.ReadJSON, path, options)
}

// ReadParquet reads only the columns of T, matched as [Header] matches names, in
// parallel. Records need no [Schema]: they then have every column of every file, which the job looks
// up before it starts.
func ReadParquet[T any](path string, options ...Option) pipeline.Source[T] {
	s := fileio.Configure(fileio.ReadParquet, options)
	return pipeline.Source[T](opaque.Wrap(s.Source(reflect.TypeFor[T](), path, parquet.Reader{}, parquet.DescribeAll)))
}

func readText[T any](use option.Use, path string, options []Option) pipeline.Source[T] {
	s := fileio.Configure(use, options)
	return pipeline.Source[T](opaque.Wrap(s.Source(reflect.TypeFor[T](), path, &s.Dialect, nil)))
}
