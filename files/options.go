// Package files reads and writes text lines, delimited text, CSV, JSON Lines and
// Parquet, as structs or as records.
//
// # Inputs
//
// A path names a file, a folder or a glob. A folder gives all files below it, in
// name order, except those whose names start with "." or "_", so one job's output
// is the next one's input. Names ending in .gz, .bz2 and .zst are decompressed.
// Other text is read in parallel splits. A byte-order mark and CRLF line ends make
// no difference. Blank lines that do not read as a row are skipped, and counted as
// "blank lines" in the group "files". Any other bad row fails the job with its
// file, line and column, unless [Reject] is given.
//
// A struct's columns are its fields, renamed by a tag such as `mr2:"order_id"`
// and left out by `mr2:"-"`. A pointer can be NULL. In delimited text and CSV a
// nested struct's fields are columns named "Outer.Inner", and slices, maps and
// pointers to structs are JSON.
//
// # Outputs
//
// An output is a folder with one file for each task, and _SUCCESS. It has the
// key's columns and then the value's. All outputs of a job appear together when
// it succeeds, and not at all otherwise. A value that a format cannot hold fails
// the job. [SplitBy] writes a folder for each value of a column instead.
package files

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/commit"
	"github.com/mr2/mr2/internal/format/delimited"
	"github.com/mr2/mr2/internal/format/parquet"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/stage"
)

// use is a set of formats, read or written.
type use uint16

const (
	readLines use = 1 << iota
	readTSV
	readCSV
	readJSON
	readParquet
	writeLines
	writeTSV
	writeCSV
	writeJSON
	writeParquet

	reading   = writeLines - 1
	writing   = (writeParquet<<1 - 1) &^ reading
	separated = readTSV | readCSV | writeTSV | writeCSV
	textual   = (reading | writing) &^ (readParquet | writeParquet)
	columnar  = (reading | writing) &^ (readLines | writeLines)
)

type settings struct {
	dialect delimited.Dialect
	style   text.Style
	schema  *schema.Columns

	paths       []string
	fromFolders bool
	rejects     *stage.Output[BadRow]
	maxRejects  int64

	mode         commit.Mode
	compression  string
	decimalScale int
	splitting
}

type option struct {
	name  string
	uses  use
	apply func(s *settings) error
}

// Option adjusts a source or a sink. One that does not apply to it is a fault of the plan.
type Option opaque.Box[*option]

func newOption(name string, uses use, apply func(s *settings) error) Option {
	return Option(opaque.Wrap(&option{name, uses, apply}))
}

func setting(name string, uses use, set func(s *settings)) Option {
	return newOption(name, uses, func(s *settings) error {
		set(s)
		return nil
	})
}

func configure(u use, syntax delimited.Syntax, options []Option) (*settings, error) {
	s := &settings{dialect: delimited.NewDialect(syntax), decimalScale: parquet.DefaultDecimalScale}
	var faults []error
	for _, boxed := range options {
		if o := opaque.Open(boxed); o != nil && o.uses&u == 0 {
			faults = append(faults, fmt.Errorf("the option %s does not apply to it", o.name))
		} else if o != nil {
			faults = append(faults, o.apply(s))
		}
	}
	return s, errors.Join(append(faults, s.dialect.Validate())...)
}

// Also reads more paths after the first.
func Also(paths ...string) Option {
	paths = slices.Clone(paths)
	return setting("Also", reading, func(s *settings) { s.paths = append(s.paths, paths...) })
}

// Schema gives the columns of records, as in "id:bigint,name:string". A source of
// records needs it. A sink lends it to a stage or labelled output that has none.
func Schema(columns string) Option {
	return newOption("Schema", columnar, func(s *settings) (err error) {
		s.schema, err = schema.Parse(columns)
		return err
	})
}

// Separator sets the text between fields, in place of a tab or CSV's comma. Without
// it, a [Header] also shows a comma, semicolon, tab or bar, and a space after each.
func Separator(separator string) Option {
	return setting("Separator", separated, func(s *settings) { s.dialect.Separator, s.dialect.FixedSeparator = separator, true })
}

// Header says that each file starts with the columns' names. Reading matches them
// by name, whatever their order, case or surrounding spaces, and ignores other
// columns. "Order ID" and "order_id" also match OrderID.
func Header() Option {
	return setting("Header", separated, func(s *settings) { s.dialect.Header = true })
}

