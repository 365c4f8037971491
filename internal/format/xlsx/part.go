package xlsx

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"unicode/utf16"

	"github.com/mr2/mr2/internal/task"
)

// part is the XML of one member of a workbook's archive.
type part struct {
	decoder *xml.Decoder
	content io.ReadCloser
	task    *task.Task
	// held counts the bytes since the caller last dropped what it had read.
	held int
}

// largeRecord is the size from which a row must be allowed by the budget.
const largeRecord = 256 << 10

func damaged(err error) error { return fmt.Errorf("the workbook is damaged or cut off: %w", err) }

func (p *part) Read(buffer []byte) (int, error) {
	n, err := p.content.Read(buffer)
	p.held += n
	if p.held > largeRecord {
		if err := p.task.AllowRecord(p.held); err != nil {
			return 0, refusal{err}
		}
	}
	if err := p.task.Poll(); err != nil {
		return 0, refusal{err}
	}
	return n, err
}

// refusal is an error that says nothing against the file.
type refusal struct{ error }

// walk calls visit for each element of a member that visit has not itself consumed. It reads to the end, where the checksum is.
func walk(t *task.Task, member *zip.File, visit func(p *part, element xml.StartElement) error) error {
	content, err := member.Open()
	if err != nil {
		return damaged(err)
	}
	defer content.Close() //nolint:errcheck // It was only read.
	p := &part{content: content, task: t}
	p.decoder = xml.NewDecoder(p)
	for isEmpty := true; ; {
		p.held = 0
		token, err := p.decoder.Token()
		if err == io.EOF && !isEmpty { //nolint:errorlint // A wrapped EOF is a cut-off file.
			return nil
		} else if err != nil {
			return blame(err)
		}
		if element, ok := token.(xml.StartElement); ok {
			isEmpty = false
			if err := visit(p, element); err != nil {
				return err
			}
		}
	}
}

func blame(err error) error {
	if r, ok := errors.AsType[refusal](err); ok {
		return r.error
	}
	return damaged(err)
}

// children calls visit for each element inside the current one. visit must consume it.
func (p *part) children(visit func(element xml.StartElement) error) error {
	for {
		token, err := p.decoder.Token()
		if err != nil {
			return blame(err)
		}
		switch token := token.(type) {
		case xml.StartElement:
			if err := visit(token); err != nil {
				return err
			}
		case xml.EndElement:
			return nil
		}
	}
}

func (p *part) skip() error {
	if err := p.decoder.Skip(); err != nil {
		return blame(err)
	}
	return nil
}

// appendText consumes an element that holds only text.
func (p *part) appendText(dst []byte) ([]byte, error) {
	for {
		token, err := p.decoder.Token()
		if err != nil {
			return dst, blame(err)
		}
		switch token := token.(type) {
		case xml.CharData:
			dst = append(dst, token...)
		case xml.StartElement:
			return dst, damaged(fmt.Errorf("a value holds the element %s", token.Name.Local))
		case xml.EndElement:
			return dst, nil
		}
	}
}

// appendString consumes a string, which may be in runs of several fonts. Its phonetic guide is no part of it.
func (p *part) appendString(dst []byte) ([]byte, error) {
	var visit func(element xml.StartElement) error
	inRun := false
	visit = func(element xml.StartElement) (err error) {
		start := len(dst)
		switch {
		case element.Name.Local == "t":
			dst, err = p.appendText(dst)
			dst = append(dst[:start], unescape(dst[start:])...)
		case element.Name.Local == "r" && !inRun:
			inRun = true
			err = p.children(visit)
			inRun = false
		default:
			err = p.skip()
		}
		return err
	}
	err := p.children(visit)
	return dst, err
}

var escapes = regexp.MustCompile(`(_x[0-9A-Fa-f]{4}_)+`)

// unescape restores the characters that XML cannot hold, such as _x000D_.
func unescape(s []byte) []byte {
	if !bytes.Contains(s, []byte("_x")) {
		return s
	}
	return escapes.ReplaceAllFunc(s, func(run []byte) []byte {
		var units []uint16
		for escape := range slices.Chunk(run, len("_x000D_")) {
			unit, _ := strconv.ParseUint(string(escape[2:6]), 16, 16) // The pattern has checked it.
			units = append(units, uint16(unit))
		}
		return []byte(string(utf16.Decode(units)))
	})
}

func attribute(element xml.StartElement, name string) string {
	for _, a := range element.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}
