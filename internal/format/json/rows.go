package json

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/mr2/mr2/internal/format/text"
)

const space = " \t\r\n"

// Framing is how a file's rows are set apart.
type Framing int

// The framings.
const (
	// Unknown is the answer for too short a start.
	Unknown Framing = iota
	// Lines has an object on each line.
	Lines
	// Freeform is an array, or objects that are spread over lines. A [Cutter] finds its rows.
	Freeform
)

// FramingOf judges by a file's start. With isWhole or isFull, which say that no more of it can be had, the answer is not Unknown.
func FramingOf(start, newline []byte, isWhole, isFull bool) Framing {
	start = bytes.TrimLeft(start, space)
	has := func(prefix string) bool { return bytes.HasPrefix(start, []byte(prefix)) }
	switch {
	case len(start) < 3 && !isWhole && !isFull:
		return Unknown
	case has("[") || has("{\n") || has("{\r"):
		return Freeform
	case !has("{"):
		return Lines
	}
	// The first object must go on past its line as valid JSON. A broken line is only a bad row.
	var first stdjson.RawMessage
	err := stdjson.NewDecoder(bytes.NewReader(start)).Decode(&first)
	isWrapped := err == nil && bytes.Contains(first, newline)
	if errors.Is(err, io.ErrUnexpectedEOF) && !isWhole {
		if !isFull {
			return Unknown
		}
		isWrapped = bytes.Count(start, newline) > 2 // A broken line can swallow the one after it, but not two.
	}
	if isWrapped {
		return Freeform
	}
	return Lines
}

// Cutter cuts JSON into rows: the elements of each outermost array, and any other outermost value.
// It only counts brackets, so that a row with a fault can be set aside and the next one read. A validating decoder would stop there.
type Cutter struct {
	inArray bool
	// last is the latest bracket or comma of the array, or 0 after an element.
	last byte

	// These are the progress through a row whose end has not been seen.
	end, depth int
	quoted     bool
}

// Skip returns how many bytes lie before the next row, which are all of them if none starts. With isLast, no more follow.
func (c *Cutter) Skip(in []byte, isLast bool) (int, error) {
	for i, b := range in {
		switch {
		case b == '\n' || b == ' ' || b == '\t' || b == '\r':
		case b == '[' && !c.inArray, b == ']' && c.inArray && c.last != ',', b == ',' && c.inArray && c.last == 0:
			c.inArray, c.last = b != ']', b
		case b == ',' || b == ']' || b == '}' || c.inArray && c.last == 0:
			return i, fmt.Errorf("invalid JSON: found %s between rows", text.Quote(in[i:]))
		default:
			*c = Cutter{inArray: c.inArray}
			return i, nil
		}
	}
	if isLast && c.inArray {
		return len(in), errors.New("the file is cut off: it ends inside a JSON array")
	}
	return len(in), nil
}

// Measure returns the length of the row that in starts with, as Skip found it. If that is not whole, call it again with more.
func (c *Cutter) Measure(in []byte, isLast bool) (length int, isWhole bool, err error) {
	end, depth, quoted := c.end, c.depth, c.quoted
	for ; end < len(in); end++ {
		b := in[end]
		switch {
		case b == '"':
			quoted = !quoted
		case quoted:
			if b == '\\' {
				end++
			}
		case b == '{' || b == '[':
			depth++
		case depth == 0 && (b == ',' || b == ']' || b == '\n'):
			return end, true, nil
		case b == '}' || b == ']':
			depth--
			if depth <= 0 {
				return end + 1, true, nil
			}
		}
	}
	c.end, c.depth, c.quoted = end, depth, quoted
	if isLast && (depth != 0 || quoted) {
		return end, false, errors.New("the file is cut off: it ends inside a JSON value")
	}
	return end, isLast, nil
}
