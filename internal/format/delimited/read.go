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
	"github.com/mr2/mr2/internal/task"
)

var errBlank = errors.New("the line is empty")

// reader turns one split into rows.
type reader struct {
	*file
	// Dialect is this reading's own, since a header can change it.
	*Dialect
	// name is the file's path, or that of a member of an archive.
	name string
	// isPacked is set if the file is compressed or in an archive.
	isPacked bool
	scanner  scanner
	quick    *quickParser // nil if the file does not suit one
	step     *task.Step
	filler   *dataset.Filler
	// The current record starts at position, after linesPassed of the scanner's lines.
	position, linesPassed int64
	// firstLine returns the number of the scanner's first line.
	firstLine func() int64
	outbox
}

func (r *reader) line() int64 {
	if r.isSending {
		return r.firstLine() + r.step.Task.Place
	}
	return r.firstLine() + r.linesPassed
}

func (f *file) read(step *task.Step, split int) (err error) {
	if f.Size < 0 && f.consumed.Swap(true) {
		return fmt.Errorf("%s is a pipe, and cannot be read again", f.Path)
	}
	t := step.Task
	r := &reader{file: f, Dialect: new(*f.Dialect), name: f.Path, step: step, isPacked: f.compression().Extension != ""}
	r.scanner = scanner{Dialect: r.Dialect, task: t, buffer: t.Buffer()}
	if r.filler, err = f.target.NewFiller(f.File, step); err != nil {
		return err
	}
	opened, err := f.Open(t.Env.FS)
	if err != nil {
		return err
	}
	defer opened.Close() //nolint:errcheck // It was only read.
	r.firstLine = func() int64 { return 1 }
	t.Locate = func() string { return fmt.Sprintf("%s, line %d", r.name, r.line()) }
	t.Line = func() (string, int64) { return r.name, r.line() }
	// A panic is blamed after the file is closed, so its line must be known by then.
	finished := false
	defer func() {
		if !finished {
			r.firstLine()
		}
	}()
	c := f.compression()
	switch {
	case f.head != nil:
		err = r.readSplit(opened, split)
	case c.Extension == zipExtension:
		err = r.readArchive(opened)
	default:
		err = r.readWhole(opened, c, f.Size)
	}
	err, finished = step.Fail(err), true
	return err
}

func (r *reader) readWhole(opened io.Reader, c Compression, size int64) error {
	if r.Parse == nil && tarName.MatchString(r.name) {
		return errTar
	}
	source, err := c.open(opened, r.window, size)
	if err != nil {
		return err
	}
	defer source.Close() //nolint:errcheck // A decompressor reports its errors when it is read.
	if r.Parse != nil {
		return r.readDocument(source)
	}
	h, err := r.scanner.readHead(source, wantedOf(r.target.Shape, r.filler))
	if err != nil {
		r.linesPassed = max(0, r.scanner.lines-1)
		return err
	} else if r.onlyHead != nil {
		r.onlyHead(&h)
		return nil
	}
	return r.readRows(&h, math.MaxInt64)
}

func (r *reader) readSplit(opened io.ReaderAt, split int) error {
	s := &r.scanner
	from, end := r.bounds(split)
	err := r.seek(s, opened, from, end)
	start := s.offset
	r.firstLine = sync.OnceValue(func() int64 { return r.lineAt(opened, start, r.step.Task.Pages) })
	// The rest of a record that began in an earlier split is not ours.
	for quoted := r.startsQuoted != nil && r.startsQuoted[split]; quoted && err == nil && s.offset < end; {
		var line []byte
		line, _, err = s.next(false)
		quoted = r.endsInQuotes(line, true)
	}
	if err != nil {
		return err
	}
	return r.readRows(r.head, end)
}

func (r *reader) readRows(h *head, end int64) error {
	parse, err := r.newParser(h)
	if err != nil {
		return err
	} else if h.freeform {
		err = r.readFreeform(parse)
	} else if r.Footer != nil {
		err = r.readAboveFooter(parse)
	} else {
		err = r.readLines(parse, end)
	}
	return cmp.Or(r.flush(), err)
}

func (r *reader) readLines(parse parser, end int64) (err error) {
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
	s := &r.scanner
	r.position, r.linesPassed = s.offset, s.lines
	record, more, err := s.next(r.Syntax == CSV)
	if err != nil || !more {
		return cmp.Or(err, errNoMoreRows)
	}
	r.step.BytesIn += s.offset - r.position
	return r.deliver(parse, record)
}

func (r *reader) deliver(parse parser, record []byte) (err error) {
	step := r.step
	if err = parse(record, r.filler.BeginAt(r.nextRow(), len(record))); err == nil {
		return r.add(len(record))
	} else if err := r.flush(); err != nil {
		return err
	} else if r.Syntax != Lines && r.isBlank(record) { // It is no row, as it does not read as one.
		step.Counter(task.CounterName{Group: dataset.CounterGroup, Name: "blank lines"}).Add(1)
		return nil
	}
	if r.target.Rejects == nil && r.isLast(record) {
		err = FooterHint(err, r.firstField(record))
	}
	return r.target.Reject(step, r.name, r.line, record, err)
}

type parser func(record []byte, base schema.Ref) error

func (r *reader) newParser(h *head) (parser, error) {
	shape, arena := r.target.Shape, &r.step.Task.Arena
	if r.Verbatim {
		r.step.Task.Input.Header, r.step.Task.Input.Separator = strings.Join(h.names, ""), r.Separator
		return func(record []byte, base schema.Ref) error {
			base.SetText(arena.String(record))
			if r.isBlank(record) {
				return errBlank
			}
			return nil
		}, nil
	}
	switch r.Syntax {
	case Lines:
		r.quick = newQuickParser(&delimitedParser{
			fields:  fields{Dialect: r.Dialect},
			columns: shape.Leaves,
			style:   r.filler.Style,
		}, h, false)
		check := h.decoded || !r.Binary
		return func(record []byte, base schema.Ref) error {
			base.SetText(arena.String(record))
			if check {
				return checkEncoding(record, h.decoded)
			}
			return nil
		}, nil
	case JSON:
		objects := json.NewDecoder(r.filler.Style, arena)
		row, own := json.RowType(shape, r.filler.Unfilled(shape.Fields))
		return func(record []byte, base schema.Ref) error {
			if len(record) == 0 {
				return errBlank
			}
			if err := checkEncoding(record, h.decoded); err != nil {
				return err
			}
			err := objects.Decode(record, row, base)
			if own { // It has overwritten the folders' values.
				r.filler.Fill(base)
			}
			return err
		}, nil
	}
	columns := wantedOf(shape, r.filler)
	p := &delimitedParser{
		fields:  fields{Dialect: r.Dialect},
		columns: columns.whole,
		style:   r.filler.Style,
		arena:   arena,
		decoded: h.decoded,
	}
	p.values = json.NewDecoder(p.style, arena)
	var err error
	if h.first != nil && p.suitsParts(h.first, columns.byParts, shape) {
		p.columns = columns.byParts
	} else if h.names != nil {
		p.columns, err = columns.arrange(h.names)
		for i := range p.columns {
			p.columns[i].Name = h.names[i]
		}
	}
	r.quick = newQuickParser(p, h, shape.Schema != nil)
	return p.parse, err
}
