// Package excel reads the sheets of .xlsx workbooks.
//
// A cell is read as it is stored, and not as it is shown: 25% is 0.25, the text 007 stays text, and a formula gives its stored value.
// A cell that is formatted as a date is one, in either of Excel's epochs. A cell with an error, such as #N/A, makes a bad row.
// Empty rows are skipped. A row's key is its number in the sheet.
//
// The rows are streamed, but a workbook's shared strings are held, and may take a quarter of the memory budget.
package excel

import (
	"reflect"

	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/fileio"
	"github.com/mr2/mr2/internal/format/xlsx"
	"github.com/mr2/mr2/pipeline"
)

// Read reads the only visible sheet of each workbook. One that has several is an error, and needs [ReadSheet].
//
// It takes the options of [files] that apply to a sheet, such as Header, SkipLines, Footer, Null, TimeZone, Reject and OnlyNew.
// Layouts apply to the cells that hold text.
func Read[T any](path string, options ...files.Option) pipeline.Source[T] {
	return ReadSheet[T](path, "", options...)
}

// ReadSheet is [Read] for the sheet with a name, in any case.
func ReadSheet[T any](path, sheet string, options ...files.Option) pipeline.Source[T] {
	s := fileio.Configure(fileio.ReadExcel, options)
	source := s.Source(reflect.TypeFor[T](), path, xlsx.Reader{Sheet: sheet, Dialect: s.Dialect}, nil)
	source.Parameters += sheet
	return pipeline.Source[T](opaque.Wrap(source))
}
