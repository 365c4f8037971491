package files

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/commit"
	"github.com/mr2/mr2/internal/dataset"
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
	readOwn
	readExcel
	readAvro
	writeAvro

	readText  = readLines | readTSV | readCSV | readJSON
	reading   = readText | readParquet | readOwn | readExcel | readAvro
	writing   = writeLines | writeTSV | writeCSV | writeJSON | writeParquet | writeAvro
	separated = readTSV | readCSV | writeTSV | writeCSV
	textual   = readText | writeLines | writeTSV | writeCSV | writeJSON
	columnar  = (reading | writing) &^ (readLines | writeLines)
	// typedOutput has the outputs that store a value's type, and compress inside their files.
	typedOutput = writeParquet | writeAvro
)

type settings struct {
	calls   []string
	dialect delimited.Dialect
	style   text.Style
	schema  *schema.Columns

	paths       []string
	fromFolders bool
	// edits change columns of the row type, and conditions make a filter of it.
	edits      []edit
	conditions []func(*schema.Shape) (*dataset.Condition, error)
	// filters spell them for people.
	filters    []string
	rejects    *stage.Output[BadRow]
	maxRejects int64
	onlyNew    bool
	onChange   dataset.OnChange

	mode         commit.Mode
	compression  string
	decimalScale int
	timeUnit     time.Duration
	roundTimes   bool
	jsonNames    bool
	splitting
}

func nameOf(call string) string { return strings.Fields(call)[0] }

type option struct {
	// name may be a call.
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
			faults = append(faults, fmt.Errorf("the option %s does not apply to it", nameOf(o.name)))
		} else if o != nil {
			faults, s.calls = append(faults, o.apply(s)), append(s.calls, o.name)
		}
	}
	if s.onChange != dataset.FailOnChange && !s.onlyNew {
		faults = append(faults, errors.New("RereadChanged and IgnoreChanged need the option OnlyNew"))
	}
	return s, errors.Join(append(faults, s.dialect.Validate())...)
}

// Also reads more paths after the first.
func Also(paths ...string) Option {
	paths = slices.Clone(paths)
	return setting(task.Call("Also", paths), reading, func(s *settings) { s.paths = append(s.paths, paths...) })
}

// Schema gives the columns of records, as in "id:bigint,name:string". A source of
// records needs it, except of Parquet. A sink lends it to a stage or labelled output that has none.
func Schema(columns string) Option {
	return newOption(task.Call("Schema", columns), columnar, func(s *settings) (err error) {
		s.schema, err = schema.Parse(columns)
		return err
	})
}

// Separator sets the text between fields, in place of a tab or CSV's comma. Without
// it, a [Header] also shows a comma, semicolon, tab or bar, and a space after each.
func Separator(separator string) Option {
	return setting(task.Call("Separator", separator), separated, func(s *settings) { s.dialect.Separator, s.dialect.FixedSeparator = separator, true })
}

// Header says that each file starts with the columns' names. Reading matches them
// by name, whatever their order, case or surrounding spaces, and ignores other
// columns. "Order ID" and "order_id" also match OrderID. The second of two columns named n is n_2.
func Header() Option {
	return setting("Header", separated|readExcel, func(s *settings) { s.dialect.Header = true })
}

// SkipLines ignores the first n lines of each file, such as a title above the header.
func SkipLines(n int) Option {
	return setting(task.Call("SkipLines", n), readText|readExcel, func(s *settings) { s.dialect.SkipLines = n })
}

// Null sets the text of NULL. The default is \N, and in CSV an empty field without
// quotes. An empty field is also read as NULL in any column but a string.
func Null(text string) Option {
	return setting(task.Call("Null", text), separated|readExcel, func(s *settings) { s.dialect.Null = text })
}

// JSONNames names columns and [HiveLayout]'s folders by their json tags, as JSON always does. Without it they have
// the names of their fields. A name in an mr2 tag wins either way.
func JSONNames() Option {
	return setting("JSONNames", writing&columnar, func(s *settings) { s.jsonNames = true })
}

// TimeLayout sets how times are spelled, such as "02.01.2006", as for [time.Parse].
// By default they are written as RFC 3339, and read in that or any common spelling
// that cannot swap day and month. The layouts "unix", "unixmilli", "unixmicro" and "unixnano" are numbers.
func TimeLayout(layout string) Option {
	return setting(task.Call("TimeLayout", layout), textual&^readLines|readExcel, func(s *settings) { s.style.TimeLayout = layout })
}

// TimeZone sets the zone of times that are read without one, which is otherwise
// UTC, and of all times that are written. In Parquet it is that of dates and of timestamps that are
// not adjusted to UTC. As in java.time, a time that the zone's clocks skipped moves later, and one
// that they repeated is the earlier. They are counted as "skipped local times" and "repeated local times".
func TimeZone(zone *time.Location) Option {
	return setting(task.Call("TimeZone", zone), columnar&^readOwn, func(s *settings) { s.style.Zone = zone })
}

