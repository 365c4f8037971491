package files

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/base/option"
	"github.com/mr2/mr2/internal/commit"
	"github.com/mr2/mr2/internal/fileio"
	"github.com/mr2/mr2/internal/format/delimited"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// Option adjusts a source or a sink. One that does not apply to it is a fault of the plan.
type Option opaque.Box[*option.Option[settings]]

type settings = fileio.Settings

func newOption(call string, uses option.Use, apply func(*settings) error) Option {
	return Option(option.New(call, uses, apply))
}

func setting(call string, uses option.Use, set func(*settings)) Option {
	return Option(option.Setter(call, uses, set))
}

// Also reads more paths after the first.
func Also(paths ...string) Option {
	paths = slices.Clone(paths)
	return setting(task.Call("Also", paths), fileio.Reading, func(s *settings) { s.Paths = append(s.Paths, paths...) })
}

// Schema gives the columns of records, as in "id:bigint,name:string". A source of
// records needs it, except of Parquet. A sink lends it to a stage or labelled output that has none.
func Schema(columns string) Option {
	return newOption(task.Call("Schema", columns), fileio.Columnar, func(s *settings) (err error) {
		s.Schema, err = schema.Parse(columns)
		return err
	})
}

// Separator sets the text between fields, in place of a tab or CSV's comma. Without
// it, a [Header] also shows a comma, semicolon, tab or bar, and a space after each.
func Separator(separator string) Option {
	return setting(task.Call("Separator", separator), fileio.Separated, func(s *settings) {
		s.Dialect.Separator, s.Dialect.FixedSeparator = separator, true
	})
}

// Header says that each file starts with the columns' names. Reading matches them
// by name, whatever their order, case or surrounding spaces, and ignores other
// columns. "Order ID" and "order_id" also match OrderID. The second of two columns named n is n_2.
func Header() Option {
	return setting("Header", fileio.Separated|fileio.ReadExcel, func(s *settings) { s.Dialect.Header = true })
}

// SkipLines ignores the first n lines of each file, such as a title above the header.
func SkipLines(n int) Option {
	return setting(task.Call("SkipLines", n), fileio.ReadText|fileio.ReadExcel, func(s *settings) { s.Dialect.SkipLines = n })
}

// Null sets the text of NULL. The default is \N, and in CSV an empty field without
// quotes. An empty field is also read as NULL in any column but a string.
func Null(text string) Option {
	return setting(task.Call("Null", text), fileio.Separated|fileio.ReadExcel, func(s *settings) { s.Dialect.Null = text })
}

// JSONNames names columns and [HiveLayout]'s folders by their json tags, as JSON always does. Without it they have
// the names of their fields. A name in an mr2 tag wins either way.
func JSONNames() Option {
	return setting("JSONNames", fileio.Writing&fileio.Columnar, func(s *settings) { s.JSONNames = true })
}

// TimeLayout sets how times are spelled, such as "02.01.2006", as for [time.Parse].
// By default they are written as RFC 3339, and read in that or any common spelling
// that cannot swap day and month. The layouts "unix", "unixmilli", "unixmicro" and "unixnano" are numbers.
func TimeLayout(layout string) Option {
	return setting(task.Call("TimeLayout", layout), fileio.Textual&^fileio.ReadLines|fileio.ReadExcel, func(s *settings) {
		s.Style.TimeLayout = layout
	})
}

// TimeZone sets the zone of times that are read without one, which is otherwise
// UTC, and of all times that are written. In Parquet it is that of dates and of timestamps that are
// not adjusted to UTC. As in java.time, a time that the zone's clocks skipped moves later, and one
// that they repeated is the earlier. They are counted as "skipped local times" and "repeated local times".
func TimeZone(zone *time.Location) Option {
	return setting(task.Call("TimeZone", zone), fileio.Columnar&^fileio.ReadOwn, func(s *settings) { s.Style.Zone = zone })
}

// Charset names the files' character set, such as "gbk" or "windows-1252", or
// "binary" to keep any bytes as they are. The default is UTF-8, and for lines
// binary. A file in another character set is read by one task.
func Charset(name string) Option {
	return newOption(task.Call("Charset", name), fileio.Textual&^fileio.WriteJSON|fileio.ReadOwn, func(s *settings) error {
		return s.Dialect.SetCharset(name)
	})
}

// MaxRecordSize sets the longest record, in bytes, in place of 64 MiB. The job's
// memory budget must be twelve times the longest that occurs.
func MaxRecordSize(bytes int) Option {
	return setting(task.Call("MaxRecordSize", bytes), fileio.Reading&fileio.Textual, func(s *settings) { s.Dialect.MaxRecord = bytes })
}

