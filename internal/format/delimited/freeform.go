package delimited

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/format/text"
)

const jsonSpace = " \t\r\n"

// isFreeform reports whether JSON starts as an array does, or as an object that is spread over lines.
func (s *scanner) isFreeform() (bool, error) {
	for len(bytes.TrimLeft(s.unread, jsonSpace)) < 3 && !s.eof && len(s.unread) < len(s.buffer) {
		if err := s.fill(); err != nil {
			return false, err
		}
	}
	start := string(lo.Slice(bytes.TrimLeft(s.unread, jsonSpace), 0, 2))
	if strings.HasPrefix(start, "[") || start == "{\n" || start == "{\r" {
		return true, nil
	} else if !strings.HasPrefix(start, "{") {
		return false, nil
	}
	return s.startsWrapped()
}

// startsWrapped reports whether the first object goes on, as valid JSON, past its line. A broken line is only a bad row.
func (s *scanner) startsWrapped() (bool, error) {
	for {
		start := bytes.TrimLeft(s.unread, jsonSpace)
		var value stdjson.RawMessage
		err := stdjson.NewDecoder(bytes.NewReader(start)).Decode(&value)
		if !errors.Is(err, io.ErrUnexpectedEOF) || s.eof {
			return err == nil && bytes.Contains(value, s.newline), nil
		} else if len(s.unread) == len(s.buffer) {
			return bytes.Count(start, s.newline) > 2, nil // A broken line can swallow the one after it, but not two.
		} else if err := s.fill(); err != nil {
			return false, err
		}
	}
}

// elements cuts JSON into its rows: the elements of each outermost array, and any other outermost value.
type elements struct {
	*scanner
	inArray bool
	// last is the latest bracket or comma of the array, or 0 after an element.
	last byte
}

// seek moves to the start of the next row, and reports whether there is one.
func (e *elements) seek() (bool, error) {
	for {
		if len(e.unread) == 0 {
			if e.eof && e.inArray {
				return false, errors.New("the file is cut off: it ends inside a JSON array")
			} else if e.eof {
				return false, nil
			} else if err := e.fill(); err != nil {
				return false, err
			}
			continue
		}
		switch c := e.unread[0]; {
		case c == '\n':
			e.lines++
		case c == ' ' || c == '\t' || c == '\r':
		case c == '[' && !e.inArray, c == ']' && e.inArray && e.last != ',', c == ',' && e.inArray && e.last == 0:
			e.inArray, e.last = c != ']', c
		case c == ',' || c == ']' || c == '}' || e.inArray && e.last == 0:
			return false, fmt.Errorf("invalid JSON: found %s between rows", text.Quote(e.unread))
		default:
			e.last = 0
			return true, nil
		}
		e.advance(1)
	}
}

// take returns the row that seek found. Whoever decodes it checks it.
func (e *elements) take() ([]byte, error) {
	end, depth, quoted, done := 0, 0, false, false
	for {
		for in := e.unread; end < len(in) && !done; end++ {
			switch c := in[end]; {
			case c == '"':
				quoted = !quoted
			case quoted:
				if c == '\\' {
					end++
				}
			case c == '{' || c == '[':
				depth++
			case depth == 0 && (c == ',' || c == ']' || c == '\n'):
				end, done = end-1, true
			case c == '}' || c == ']':
				depth--
				done = depth <= 0
			}
		}
		if end > e.MaxRecord {
			return nil, e.tooLong()
		} else if done || e.eof && depth == 0 && !quoted {
			row := e.unread[:end]
			e.advance(end)
			e.lines += int64(bytes.Count(row, []byte("\n")))
			return row, nil
		} else if e.eof {
			return nil, errors.New("the file is cut off: it ends inside a JSON value")
		} else if err := e.fill(); err != nil {
			return nil, err
		}
	}
}

func (r *reader) readFreeform(parse parser) error {
	for e := (elements{scanner: &r.scanner}); ; {
		more, err := e.seek()
		if r.position, r.linesPassed = e.offset, e.lines; !more {
			return err
		}
		record, err := e.take()
		if r.step.BytesIn += e.offset - r.position; err == nil {
			err = r.deliver(parse, record)
		}
		if err != nil {
			return err
		}
	}
}
