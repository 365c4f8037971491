package delimited

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/mr2/mr2/internal/base/pool"
	"github.com/mr2/mr2/internal/task"
)

// scanner cuts a stream into records, in place.
type scanner struct {
	*Dialect
	task   *task.Task
	source io.Reader
	buffer []byte
	unread []byte // in buffer
	eof    bool
	// newline ends a line. A CR before an LF belongs to it, unless the dialect names the terminator.
	newline []byte
	// offset is that of unread in the stream, and lines counts those before it.
	offset, lines int64
}

// fill reads more, keeping what is unread.
func (s *scanner) fill() error {
	if len(s.unread) == len(s.buffer) {
		if len(s.unread) > s.MaxRecord+len(s.newline) {
			return s.tooLong()
		}
		if err := s.task.AllowRecord(len(s.unread)); err != nil {
			return s.measure(err)
		}
		limit := min(s.MaxRecord, int(s.task.Env.Pool.MaxRecord())) + len(s.newline) + 1
		s.buffer = make([]byte, max(len(s.buffer)+1, min(2*len(s.buffer), limit)))
	}
	kept := copy(s.buffer, s.unread)
	n, err := s.source.Read(s.buffer[kept:])
	s.unread = s.buffer[:kept+n]
	if s.eof = err == io.EOF; err != nil && !s.eof { // A wrapped EOF is a cut-off file.
		return fmt.Errorf("the file is damaged, cut off or unreadable: %w", err)
	}
	return s.task.Poll()
}

func (s *scanner) tooLong() error {
	hint := ""
	if s.Syntax == CSV {
		hint = "; is a quote left open?" + s.backslashHint(s.unread)
	}
	return fmt.Errorf("the record is longer than the limit of %s, which MaxRecordSize raises%s", pool.Size(int64(s.MaxRecord)), hint)
}

// measure reads on to the end of a line that does not fit the budget, to name the budget that it needs.
func (s *scanner) measure(cause error) error {
	if !errors.Is(cause, pool.ErrBudget) {
		return cause
	}
	start := s.offset
	s.offset, s.unread = s.offset+int64(len(s.unread)), nil
	if err := s.skipLine(start + int64(s.MaxRecord+len(s.newline)+1)); err != nil {
		return err
	}
	if s.offset-start > int64(s.MaxRecord+len(s.newline)+1) {
		return s.tooLong()
	}
	return s.task.Env.Pool.CheckRecord(s.offset - start)
}

// skipLine moves past the next newline, or past limit, without keeping the line.
func (s *scanner) skipLine(limit int64) error {
	for s.offset <= limit {
		if i := bytes.Index(s.unread, s.newline); i >= 0 {
			s.advance(i + len(s.newline))
			return nil
		}
		s.advance(len(s.unread))
		if s.eof {
			return nil
		}
		if err := s.fill(); err != nil {
			return err
		}
	}
	return nil
}

func (s *scanner) advance(n int) {
	s.unread = s.unread[n:]
	s.offset += int64(n)
}

// next returns the next line or, with quotes, the next record of CSV. It reports false at the end.
func (s *scanner) next(quotes bool) ([]byte, bool, error) {
	lineStart, searched, quoted := 0, 0, false
	for {
		var end int
		if len(s.newline) == 1 {
			end = bytes.IndexByte(s.unread[searched:], s.newline[0])
		} else {
			end = bytes.Index(s.unread[searched:], s.newline)
		}
		after := searched + end + len(s.newline)
		switch {
		case end >= 0:
			end += searched
		case !s.eof:
			searched = max(lineStart, len(s.unread)-len(s.newline)+1)
			if err := s.fill(); err != nil {
				return nil, false, err
			}
			continue
		case len(s.unread) == 0:
			return nil, false, nil
		default:
			end, after = len(s.unread), len(s.unread)
		}
		s.lines++
		if quoted = quotes && s.endsInQuotes(s.unread[lineStart:end], quoted); quoted {
			lineStart, searched = after, after
			if end == after {
				return nil, false, errors.New("a quoted field is still open at the end of the file" + s.backslashHint(s.unread))
			}
			continue
		}
		record := s.unread[:end]
		s.advance(after)
		if end > 0 && record[end-1] == '\r' && s.Terminator == "" {
			record = record[:end-1]
		}
		if len(record) > s.MaxRecord {
			return nil, false, s.tooLong()
		}
		return record, true, nil
	}
}
