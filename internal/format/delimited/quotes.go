package delimited

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"io"

	"github.com/mr2/mr2/internal/task"
)

// findQuotes makes splitting CSV exact. A line starts either inside a quoted
// field or not, so each split is scanned both ways at once, and chaining the
// outcomes tells which way each one really starts.
func findQuotes(job *task.Job, files []*file) error {
	var probes []task.Probe
	for _, f := range files {
		for i := range f.splitCount() - 1 {
			probes = append(probes, quoteProbe{f.descriptor(i), f.Terminator, f.MaxRecord, f.Backslashes})
		}
	}
	outcomes, err := job.Probe(probes)
	if err != nil {
		return err
	}
	for _, f := range files {
		state := byte(outsideQuotes)
		for range f.splitCount() - 1 {
			f.startsQuoted = append(f.startsQuoted, state == insideQuotes)
			state, outcomes = outcomes[0][state], outcomes[1:]
		}
		f.startsQuoted = append(f.startsQuoted, state == insideQuotes)
	}
	return nil
}

const outsideQuotes, insideQuotes = 0, 1

// quoteProbe answers how a split ends, for each way that it may start.
type quoteProbe struct {
	Split       descriptor
	Terminator  string
	MaxRecord   int
	Backslashes bool
}

func init() { gob.Register(quoteProbe{}) }

// Run tries the split's tail first. A few quoted fields bring both ways into step, and then nothing before them matters.
func (p quoteProbe) Run(t *task.Task) ([]byte, error) {
	const maxTail = 64 << 10
	f := p.Split.file(&Dialect{Syntax: CSV, Terminator: p.Terminator, MaxRecord: p.MaxRecord, Backslashes: p.Backslashes}, nil)
	start, end := f.bounds(p.Split.Index)
	var outside, inside bool
	err := f.using(t, func(opened io.ReaderAt, s *scanner) (err error) {
		if outside, inside, err = f.followQuotes(s, opened, end-min(maxTail, (end-start)/4), end); err == nil && outside != inside {
			outside, inside, err = f.followQuotes(s, opened, start, end)
		}
		return err
	})
	state := map[bool]byte{false: outsideQuotes, true: insideQuotes}
	return []byte{outsideQuotes: state[outside], insideQuotes: state[inside]}, err
}

// followQuotes reports whether the lines that begin between two offsets end in quotes, if they start outside them and if inside.
func (f *file) followQuotes(s *scanner, opened io.ReaderAt, start, end int64) (outside, inside bool, err error) {
	inside, err = true, f.seek(s, opened, start, end)
	for more := true; more && err == nil && s.offset < end; {
		var line []byte
		lineStart := s.offset
		if line, more, err = s.next(false); err != nil {
			return false, false, fmt.Errorf("%s, line %d: %w", f.Path, f.lineAt(opened, lineStart, s.task.Pages), err)
		}
		if bytes.IndexByte(line, '"') >= 0 {
			outside, inside = f.endsInQuotes(line, outside), f.endsInQuotes(line, inside)
		} else { // Pass all lines before the next quote. In a file that splits, they end in one byte.
			unquoted, _, _ := bytes.Cut(s.unread[:max(0, min(int64(len(s.unread)), end-s.offset))], []byte{'"'})
			s.advance(bytes.LastIndexByte(unquoted, s.newline[0]) + 1)
		}
	}
	return outside, inside, err
}
