package delimited

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/samber/lo"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

const (
	utf8Mark = "\xEF\xBB\xBF"
	// headSize is how much of a file shows how its lines end.
	headSize = 16 << 10
)

// head is what the start of a file says about all of it.
type head struct {
	newline []byte
	// decoded is set if the text was converted from another character set.
	decoded bool
	// freeform is set for JSON whose rows are not lines.
	freeform bool
	// names is the header, and dataStart the offset after it.
	names     []string
	dataStart int64
	// first is the first record, if that decides the file's layout.
	first []byte
}

func hasUTF16Mark(start []byte) bool {
	return bytes.HasPrefix(start, []byte{0xFF, 0xFE}) || bytes.HasPrefix(start, []byte{0xFE, 0xFF})
}

// readHead starts the scanner on a whole file, and leaves it at the first row.
func (s *scanner) readHead(file io.Reader, columns wanted) (h head, _ error) {
	peeker := bufio.NewReaderSize(file, magicSize)
	start, err := peeker.Peek(magicSize)
	if err != nil && err != io.EOF { //nolint:errorlint // A wrapped EOF is a cut-off file.
		return h, fmt.Errorf("the file is damaged, cut off or unreadable: %w", err)
	}
	if err := checkNotPacked(start); err != nil && !strings.EqualFold(s.Decompress, "none") {
		return h, err
	}
	s.source, s.newline = peeker, []byte(cmp.Or(s.Terminator, "\n"))
	if h.decoded = s.Charset != nil || hasUTF16Mark(start); h.decoded {
		s.source = transform.NewReader(peeker, unicode.BOMOverride(cmp.Or(s.Charset, unicode.UTF8).NewDecoder()))
	}
	for !s.eof && len(s.unread) < headSize && !bytes.Contains(s.unread, s.newline) {
		if err := s.fill(); err != nil {
			return h, err
		}
	}
	first := s.unread[:min(len(s.unread), headSize-1)]
	if s.Terminator == "" && !bytes.Contains(s.unread[:min(len(s.unread), headSize)], s.newline) && bytes.IndexByte(first, '\r') >= 0 {
		s.newline = []byte{'\r'}
	}
	if bytes.HasPrefix(s.unread, []byte(utf8Mark)) {
		s.advance(len(utf8Mark))
	}
	if err := s.followSeparatorLine(); err != nil {
		return h, err
	}
	for range s.SkipLines {
		if _, more, err := s.next(false); err != nil || !more {
			return h, err
		}
	}
	err = nil
	if s.Header {
		h.names, err = s.readHeader(columns)
	} else if s.Syntax == JSON {
		h.freeform, err = s.isFreeform()
	} else if columns.byParts != nil && s.Syntax != Lines {
		h.first, err = s.firstRecord()
	}
	h.newline, h.dataStart = s.newline, s.offset
	return h, err
}

// nextFilled returns the next record that is not blank, or nil.
func (s *scanner) nextFilled() ([]byte, error) {
	for {
		record, more, err := s.next(s.Syntax == CSV)
		if err != nil || !more || !s.isBlank(record) {
			return record, err
		}
	}
}

func (d *Dialect) splitNames(record []byte) (names []string, err error) {
	for f := (fields{Dialect: d, rest: record}); !f.done && len(names) <= schema.MaxColumns; {
		name, _, err := f.next()
		if err != nil {
			return nil, fmt.Errorf("in the header: %w", err)
		}
		names = append(names, string(name))
	}
	if len(names) > schema.MaxColumns {
		return nil, fmt.Errorf("the header has more than the limit of %d columns", schema.MaxColumns)
	}
	return names, nil
}

// linesSearched is how far below a bad header the real one is looked for.
const linesSearched = 20

