package json

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mr2/mr2/internal/format/text"
)

var errCutOff = errors.New("the line ends inside a JSON value; JSON Lines has one whole value on each line")

// scanner takes the tokens of one text.
type scanner struct {
	in []byte
	at int
	// unescaped holds the latest string that had escapes.
	unescaped []byte
	source    bytes.Buffer
	checker   jsontext.Decoder
}

// peek skips white space and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.in); s.at++ {
		if c := s.in[s.at]; c > ' ' || c != ' ' && c != '\t' && c != '\n' && c != '\r' {
			return c
		}
	}
	return 0
}

func (s *scanner) unexpected(expected string) error {
	if s.at >= len(s.in) {
		return errCutOff
	}
	return fmt.Errorf("invalid JSON at byte %d: found %s, expected %s", s.at+1, text.Quote(s.in[s.at:]), expected)
}

// more moves to element i of an object or an array that end closes, and reports whether there is one.
func (s *scanner) more(i int, end byte) (bool, error) {
	c := s.peek()
	switch {
	case c == end:
		s.at++
		return false, nil
	case i == 0:
	case c == ',':
		s.at++
	default:
		return false, s.unexpected("a comma or " + string(end))
	}
	return true, nil
}

// plainUntil returns the place of the first quote, backslash or control character from at on.
func (s *scanner) plainUntil(at int) int {
	const ones = 0x0101010101010101
	in := s.in
	for ; at+8 <= len(in); at += 8 {
		word := binary.LittleEndian.Uint64(in[at:])
		if found := (((word ^ '"'*ones) - ones) | ((word ^ '\\'*ones) - ones) | (word - ' '*ones)) &^ word & (0x80 * ones); found != 0 {
			return at + bits.TrailingZeros64(found)>>3
		}
	}
	for at < len(in) && in[at] != '"' && in[at] != '\\' && in[at] >= ' ' {
		at++
	}
	return at
}

// text takes a string, whose quote is next. The result is valid until the next one.
func (s *scanner) text() (_ []byte, err error) {
	start := s.at
	end := s.plainUntil(start + 1)
	if end < len(s.in) && s.in[end] == '"' {
		s.at = end + 1
		return s.in[start+1 : end], nil
	}
	if s.unescapeUsual(start+1, end) {
		return s.unescaped, nil
	}
	for end < len(s.in) && s.in[end] == '\\' {
		end = s.plainUntil(end + 2)
	}
	s.at = end
	if end >= len(s.in) || s.in[end] != '"' {
		return nil, s.unexpected("no control character in a string")
	}
	s.at++
	s.unescaped, err = jsontext.AppendUnquote(s.unescaped[:0], s.in[start:s.at])
	return s.unescaped, err
}

// unescapeUsual takes the rest of a string whose first escape is at end, if each stands for the character after its backslash.
func (s *scanner) unescapeUsual(start, end int) bool {
	in := s.in
	s.unescaped = s.unescaped[:0]
	for ; end+1 < len(in) && in[end] == '\\' && (in[end+1] == '"' || in[end+1] == '/' || in[end+1] == '\\'); end = s.plainUntil(end + 2) {
		s.unescaped, start = append(s.unescaped, in[start:end]...), end+1
	}
	if end >= len(in) || in[end] != '"' {
		return false
	}
	s.unescaped, s.at = append(s.unescaped, in[start:end]...), end+1
	return true
}

func (s *scanner) name() ([]byte, error) {
	if s.peek() != '"' {
		return nil, s.unexpected("a member's name in quotes")
	}
	name, err := s.text()
	if err == nil && s.peek() != ':' {
		err = s.unexpected("a colon")
	}
	s.at++
	return name, err
}

func (s *scanner) skipByte(a, b byte) bool {
	found := s.at < len(s.in) && (s.in[s.at] == a || s.in[s.at] == b)
	if found {
		s.at++
	}
	return found
}

func (s *scanner) skipDigits() bool {
	in, at, start := s.in, s.at, s.at
	for at < len(in) && in[at]-'0' <= 9 {
		at++
	}
	s.at = at
	return at > start
}

func (s *scanner) skipNumber() bool {
	s.skipByte('-', '-')
	ok := s.skipByte('0', '0') || s.skipDigits()
	if ok && s.skipByte('.', '.') {
		ok = s.skipDigits()
	}
	if ok && s.skipByte('e', 'E') {
		s.skipByte('+', '-')
		ok = s.skipDigits()
	}
	return ok
}

// readShortInteger takes a number of up to seven digits that ends its member, with no branch on how many.
func (s *scanner) readShortInteger(n *int64) bool {
	const ones = 0x0101010101010101
	if s.at+8 > len(s.in) {
		return false
	}
	word := binary.LittleEndian.Uint64(s.in[s.at:])
	digits := word ^ '0'*ones
	size := bits.TrailingZeros64((digits|(digits+(0x80-10)*ones))&(0x80*ones)) >> 3
	if after := byte(word >> (8 * size)); size == 0 || after != ',' && after != '}' || byte(word) == '0' && size > 1 {
		return false
	}
	value, _ := text.EightDigits(word, size)
	*n, s.at = int64(value), s.at+size
	return true
}

func (s *scanner) hasAt(at int, word string) bool {
	return len(word) <= len(s.in)-at && string(s.in[at:at+len(word)]) == word
}

func (s *scanner) skipWord(word string) bool {
	found := s.hasAt(s.at, word)
	if found {
		s.at += len(word)
	}
	return found
}

// value takes any value, and returns it as it is written.
func (s *scanner) value() (_ []byte, err error) {
	c, ok := s.peek(), true
	start := s.at
	switch c {
	case '"':
		if !s.skipUsualText() {
			_, err = s.text()
		}
	case '{', '[':
		if s.skipUsualList() {
			break
		}
		s.at = start
		s.source = *bytes.NewBuffer(s.in[start:])
		s.checker.Reset(&s.source, jsontext.AllowDuplicateNames(true))
		var whole jsontext.Value
		if whole, err = s.checker.ReadValue(); errors.Is(err, io.ErrUnexpectedEOF) {
			err = errCutOff
		}
		s.at += len(whole)
	case 't', 'f', 'n':
		ok = s.skipWord("null") || s.skipWord("true") || s.skipWord("false")
	default:
		ok = s.skipNumber()
	}
	if !ok {
		s.at = start
		return nil, s.unexpected("a value")
	}
	return s.in[start:s.at], err
}

// skipUsualText takes a string if it needs no check but that of its short escapes.
func (s *scanner) skipUsualText() bool {
	end := s.plainUntil(s.at + 1)
	for end+1 < len(s.in) && s.in[end] == '\\' && strings.IndexByte(`"\/bfnrt`, s.in[end+1]) >= 0 {
		end = s.plainUntil(end + 2)
	}
	found := end < len(s.in) && s.in[end] == '"'
	if found {
		s.at = end + 1
	}
	return found
}

// skipUsualList reports whether it could take an array of such strings, with no spaces.
func (s *scanner) skipUsualList() bool {
	if !s.skipByte('[', '[') {
		return false
	}
	for more := !s.hasAt(s.at, "]"); more; more = s.skipByte(',', ',') {
		if !s.hasAt(s.at, `"`) || !s.skipUsualText() {
			return false
		}
	}
	return s.skipByte(']', ']')
}