// FolderColumns fills each column that a k=v folder in a file's path names from
// that folder, rather than from the file. DuckDB's k=NULL is NULL in a column that allows that.
func FolderColumns() Option {
	return setting("FolderColumns", fileio.Reading&fileio.Columnar, func(s *settings) { s.FromFolders = true })
}

// ErrExists is wrapped by the error for an output folder that holds files, when
// no option allows that or mr2 did not write them.
var ErrExists = commit.ErrExists

func modeOption(name string, mode commit.Mode) Option {
	return newOption(name, fileio.Writing, func(s *settings) error {
		if s.Mode != commit.FailIfPresent && s.Mode != mode {
			return errors.New("only one of Overwrite, OverwritePartitions and Append can be given")
		}
		s.Mode = mode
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
	return setting(task.Call("Compress", name), fileio.Writing, func(s *settings) { s.Compression = name })
}

// DecimalScale sets the digits after the point in Parquet's DECIMAL(38, scale), for decimals
// that state no size of their own. The default is 18.
func DecimalScale(scale int) Option {
	return setting(task.Call("DecimalScale", scale), fileio.TypedOutput, func(s *settings) { s.DecimalScale = scale })
}

// ForSpreadsheets puts an apostrophe before each string that starts with =, +, -,
// @, a tab or a CR, so that a spreadsheet shows it and does not run it as a formula.
func ForSpreadsheets() Option {
	return setting("ForSpreadsheets", fileio.Writing&fileio.Separated, func(s *settings) { s.Dialect.Spreadsheet = true })
}

// TimeUnit sets the unit of Parquet's timestamps that state none: a millisecond, a microsecond or a
// nanosecond. The default is a microsecond, the finest that Spark reads.
func TimeUnit(unit time.Duration) Option {
	return newOption(task.Call("TimeUnit", unit), fileio.TypedOutput, func(s *settings) error {
		s.TimeUnit = unit
		if unit != time.Millisecond && unit != time.Microsecond && unit != time.Nanosecond {
			return fmt.Errorf("the time unit %s is not a millisecond, a microsecond or a nanosecond", unit)
		}
		return nil
	})
}

// RoundTimes rounds a time to the nearest of its column's unit, where it would otherwise fail the job.
func RoundTimes() Option {
	return setting("RoundTimes", fileio.TypedOutput, func(s *settings) { s.RoundTimes = true })
}

// NumberLayout sets how numbers are spelled, by showing 1234.5, as in "1.234,5", "1,234.5" or "1234,5".
// It may show a currency, as "1.234,5 €" and "$1,234.5" do. With a layout, (5) and 5- are read as -5.
func NumberLayout(layout string) Option {
	return newOption(task.Call("NumberLayout", layout), fileio.Separated|fileio.ReadExcel, func(s *settings) error {
		s.Style.NumberLayout = layout
		_, _, err := schema.ParseNumberLayout(layout)
		return err
	})
}

// BackslashEscapes spells a quote inside quotes as \", as Spark does, and not as "".
func BackslashEscapes() Option {
	return setting("BackslashEscapes", fileio.ReadCSV|fileio.WriteCSV, func(s *settings) { s.Dialect.Backslashes = true })
}

// Decompress names the files' compression where their names do not: one of [Compress]'s, or "zip".
func Decompress(name string) Option {
	return newOption(task.Call("Decompress", name), fileio.ReadText|fileio.ReadOwn, func(s *settings) error {
		s.Dialect.Decompress = name
		_, err := delimited.CompressionNamed(name)
		return err
	})
}

// Members reads only those members of a zip file whose name, with or without its folders, matches
// a pattern such as "*.csv", in any case. An archive with no such member is an error.
func Members(patterns ...string) Option {
	patterns = slices.Clone(patterns)
	return newOption(task.Call("Members", patterns), fileio.ReadText|fileio.ReadOwn, func(s *settings) error {
		s.Dialect.Members = append(s.Dialect.Members, patterns...)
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
	return newOption(task.Call("Footer", starts), fileio.ReadLines|fileio.ReadTSV|fileio.ReadCSV|fileio.ReadExcel, func(s *settings) error {
		if len(starts) == 0 || slices.Contains(starts, "") {
			return errors.New("the option Footer needs the text that each of its lines starts with")
		}
		s.Dialect.Footer = append(s.Dialect.Footer, starts...)
		return nil
	})
}
