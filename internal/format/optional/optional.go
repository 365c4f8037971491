// Package optional is how a format that the core does not link is handed to the package files.
package optional

import (
	"time"

	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/delimited"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// Kind says which options apply to a format.
type Kind int

// The kinds.
const (
	Excel Kind = iota + 1
	Avro
)

// Format is a file format, for reading and perhaps for writing.
type Format struct {
	Kind Kind
	// Parameters tells apart two of a kind that would read different rows.
	Parameters string
	NewReader  func(dialect delimited.Dialect) dataset.Reader
	// Describe, if set, finds the columns of records that were given none.
	Describe func(job *task.Job, inputs []dataset.File, folders bool) (*schema.Columns, error)
	// NewWriter is nil if the format is only read.
	NewWriter func(options Writing, columns []dataset.Column) (dataset.Format, error)
}

// Writing has a sink's options.
type Writing struct {
	Compression  string
	DecimalScale int
	TimeUnit     time.Duration
	RoundTimes   bool
	Style        text.Style
}
