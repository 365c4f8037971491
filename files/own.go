package files

import (
	"cmp"
	"errors"
	"io"
	"reflect"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/fileio"
	"github.com/mr2/mr2/internal/format/delimited"
	"github.com/mr2/mr2/pipeline"
)

// ReadWith reads a format of your own. It calls parse for each file, or member of a zip file, with its unpacked content.
// Several files are parsed at once, and a retry parses one again. What parse itself holds is outside the memory budget.
//
// An error that parse returns, or a panic, fails the job with the file's name. So does an error in reading the file or from
// rows, even if parse ignores it. A row's key is its number in the file, from 0.
func ReadWith[T any](path string, parse func(file io.Reader, rows *Rows[T]) error, options ...Option) pipeline.Source[T] {
	s := fileio.Configure(fileio.ReadOwn, options)
	s.Dialect.Parse = func(file io.Reader, d *delimited.Document) error { return parse(file, &Rows[T]{d}) }
	source := s.Source(reflect.TypeFor[T](), path, &s.Dialect, nil)
	if parse == nil {
		source.Fault = errors.New("the function that parses a file is nil")
	}
	return pipeline.Source[T](opaque.Wrap(source))
}

// Rows takes the rows of one file from the function of [ReadWith]. It serves one goroutine, until that function returns.
type Rows[T any] struct{ document *delimited.Document }

// Emit passes a row on. Its slices, maps and pointers go with it, so do not change what they hold afterwards.
func (r *Rows[T]) Emit(row T) error { return delimited.Emit(r.document, &row) }

// Reject sets a bad row aside, with its text as the file has it. Without the option [Reject], or past its limit, the job fails.
func (r *Rows[T]) Reject(text string, reason error) error {
	return r.document.Reject(text, cmp.Or(reason, errors.New("the row was rejected")))
}

// SetLine gives the line, from 1, of the rows that follow. Without it, errors and bad rows have the row's number.
func (r *Rows[T]) SetLine(line int) { r.document.SetLine(int64(line)) }

// File returns the file's path. That of a zip file's member follows the archive's, after a slash.
func (r *Rows[T]) File() string { return r.document.Name() }
