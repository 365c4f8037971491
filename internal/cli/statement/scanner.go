// Package statement parses the statements of MaxCompute's client.
package statement

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// scanner reads a script. After its first error it reads nothing more.
type scanner struct {
	script string
	at     int
	err    error
	// line is that of counted, a place that only moves forward.
	line, counted int
}

func (s *scanner) rest() string { return s.script[s.at:] }

func (s *scanner) currentLine() int {
	s.line, s.counted = s.line+strings.Count(s.script[s.counted:s.at], "\n"), s.at
	return s.line + 1
}

func (s *scanner) fail(format string, args ...any) {
	if s.err == nil {
		s.err = &Error{Line: s.currentLine(), Err: fmt.Errorf(format, args...)}
	}
	s.at = len(s.script)
}

func (s *scanner) expected(what string) {
	s.skipSpace()
	found := "the end"
	if next, _, _ := strings.Cut(s.rest(), "\n"); next != "" {
		found = fmt.Sprintf("%.40q", strings.TrimSpace(next))
	}
	s.fail("found %s, expected %s", found, what)
}

// skipComment moves past a comment that starts here.
func (s *scanner) skipComment() bool {
	for open, end := range map[string]string{"--": "\n", "/*": "*/"} {
		if strings.HasPrefix(s.rest(), open) {
			_, after, closed := strings.Cut(s.rest()[len(open):], end)
			if !closed && open == "/*" {
				s.fail("a comment is not closed")
			}
			s.at = len(s.script) - len(after)
			return true
		}
	}
	return false
}

func (s *scanner) skipSpace() {
	for more := true; more; more = s.skipComment() {
		s.at = len(s.script) - len(strings.TrimLeftFunc(s.rest(), unicode.IsSpace))
	}
}

func isWordRune(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsNumber(r) }

func (s *scanner) peekWord() string {
	s.skipSpace()
	return s.rest()[:len(s.rest())-len(strings.TrimLeftFunc(s.rest(), isWordRune))]
}

// accept takes all of a phrase's keywords and signs, or none.
func (s *scanner) accept(phrase string) bool {
	s.skipSpace()
	start := s.at
	for token := range strings.FieldsSeq(phrase) {
		if word := s.peekWord(); !strings.EqualFold(word, token) && (word != "" || !strings.HasPrefix(s.rest(), token)) {
			if s.err == nil {
				s.at = start
			}
			return false
		}
		s.at += len(token)
	}
	return true
}

func (s *scanner) require(phrase string) {
	if !s.accept(phrase) {
		s.expected(strings.ToUpper(phrase))
	}
}

func (s *scanner) atEnd() bool {
	s.skipSpace()
	return s.rest() == "" || s.rest()[0] == ';'
}

func (s *scanner) name(what string) string {
	word := s.peekWord()
	if strings.HasPrefix(s.rest(), "`") {
		return s.quoted(false)
	} else if word == "" {
		s.expected(what)
	}
	s.at += len(word)
	return word
}

// table drops a project, since a warehouse is one.
func (s *scanner) table() string {
	name := s.name("a table's name")
	if s.accept(".") {
		return s.name("a table's name")
	}
	return name
}

// quoted reads the text in the quotes that start here. A doubled quote stands for one.
func (s *scanner) quoted(escapes bool) string {
	quote := s.script[s.at]
	var text []byte
	for i := s.at + 1; i < len(s.script); i++ {
		c, hasNext := s.script[i], i+1 < len(s.script)
		switch {
		case c == '\\' && escapes && hasNext:
			i++
			text = append(text, cmp.Or(map[byte]byte{'n': '\n', 't': '\t', 'r': '\r'}[s.script[i]], s.script[i]))
		case c != quote:
			text = append(text, c)
		case hasNext && s.script[i+1] == quote:
			i++
			text = append(text, c)
		default:
			s.at = i + 1
			return string(text)
		}
	}
	s.fail("the quote %c is not closed", quote)
	return ""
}

func (s *scanner) atQuote() bool {
	return strings.HasPrefix(s.rest(), "'") || strings.HasPrefix(s.rest(), `"`)
}

// literal reads a quoted string, or a bare value such as 007 or 2024-01-31.
func (s *scanner) literal(what string) string {
	s.skipSpace()
	if s.atQuote() {
		return s.quoted(true)
	}
	after := strings.TrimLeftFunc(s.rest(), func(r rune) bool { return isWordRune(r) || r == '.' || r == '-' })
	bare := s.rest()[:len(s.rest())-len(after)]
	s.at += len(bare)
	if bare == "" {
		s.expected(what)
	}
	return bare
}

func (s *scanner) number(what string) int {
	word := s.peekWord()
	n, err := strconv.Atoi(word)
	if err != nil {
		s.expected(what)
		return 0
	}
	s.at += len(word)
	return n
}

// list reads items in parentheses.
func (s *scanner) list(item func()) {
	s.require("(")
	for more := true; more; more = s.accept(",") {
		item()
	}
	if !s.accept(")") {
		s.expected("a comma or )")
	}
}

// argument reads a word as a shell would, except that a backslash stays, as a path on Windows needs.
func (s *scanner) argument(what string) string {
	if s.atEnd() {
		s.expected(what)
	}
	var word strings.Builder
	for s.rest() != "" && !strings.ContainsAny(s.rest()[:1], "; \t\r\n\v\f") {
		if s.atQuote() {
			word.WriteString(s.quoted(false))
		} else {
			word.WriteByte(s.script[s.at])
			s.at++
		}
	}
	return word.String()
}

func (s *scanner) arguments() (words []string) {
	for !s.atEnd() {
		words = append(words, s.argument(""))
	}
	return words
}

// query returns the rest of the statement as it is written.
func (s *scanner) query() string {
	if s.atEnd() {
		s.expected("a query")
	}
	start, end := s.at, s.at
	for !s.atEnd() {
		if s.atQuote() {
			s.quoted(false)
		} else {
			s.at++
		}
		end = s.at
	}
	return s.script[start:end]
}
