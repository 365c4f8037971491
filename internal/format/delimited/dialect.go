// Package delimited reads and writes files of lines: plain lines, delimited text,
// CSV and JSON Lines.
package delimited

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
)

// Syntax is what a line holds.
type Syntax int

// The syntaxes.
const (
	Lines Syntax = iota
	Delimited
	CSV
	JSON
)

// DefaultMaxRecord is the default limit on a record's length.
const DefaultMaxRecord = 64 << 20

// Dialect describes text files, for reading and for writing.
type Dialect struct {
	Syntax    Syntax
	Separator string
	// FixedSeparator is set if the user chose it, so that no header may change it.
	FixedSeparator bool
	// Terminator ends a record. If empty, that is LF, CRLF or, throughout a file, CR.
	Terminator string
	Header     bool
	Null       string
	SkipLines  int
	MaxRecord  int
	// Charset is nil for UTF-8. Binary takes any bytes as they are.
	Charset encoding.Encoding
	Binary  bool
	// LooseHeader takes columns in their order if the header lacks their names.
	LooseHeader bool
	// QuotedNull takes NULL's text for NULL even in quotes.
	QuotedNull bool
	// Ragged drops a record's extra fields and takes missing ones as NULL.
	Ragged bool
	// Verbatim takes a whole record, or the header, as one column, quotes and all.
	Verbatim bool
	// Spreadsheet keeps a spreadsheet from taking written text for a formula.
	Spreadsheet bool
	// Backslashes escapes a quote inside quotes as Spark does.
	Backslashes bool
	// Compression is for writing. Files are read by their extension, unless Decompress names theirs.
	Compression Compression
	Decompress  string
	// Members, if set, has the patterns of the members to read of an archive.
	Members []string
	// Footer is what the lines below the rows start with.
	Footer Footer
	// Parse, if set, makes the rows of each whole file, in place of the syntax.
	Parse func(content io.Reader, d *Document) error
}

// NewDialect returns the defaults of a syntax.
func NewDialect(syntax Syntax) Dialect {
	d := Dialect{Syntax: syntax, MaxRecord: DefaultMaxRecord, Binary: syntax == Lines}
	switch syntax {
	case Delimited:
		d.Separator, d.Null = "\t", `\N`
	case CSV:
		d.Separator = ","
	}
	return d
}

// SetCharset chooses a character set by its name on the web, or "binary".
func (d *Dialect) SetCharset(name string) (err error) {
	if d.Charset, d.Binary = nil, strings.EqualFold(name, "binary"); d.Binary {
		return nil
	}
	if d.Charset, err = htmlindex.Get(name); err != nil {
		return fmt.Errorf("the character set %q is unknown", name)
	}
	if d.Charset == unicode.UTF8 {
		d.Charset = nil
	}
	return nil
}

// Validate reports settings that would make files ambiguous.
func (d *Dialect) Validate() error {
	breaks := func(text string) bool {
		if d.Terminator != "" && strings.Contains(text, d.Terminator) {
			return true
		}
		return d.Terminator == "" && strings.ContainsAny(text, "\r\n") || d.Syntax == CSV && strings.Contains(text, `"`)
	}
	switch {
	case d.SkipLines < 0 || d.MaxRecord < 1:
		return errors.New("the lines to skip cannot be negative, and the longest record must be positive")
	case d.Syntax != Delimited && d.Syntax != CSV:
		return nil
	case d.Separator == "" || breaks(d.Separator):
		return fmt.Errorf("%q cannot be the separator", d.Separator)
	case breaks(d.Null) || strings.Contains(d.Null, d.Separator):
		return fmt.Errorf("%q cannot stand for NULL", d.Null)
	}
	return nil
}

// endsInQuotes reports whether a line of CSV leaves a quoted field open, given
// whether it starts in one. A quote opens a field only at the field's start.
func (d *Dialect) endsInQuotes(line []byte, quoted bool) bool {
	for at, separator := 0, d.Separator; at < len(line); at++ {
		i := d.nextQuote(line[at:], quoted)
		if i < 0 {
			return quoted
		}
		at += i
		switch {
		case !quoted:
			quoted = at == 0 || at >= len(separator) && string(line[at-len(separator):at]) == separator
		case line[at] == '\\' || at+1 < len(line) && line[at+1] == '"':
			at++
		default:
			quoted = false
		}
	}
	return quoted
}

// nextQuote finds a quote or, inside quotes, an escape.
func (d *Dialect) nextQuote(text []byte, quoted bool) int {
	if d.Backslashes && quoted {
		return bytes.IndexAny(text, `"\`)
	}
	return bytes.IndexByte(text, '"')
}

// backslashHint explains a quote that was not closed as it should be.
func (d *Dialect) backslashHint(text []byte) string {
	if !d.Backslashes && bytes.Contains(text, []byte(`\"`)) {
		return `; if \" stands for a quote, as Spark writes it, give the option files.BackslashEscapes`
	}
	return ""
}

// quote returns the byte that starts a quoted field or, where there is none, a newline.
func (d *Dialect) quote() byte {
	if d.Syntax == CSV {
		return '"'
	}
	return '\n'
}