// Charset names the files' character set, such as "gbk" or "windows-1252", or
// "binary" to keep any bytes as they are. The default is UTF-8, and for lines
// binary. A file in another character set is read by one task.
func Charset(name string) Option {
	return newOption(task.Call("Charset", name), textual&^writeJSON|readOwn, func(s *settings) error { return s.dialect.SetCharset(name) })
}

// MaxRecordSize sets the longest record, in bytes, in place of 64 MiB. The job's
// memory budget must be twelve times the longest that occurs.
func MaxRecordSize(bytes int) Option {
	return setting(task.Call("MaxRecordSize", bytes), reading&textual, func(s *settings) { s.dialect.MaxRecord = bytes })
}

// FolderColumns fills each column that a k=v folder in a file's path names from
// that folder, rather than from the file. DuckDB's k=NULL is NULL in a column that allows that.
func FolderColumns() Option {
	return setting("FolderColumns", reading&columnar, func(s *settings) { s.fromFolders = true })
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

// Append adds files, numbered after those that earlier jobs wrote or, on S3 beside another job, named after this one.
// It refuses another
// format than the folder has, and a column of another type. Columns may be added.
func Append() Option { return modeOption("Append", commit.Append) }

// Compress compresses each file with "gz", "bz2" (or "bz"), "zst", "xz", "lz4" or "none".
// Parquet and Avro take "snappy", their default, "gz", "zst" and "none".
func Compress(name string) Option {
	return setting(task.Call("Compress", name), writing, func(s *settings) { s.compression = name })
}

// DecimalScale sets the digits after the point in Parquet's DECIMAL(38, scale), for decimals
// that state no size of their own. The default is 18.
func DecimalScale(scale int) Option {
	return setting(task.Call("DecimalScale", scale), typedOutput, func(s *settings) { s.decimalScale = scale })
}

// ForSpreadsheets puts an apostrophe before each string that starts with =, +, -,
// @, a tab or a CR, so that a spreadsheet shows it and does not run it as a formula.
func ForSpreadsheets() Option {
	return setting("ForSpreadsheets", writing&separated, func(s *settings) { s.dialect.Spreadsheet = true })
}

// TimeUnit sets the unit of Parquet's timestamps that state none: a millisecond, a microsecond or a
// nanosecond. The default is a microsecond, the finest that Spark reads.
func TimeUnit(unit time.Duration) Option {
	return newOption(task.Call("TimeUnit", unit), typedOutput, func(s *settings) error {
		if s.timeUnit = unit; unit != time.Millisecond && unit != time.Microsecond && unit != time.Nanosecond {
			return fmt.Errorf("the time unit %s is not a millisecond, a microsecond or a nanosecond", unit)
		}
		return nil
	})
}

// RoundTimes rounds a time to the nearest of its column's unit, where it would otherwise fail the job.
func RoundTimes() Option {
	return setting("RoundTimes", typedOutput, func(s *settings) { s.roundTimes = true })
}

// NumberLayout sets how numbers are spelled, by showing 1234.5, as in "1.234,5", "1,234.5" or "1234,5".
// It may show a currency, as "1.234,5 €" and "$1,234.5" do. With a layout, (5) and 5- are read as -5.
func NumberLayout(layout string) Option {
	return newOption(task.Call("NumberLayout", layout), separated|readExcel, func(s *settings) error {
		s.style.NumberLayout = layout
		_, _, err := schema.ParseNumberLayout(layout)
		return err
	})
}

// BackslashEscapes spells a quote inside quotes as \", as Spark does, and not as "".
func BackslashEscapes() Option {
	return setting("BackslashEscapes", readCSV|writeCSV, func(s *settings) { s.dialect.Backslashes = true })
}

// Decompress names the files' compression where their names do not: one of [Compress]'s, or "zip".
func Decompress(name string) Option {
	return newOption(task.Call("Decompress", name), readText|readOwn, func(s *settings) error {
		s.dialect.Decompress = name
		_, err := delimited.CompressionNamed(name)
		return err
	})
}

// Members reads only those members of a zip file whose name, with or without its folders, matches
// a pattern such as "*.csv", in any case. An archive with no such member is an error.
func Members(patterns ...string) Option {
	patterns = slices.Clone(patterns)
	return newOption(task.Call("Members", patterns), readText|readOwn, func(s *settings) error {
		s.dialect.Members = append(s.dialect.Members, patterns...)
		for _, pattern := range patterns {
			if _, err := path.Match(pattern, ""); err != nil {
				return fmt.Errorf("the option Members: %q: %w", pattern, err)
			}
		}
		return nil
	})
}

// Footer skips the lines at the end of each file, up to 100, whose first text starts with one of these words, such as "Total".
// They are counted as "footer lines". Such a line above a row is a row. Each file is then read by one task.
func Footer(starts ...string) Option {
	starts = slices.Clone(starts)
	return newOption(task.Call("Footer", starts), readLines|readTSV|readCSV|readExcel, func(s *settings) error {
		if len(starts) == 0 || slices.Contains(starts, "") {
			return errors.New("the option Footer needs the text that each of its lines starts with")
		}
		s.dialect.Footer = append(s.dialect.Footer, starts...)
		return nil
	})
}