// SkipLines ignores the first n lines of each file, such as a title above the header.
func SkipLines(n int) Option {
	return setting("SkipLines", reading&textual, func(s *settings) { s.dialect.SkipLines = n })
}

// Null sets the text of NULL. The default is \N, and in CSV an empty field without
// quotes. An empty field is also read as NULL in any column but a string.
func Null(text string) Option {
	return setting("Null", separated, func(s *settings) { s.dialect.Null = text })
}

// TimeLayout sets how times are spelled, such as "02.01.2006", as for [time.Parse].
// By default they are written as RFC 3339, and read in that or any common spelling
// that cannot swap day and month.
func TimeLayout(layout string) Option {
	return setting("TimeLayout", textual&^readLines, func(s *settings) { s.style.TimeLayout = layout })
}

// TimeZone sets the zone of times that are read without one, which is otherwise
// UTC, and of all times that are written.
func TimeZone(zone *time.Location) Option {
	return setting("TimeZone", textual&^readLines, func(s *settings) { s.style.Zone = zone })
}

// Charset names the files' character set, such as "gbk" or "windows-1252", or
// "binary" to keep any bytes as they are. The default is UTF-8, and for lines
// binary. A file in another character set is read by one task.
func Charset(name string) Option {
	return newOption("Charset", textual&^writeJSON, func(s *settings) error { return s.dialect.SetCharset(name) })
}

// MaxRecordSize sets the longest record, in bytes, in place of 64 MiB. The job's
// memory budget must be twelve times the longest that occurs.
func MaxRecordSize(bytes int) Option {
	return setting("MaxRecordSize", reading&textual, func(s *settings) { s.dialect.MaxRecord = bytes })
}

// FolderColumns fills each column that a k=v folder in a file's path names from
// that folder, rather than from the file.
func FolderColumns() Option {
	return setting("FolderColumns", reading&columnar, func(s *settings) { s.fromFolders = true })
}

// BadRow is a row that could not be read. A field that is not UTF-8 is given as
// [strconv.Quote] spells it, so that JSON and Parquet can hold it.
type BadRow struct {
	File string
	// Line counts from 1. In Parquet it is the row's number.
	Line int64
	// Column is empty if the fault is not that of one column.
	Column string
	// Text is the record as the file has it, or empty for Parquet.
	Text   string
	Reason string

	_ struct{}
}

// Reject sends up to limit bad rows to a labelled output, and counts them as
// "rejected rows" in the group "files". One more fails the job, as does a damaged file.
// For no limit, pass math.MaxInt64.
func Reject(output stage.Output[BadRow], limit int64) Option {
	return newOption("Reject", reading, func(s *settings) error {
		s.rejects, s.maxRejects = &output, limit
		return task.CheckHandle(output, task.LabelOf(output).Handle)
	})
}

// ErrExists is wrapped by the error for an output folder that holds files, when
// no option allows that or mr2 did not write them.
var ErrExists = commit.ErrExists

func modeOption(name string, mode commit.Mode) Option {
	return newOption(name, writing, func(s *settings) error {
		if s.mode != commit.FailIfPresent && s.mode != mode {
			return errors.New("only one of Overwrite, OverwritePartitions and Append can be given")
		}
		s.mode = mode
		return nil
	})
}

// Overwrite replaces all that an earlier job wrote to the folder.
func Overwrite() Option { return modeOption("Overwrite", commit.Replace) }

// OverwritePartitions replaces only the folders of [SplitBy] that this job writes rows to.
func OverwritePartitions() Option { return modeOption("OverwritePartitions", commit.ReplacePartitions) }

// Append adds files, numbered after those that earlier jobs wrote.
func Append() Option { return modeOption("Append", commit.Append) }

// Compress compresses each file with "gz", "bz2" (or "bz"), "zst" or "none".
// Parquet takes "snappy", its default, in place of "bz2".
func Compress(name string) Option {
	return setting("Compress", writing, func(s *settings) { s.compression = name })
}

// DecimalScale sets the digits after the point in Parquet's DECIMAL(38, scale). The default is 18.
func DecimalScale(scale int) Option {
	return setting("DecimalScale", writeParquet, func(s *settings) { s.decimalScale = scale })
}

// ForSpreadsheets puts an apostrophe before each string that starts with =, +, -,
// @, a tab or a CR, so that a spreadsheet shows it and does not run it as a formula.
func ForSpreadsheets() Option {
	return setting("ForSpreadsheets", writing&separated, func(s *settings) { s.dialect.Spreadsheet = true })
}