func (s *scanner) readHeader(columns wanted) ([]string, error) {
	record, err := s.nextFilled()
	if err != nil || record == nil {
		return nil, err
	}
	record = bytes.Clone(record)
	if !s.eof && !bytes.Contains(s.unread, s.newline) && len(s.unread) < len(s.buffer) {
		if err := s.fill(); err != nil {
			return nil, err
		}
	}
	firstRow, _, _ := bytes.Cut(bytes.TrimLeft(s.unread, "\r\n"), s.newline)
	s.followHeader(record, firstRow, columns)
	if s.Verbatim {
		return []string{string(record)}, nil
	}
	names, mismatch := s.matchNames(record, columns)
	if mismatch == nil {
		return names, nil
	}
	if s.LooseHeader && len(names) == len(columns.whole) && !s.headerFollows(columns) {
		return lo.Map(columns.whole, func(c schema.Field, _ int) string { return c.Name }), nil
	}
	line, hint := s.lines, s.SeparatorHint(record, len(names))
	defer func() { s.lines = line }()
	for range linesSearched {
		later, err := s.nextFilled()
		if err != nil || later == nil {
			break
		}
		if _, err := s.matchNames(later, columns); err == nil {
			return nil, fmt.Errorf("%w; line %d looks like the header, so skip the %d above it", mismatch, s.lines, s.lines-1)
		}
	}
	if hint == "" && !s.LooseHeader {
		hint = "; " + text.MarkOptional
		if LooksLikeRow(names) {
			hint += "; if the file has no header, leave out files.Header"
		}
	}
	return nil, fmt.Errorf("%w%s", mismatch, hint)
}

// headerFollows looks among the next lines without taking them.
func (s *scanner) headerFollows(columns wanted) bool {
	return slices.ContainsFunc(lo.Slice(bytes.SplitN(s.unread, s.newline, linesSearched+1), 0, linesSearched), func(line []byte) bool {
		_, err := s.matchNames(line, columns)
		return err == nil
	})
}

func (d *Dialect) matchNames(record []byte, columns wanted) ([]string, error) {
	names, err := d.splitNames(record)
	if err == nil {
		_, err = columns.arrange(names)
	}
	return names, err
}

// wanted lists the columns that a file must fill.
type wanted struct {
	whole []schema.Field
	// byParts, if set, has a column for each part of a value such as a sql.NullString, as older files do.
	byParts []schema.Field
}

func wantedOf(shape *schema.Shape, filler *dataset.Filler) wanted {
	w := wanted{whole: filler.Unfilled(shape.Flat()), byParts: filler.Unfilled(shape.FlatParts())}
	if slices.Equal(w.whole, w.byParts) {
		w.byParts = nil
	}
	return w
}

func (w wanted) arrange(names []string) ([]schema.Field, error) {
	if w.byParts != nil {
		if arranged, err := Arrange(w.byParts, names); err == nil && lo.CountBy(arranged, isWanted) == len(w.byParts) {
			return arranged, nil
		}
	}
	return Arrange(w.whole, names)
}

// Named returns the name of column i of a header, from 0. One that has none is column1, column2 and so on.
func Named(name string, i int) string {
	return cmp.Or(strings.TrimSpace(name), fmt.Sprint("column", i+1))
}

func isWanted(c schema.Field) bool { return c.Type != nil }

// Arrange returns the column for each name of a header, or a zero one for a name that is not wanted.
func Arrange(columns []schema.Field, names []string) ([]schema.Field, error) {
	arranged, finder := make([]schema.Field, len(names)), text.NewFinder(lo.Map(wantedRepeats(columns, names), Named))
	for n, column := range columns {
		i, err := finder.Find(column)
		switch {
		case err != nil:
			return nil, fmt.Errorf("in the header: %w", err)
		case i < 0 && (!column.Optional || n == len(columns)-1 && !slices.ContainsFunc(arranged, isWanted)):
			return nil, fmt.Errorf("the header %s has no column %q", text.Quote([]byte(strings.Join(names, ", "))), column.Name)
		case i < 0:
		case arranged[i].Type != nil:
			return nil, fmt.Errorf("the header's %q stands for both %q and %q", names[i], arranged[i].Name, column.Name)
		default:
			arranged[i] = column
		}
	}
	return arranged, nil
}

// HeaderOf returns the names in a file's header. Of an archive it takes those of every member.
func (d *Dialect) HeaderOf(job *task.Job, input *dataset.File) (names []string, _ error) {
	f := &file{File: input, Dialect: d, splitSize: math.MaxInt64}
	f.target = &dataset.Target{Shape: lo.Must(schema.NewShape(reflect.TypeFor[struct{}](), nil, ""))}
	f.onlyHead = func(h *head) { names = append(names, Distinct(h.names)...) }
	if err := f.inspect(job); err != nil {
		return nil, err
	}
	split := f.split(0)
	err := job.Parallel(1, split.Need, func(t *task.Task, _ int) error { return split.Read(t.Current) })
	return names, err
}
