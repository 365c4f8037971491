// Package files reads and writes text lines, delimited text, CSV, JSON Lines and
// Parquet, as structs or as records.
//
// # Inputs
//
// A path names a file, a folder or a glob. A folder gives all files below it, in
// name order, except those whose names start with "." or "_", so one job's output
// is the next one's input. Names ending in .gz, .bz2, .zst, .xz, .lz4 and .zip are
// unpacked. Other text is read in parallel splits. A byte-order mark and CRLF line ends make
// no difference. Blank lines that do not read as a row are skipped, and counted as
// "blank lines" in the group "files". Any other bad row fails the job with its
// file, line and column, unless [Reject] is given.
//
// # Columns
//
// A struct's columns are its fields. A pointer or a sql.Null can be NULL. In delimited text and
// CSV a nested struct's fields are columns named "Outer.Inner", and slices, maps and pointers to
// structs are JSON. In JSON, json tags and marshalers mean what they mean to encoding/json.
// The tag `mr2:"name,option,..."` wins over a json tag, and `mr2:"-"` leaves a field out:
//
//	optional               a file may lack the column, which is then NULL or zero
//	decimal(15,2)          the digits of a decimal, and those after its point
//	date                   a time.Time that is a day
//	millis, micros, nanos  the unit of a time in Parquet
//	local                  a time with no zone
//	time                   a time.Duration that is a time of day
//	uuid, json             what a string or bytes hold
//	text                   spell a named number or string by its marshalers
//	layout=02.01.2006      as for [TimeLayout] or [NumberLayout]; it comes last
//
// # Outputs
//
// An output is a folder with one file for each task, and _SUCCESS. It has the
// key's columns and then the value's. All outputs of a job appear together when
// it succeeds, and not at all otherwise. A value that a format cannot hold fails
// the job. [SplitBy] writes a folder for each value of a column instead.
package files
