package delimited

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"sync"

	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/json"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/storage"
	"github.com/mr2/mr2/internal/task"
)

var errBlank = errors.New("the line is empty")

// reader turns one split into rows.
type reader struct {
	*file
	scanner scanner
	quick   *quickParser // nil if the file does not suit one
	step    *task.Step
	filler  *dataset.Filler
	tally   *dataset.RejectTally
	// The current record starts at position, after linesPassed of the scanner's lines.
	position, linesPassed int64
	// firstLine returns the number of the scanner's first line.
	firstLine func() int64
}

func (r *reader) line() int64 { return r.firstLine() + r.linesPassed }

func (f *file) read(step *task.Step, split int, tally *dataset.RejectTally) (err error) {
	if f.Size < 0 && f.consumed.Swap(true) {
		return fmt.Errorf("%s is a pipe, and cannot be read again", f.Path)
	}
	t := step.Task
	tally.Reset()
	r := &reader{file: f, scanner: scanner{Dialect: f.Dialect, task: t, buffer: t.Buffer()}, step: step, tally: tally}
	if r.filler, err = f.target.NewFiller(&f.File, &t.Arena); err != nil {
		return err
	}
	opened, err := f.Open(t.Env.FS)
	if err != nil {
		return err
	}
	defer opened.Close() //nolint:errcheck // It was only read.
	r.firstLine = func() int64 { return 1 }
	t.Locate = func() string { return fmt.Sprintf("%s, line %d", f.Path, r.line()) }
	// A panic is blamed after the file is closed, so its line must be known by then.
	finished := false
	defer func() {
		if !finished {
			r.firstLine()
		}
	}()
	if f.head == nil {
		err = r.readWhole(opened)
	} else {
		err = r.readSplit(opened, split)
	}
	err, finished = step.Fail(err), true
	return err
}

func (r *reader) readWhole(opened storage.Reader) error {
	source, err := r.compression.open(opened, r.window)
	if err != nil {
		return err
	}
	defer source.Close() //nolint:errcheck // A decompressor reports its errors when it is read.
	h, err := r.scanner.readHead(source, r.filler.Unfilled(r.target.Shape.Leaves))
	if err != nil {
		r.linesPassed = max(0, r.scanner.lines-1)
		return err
	}
	return r.readRows(&h, math.MaxInt64)
}

func (r *reader) readSplit(opened io.ReaderAt, split int) error {
	s := &r.scanner
	end, err := r.seek(s, opened, split)
	start := s.offset
	r.firstLine = sync.OnceValue(func() int64 { return r.lineAt(opened, start, r.step.Task.Pages) })
	// The rest of a record that began in an earlier split is not ours.
	for quoted := r.startsQuoted != nil && r.startsQuoted[split]; quoted && err == nil && s.offset < end; {
		var line []byte
		line, _, err = s.next(false)
		quoted = endsInQuotes(line, r.Separator, true)
	}
	if err != nil {
		return err
	}
	return r.readRows(r.head, end)
}

func (r *reader) readRows(h *head, end int64) error {
	parse, err := r.newParser(h)
	s, q := &r.scanner, r.quick
	for windowEnd, loaded := s.offset, false; err == nil && s.offset < end; {
		if q != nil && s.offset >= windowEnd {
			var size int
			size, loaded = q.load(s.unread)
			windowEnd = s.offset + int64(size)
		}
		if loaded {
			q.skipTo(len(q.window) - int(windowEnd-s.offset))
			if err = r.readQuickly(q, end); err != nil || s.offset >= min(end, windowEnd) {
				continue
			}
		}
		err = r.readRow(parse)
	}
	if err == errNoMoreRows { //nolint:errorlint // It is never wrapped.
		return nil
	}
	return err
}

var errNoMoreRows = errors.New("no more rows")

func (r *reader) readRow(parse parser) error {
	s, step := &r.scanner, r.step
	r.position, r.linesPassed = s.offset, s.lines
	record, more, err := s.next(r.Syntax == CSV)
	if err != nil || !more {
		return cmp.Or(err, errNoMoreRows)
	}
	step.BytesIn += s.offset - r.position
	if err = parse(record, r.filler.Begin(len(record))); err == nil {
		return step.Send(schema.RefOf(&r.position), r.filler.Row)
	} else if r.Syntax != Lines && r.isBlank(record) { // It is no row, as it does not read as one.
		step.Counter(task.CounterName{Group: dataset.CounterGroup, Name: "blank lines"}).Add(1)
		return nil
	}
	return r.tally.Reject(step, r.Path, r.line, record, err)
}

type parser func(record []byte, base schema.Ref) error

func (r *reader) newParser(h *head) (parser, error) {
	shape, arena := r.target.Shape, &r.step.Task.Arena
	if r.Verbatim {
		r.step.Task.Input.Header, r.step.Task.Input.Separator = strings.Join(h.names, ""), r.Separator
		return func(record []byte, base schema.Ref) error {
			if base.SetText(arena.String(record)); r.isBlank(record) {
				return errBlank
			}
			return nil
		}, nil
	}
	switch r.Syntax {
	case Lines:
		r.quick = newQuickParser(&delimitedParser{fields: fields{Dialect: r.Dialect}, columns: shape.Leaves}, h, false)
		check := h.decoded || !r.Binary
		return func(record []byte, base schema.Ref) error {
			if base.SetText(arena.String(record)); check {
				return checkEncoding(record, h.decoded)
			}
			return nil
		}, nil
	case JSON:
		objects := &json.Reader{Style: &r.target.Style, Arena: arena}
		row := &schema.Type{Kind: schema.Struct, Go: shape.Go, Fields: r.filler.Unfilled(shape.Fields)}
		if shape.IsScalar && shape.Fields[0].Type.Kind == schema.Map {
			row = shape.Fields[0].Type
		}
		return func(record []byte, base schema.Ref) error {
			if len(record) == 0 {
				return errBlank
			}
			if err := checkEncoding(record, h.decoded); err != nil {
				return err
			}
			return objects.Read(record, row, base)
		}, nil
	}
	p := &delimitedParser{fields: fields{Dialect: r.Dialect}, columns: r.filler.Unfilled(shape.Leaves), style: &r.target.Style, arena: arena, decoded: h.decoded}
	var err error
	if h.names != nil {
		p.columns, err = arrange(p.columns, h.names)
		for i := range p.columns {
			p.columns[i].Name = h.names[i]
		}
	}
	r.quick = newQuickParser(p, h, shape.Schema != nil)
	return p.parse, err
}
