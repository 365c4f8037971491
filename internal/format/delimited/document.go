package delimited

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/mr2/mr2/internal/schema"
)

// Document is one unpacked file, which a user's function turns into rows.
type Document struct {
	reader *reader
	source io.Reader
	// damage is the first error of a read. It fails the task, whatever the function makes of it.
	damage error
	// count is that of the rows so far, good or bad. line, if set, is where the user says that the next one is.
	count, line int64
	ended       bool
}

var errDocumentEnded = errors.New("the function that was given these rows has returned")

func (r *reader) readDocument(source io.Reader) error {
	d := &Document{reader: r, source: source}
	defer func() { d.ended = true }()
	t := r.step.Task
	t.Line = func() (string, int64) { return r.name, d.place() }
	t.Locate = d.locate
	var content io.Reader = readerFunc(d.read)
	if r.Charset != nil {
		content = transform.NewReader(content, unicode.BOMOverride(r.Charset.NewDecoder()))
	}
	err := r.Parse(bufio.NewReaderSize(content, readAhead), d)
	if err == nil && r.isPacked { // A checksum comes last, and the function may have stopped before it.
		_, err = io.Copy(io.Discard, readerFunc(d.read))
	}
	if err = cmp.Or(d.damage, err); err != nil {
		return err
	}
	t.Locate = func() string { return r.name }
	return t.Poll()
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func (d *Document) read(p []byte) (int, error) {
	if d.ended {
		return 0, errDocumentEnded
	}
	if err := cmp.Or(d.damage, d.reader.step.Task.Poll()); err != nil {
		return 0, err
	}
	n, err := d.source.Read(p)
	d.reader.step.BytesIn += int64(n)
	if err != nil && err != io.EOF { // A wrapped EOF is a cut-off file.
		d.damage = fmt.Errorf("the file is damaged, cut off or unreadable: %w", err)
		return n, d.damage
	}
	return n, err
}

func (d *Document) place() int64 { return cmp.Or(d.line, d.count+1) }

func (d *Document) locate() string {
	if d.line != 0 {
		return fmt.Sprintf("%s, line %d", d.reader.name, d.line)
	}
	return fmt.Sprintf("%s, row %d", d.reader.name, d.place())
}

// Name returns the file's path, or that of a member of an archive.
func (d *Document) Name() string { return d.reader.name }

// SetLine says where the next rows are.
func (d *Document) SetLine(line int64) { d.line = line }

// Send passes on the row at an address.
func (d *Document) Send(row schema.Ref) error {
	return d.take(func(r *reader) error {
		shape := r.target.Shape
		if shape.Schema != nil {
			if err := shape.CheckRow(row); err != nil {
				return err
			}
		}
		r.filler.Fill(shape.Base(row))
		r.position = d.count
		return r.step.Send(schema.RefOf(&r.position), row)
	})
}

// Reject sets a bad row aside, or fails the task.
func (d *Document) Reject(text string, cause error) error {
	return d.take(func(r *reader) error { return r.target.Reject(r.step, r.name, d.place, []byte(text), cause) })
}

// take handles one row. An error sticks to the task, so ignoring it loses nothing.
func (d *Document) take(handle func(*reader) error) error {
	if d.ended {
		return errDocumentEnded
	}
	step := d.reader.step
	if !step.Enter() {
		return step.Collide()
	}
	defer step.Leave()
	if err := step.Fail(cmp.Or(d.damage, step.Task.Poll())); err != nil { // What was read before the damage may be half a row.
		return err
	}
	err := step.Fail(handle(d.reader))
	d.count++
	return err
}

// Emit is Send for a row of the type that the source has.
func Emit[T any](d *Document, row *T) error { return d.Send(schema.RefOf(row)) }
