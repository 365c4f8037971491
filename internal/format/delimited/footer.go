package delimited

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// Footer has the texts that the lines below a file's rows start with.
type Footer []string

// MaxFooter is the most lines of a footer. They are held until it is known that no row follows.
const MaxFooter = 100

// Matches reports whether a line that starts so could be one of the footer's. "Total" does not match "TotalCare".
func (f Footer) Matches(start string) bool {
	return slices.ContainsFunc(f, func(text string) bool {
		rest, found := strings.CutPrefix(start, text)
		last, _ := utf8.DecodeLastRuneInString(text)
		next, _ := utf8.DecodeRuneInString(rest)
		splitsWord := unicode.IsLetter(last) && unicode.IsLetter(next)
		return found && !splitsWord
	})
}

// FooterHint adds to the error of a file's last row, unless its first field starts as data does.
func FooterHint(err error, first string) error {
	if digit := strings.IndexAny(first, "0123456789"); digit >= 0 {
		first = first[:digit] // A count or a sum differs from file to file.
	}
	if !strings.ContainsFunc(first, unicode.IsLetter) && len(first) < 3 {
		return err
	}
	return fmt.Errorf("%w; if this last line is a footer, the option files.Footer skips it, given %q", err, strings.TrimSpace(first))
}

// trimStart drops the empty fields and the quote before a record's first text.
func (d *Dialect) trimStart(record []byte) []byte { return bytes.TrimLeft(record, " \t\""+d.Separator) }

func (d *Dialect) firstField(record []byte) string {
	field, _, _ := strings.Cut(string(d.trimStart(record)), d.Separator)
	field, _, _ = strings.Cut(field, `"`)
	return field
}

// isLast reports whether no row follows the current record, as far as the scanner has read.
func (r *reader) isLast(record []byte) bool {
	if r.Syntax != CSV && r.Syntax != Delimited || r.Footer != nil || r.Ragged || r.LooseHeader || r.Verbatim {
		return false
	}
	s := &r.scanner
	after := max(0, r.position+int64(len(record))-s.offset) // The quick parser moves the scanner only later.
	return after <= int64(len(s.unread)) && len(bytes.TrimSpace(s.unread[after:])) == 0
}

type heldLine struct {
	record          []byte
	position, lines int64
}

// readAboveFooter holds back each line that looks like the footer, until a row shows that it is one too.
func (r *reader) readAboveFooter(parse parser) error {
	s := &r.scanner
	var held []heldLine
	for {
		r.position, r.linesPassed = s.offset, s.lines
		record, more, err := s.next(r.Syntax == CSV)
		if err != nil {
			return err
		} else if !more {
			r.step.Counter(task.CounterName{Group: dataset.CounterGroup, Name: "footer lines"}).Add(int64(len(held)))
			return nil
		}
		r.step.BytesIn += s.offset - r.position
		keep := 0
		if r.Footer.Matches(schema.View(r.trimStart(record))) || len(held) > 0 && r.isBlank(record) {
			keep, record = MaxFooter, bytes.Clone(record)
		}
		held = append(held, heldLine{record, r.position, r.linesPassed})
		due := max(0, len(held)-keep)
		for _, line := range held[:due] {
			r.position, r.linesPassed = line.position, line.lines
			if err := r.deliver(parse, line.record); err != nil {
				return err
			}
		}
		held = slices.Delete(held, 0, due)
	}
}
