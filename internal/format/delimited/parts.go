package delimited

import (
	"bytes"

	"github.com/mr2/mr2/internal/schema"
)

// A file has one layout. That of the first release has a field for each part of a value such as a
// sql.NullString. With no header to say so, the first row decides.

// firstRecord returns a copy of the next record that is not blank, without taking it. It returns nil for none.
func (s *scanner) firstRecord() ([]byte, error) {
	if !s.eof && len(s.unread) < headSize && len(s.unread) < len(s.buffer) {
		if err := s.fill(); err != nil {
			return nil, err
		}
	}
	start, end, quoted := 0, 0, false
	for line := range bytes.SplitSeq(s.unread, s.newline) {
		end += len(line)
		quoted = s.Syntax == CSV && s.endsInQuotes(line, quoted)
		record := bytes.TrimSuffix(s.unread[start:end], []byte("\r"))
		if !quoted && !s.isBlank(record) {
			return bytes.Clone(record), nil
		}
		end += len(s.newline)
		if !quoted {
			start = end
		}
	}
	return nil, nil
}

// suitsParts reports whether a record reads only by its parts, with its flags as that release wrote them.
func (p *delimitedParser) suitsParts(record []byte, parts []schema.Field, shape *schema.Shape) bool {
	byParts, row := *p, shape.Renew(schema.New(shape.Go), p.arena, len(record))
	byParts.columns = parts
	if p.parse(record, row) == nil || byParts.parse(record, row) != nil {
		return false
	}
	texts, _ := p.splitNames(record) // It has just been parsed.
	for i, text := range texts[:min(len(texts), len(parts))] {
		if parts[i].Type.Kind == schema.Bool && text != "true" && text != "false" {
			return false
		}
	}
	return true
}
