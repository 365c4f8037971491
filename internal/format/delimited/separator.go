package delimited

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// likelierSeparator returns the usual separator, other than ours, that a record has most of, and how often.
func (d *Dialect) likelierSeparator(record []byte) (string, int) {
	count := func(separator string) int { return bytes.Count(record, []byte(separator)) }
	others := slices.DeleteFunc([]string{",", ";", "\t", "|"}, func(s string) bool { return strings.HasPrefix(d.Separator, s) })
	best := slices.MaxFunc(others, func(a, b string) int { return count(a) - count(b) })
	return best, count(best)
}

// followHeader takes the separator from a header that lacks the default one. That may be one column with an odd name, so the
// first row must agree, or else the wanted columns' names. A space that both lines have after each separator is part of it.
func (s *scanner) followHeader(header, firstRow []byte, columns wanted) {
	if s.FixedSeparator {
		return
	}
	agree := func(separator string, n int) bool {
		return n > 0 && bytes.Count(header, []byte(separator)) == n && bytes.Count(firstRow, []byte(separator)) >= n
	}
	hasNames := func() bool {
		_, err := s.matchNames(header, columns)
		return err == nil
	}
	usual := s.Separator
	if other, n := s.likelierSeparator(header); n > 0 && !bytes.Contains(header, []byte(usual)) {
		isOneColumn := hasNames()
		s.Separator = other
		if !agree(other, n) && (isOneColumn || !hasNames()) {
			s.Separator = usual
		}
	}
	if agree(s.Separator+" ", bytes.Count(header, []byte(s.Separator))) {
		s.Separator += " "
	}
	s.FixedSeparator = true
}

// SeparatorHint explains a record that came out as the wrong fields.
func (d *Dialect) SeparatorHint(record []byte, found int) string {
	other, n := d.likelierSeparator(record)
	switch {
	case bytes.HasPrefix(record, []byte("PAR1")):
		return "; the file may be Parquet"
	case bytes.IndexByte(record, 0) >= 0:
		return "; it holds zero bytes, so the character set may be UTF-16"
	case n >= found:
		return fmt.Sprintf("; the separator may be %q rather than %q", other, d.Separator)
	case d.Syntax == Delimited && found > 1 && bytes.Contains(record, []byte(d.Separator+`"`)):
		return "; plain delimited text has no quoting, so read a file with quotes as CSV (in tunnel, -cf true)"
	}
	return ""
}

var separatorLine = regexp.MustCompile(`^"?(?i:sep)=([^\r\n"\w])"?(?:\r|\n|$)`)

// followSeparatorLine takes Excel's first line, such as sep=;. It is one of the lines to skip, if there are any.
func (s *scanner) followSeparatorLine() (err error) {
	if s.Syntax != CSV && s.Syntax != Delimited {
		return nil
	}
	match := separatorLine.FindSubmatch(s.unread[:min(len(s.unread), 16)])
	if match != nil && (!s.FixedSeparator || s.Separator == string(match[1])) {
		s.Separator, s.FixedSeparator = string(match[1]), true
		if s.SkipLines == 0 {
			_, _, err = s.next(false)
		}
	}
	return err
}
