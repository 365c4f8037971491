package delimited

import (
	"bytes"

	"github.com/mr2/mr2/internal/format/json"
)

// isFreeform reports whether the rows of JSON are not its lines.
func (s *scanner) isFreeform() (bool, error) {
	for {
		framing := json.FramingOf(s.unread, s.newline, s.eof, len(s.unread) == len(s.buffer))
		if framing != json.Unknown {
			return framing == json.Freeform, nil
		}
		if err := s.fill(); err != nil {
			return false, err
		}
	}
}

func (s *scanner) pass(n int) {
	s.lines += int64(bytes.Count(s.unread[:n], []byte("\n")))
	s.advance(n)
}

// seekRow moves to the start of the next row, and reports whether there is one.
func (s *scanner) seekRow(c *json.Cutter) (bool, error) {
	for {
		n, err := c.Skip(s.unread, s.eof)
		s.pass(n)
		if err != nil {
			return false, err
		}
		if len(s.unread) > 0 || s.eof {
			return len(s.unread) > 0, nil
		}
		if err := s.fill(); err != nil {
			return false, err
		}
	}
}

// takeRow returns the row that seekRow found.
func (s *scanner) takeRow(c *json.Cutter) ([]byte, error) {
	for {
		n, isWhole, err := c.Measure(s.unread, s.eof)
		switch {
		case n > s.MaxRecord:
			return nil, s.tooLong()
		case err != nil:
			return nil, err
		case isWhole:
			row := s.unread[:n]
			s.pass(n)
			return row, nil
		}
		if err := s.fill(); err != nil {
			return nil, err
		}
	}
}

func (r *reader) readFreeform(parse parser) error {
	s, cutter := &r.scanner, new(json.Cutter)
	for {
		more, err := s.seekRow(cutter)
		r.position, r.linesPassed = s.offset, s.lines
		if !more {
			return err
		}
		record, err := s.takeRow(cutter)
		r.step.BytesIn += s.offset - r.position
		if err != nil {
			return err
		}
		if err := r.deliver(parse, record); err != nil {
			return err
		}
	}
}
