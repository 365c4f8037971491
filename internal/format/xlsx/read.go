package xlsx

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/delimited"
	"github.com/mr2/mr2/internal/format/json"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// reader turns the rows of one sheet into a source's.
type reader struct {
	*delimited.Dialect
	*workbook
	path   string
	target *dataset.Target
	step   *task.Step
	filler *dataset.Filler
	// wanted are the fields to fill, and columns has one for each of the sheet's, or a zero one. It is nil until the header is read.
	wanted, columns []schema.Field
	// badHeader is the error of the first row, while a better one is looked for.
	badHeader error
	// skippedHeader is the number of a skipped row that looks like the header, and skippedRows is set if others were skipped below it.
	skippedHeader int64
	skippedRows   bool
	// held are the latest rows, if they could be the footer.
	held []*row
	// number is that of the row in hand.
	number int64
	// plain reads the cells that have a type, to which no layout applies, and fields those that are text.
	plain     text.Style
	fields    *json.Decoder
	formatted []byte
}

func (r *reader) read(w *workbook, file *dataset.File) (err error) {
	t := r.step.Task
	r.workbook = w
	if r.filler, err = r.target.NewFiller(file, r.step); err != nil {
		return err
	}
	r.plain = text.Style{Zone: r.filler.Style.Zone, OnShift: r.filler.Style.OnShift}
	r.fields = json.NewDecoder(r.filler.Style, &t.Arena)
	r.wanted = r.filler.Unfilled(r.target.Shape.Flat())
	if !r.Header {
		r.columns = r.wanted
	}
	t.Locate = func() string { return fmt.Sprintf("%s, sheet %q, row %d", r.path, w.sheet.name, max(1, r.number)) }
	t.Line = func() (string, int64) { return r.path, r.number }
	var current row
	err = w.eachRow(&current, func() error { return r.take(&current) })
	if len(r.held) > 0 {
		r.step.Counter(task.CounterName{Group: dataset.CounterGroup, Name: "footer lines"}).Add(int64(len(r.held)))
	}
	return cmp.Or(err, r.headerError())
}

func (r *reader) take(current *row) error {
	switch {
	case current.number <= int64(r.SkipLines):
		r.noteSkipped(current)
		return nil
	case r.Header && r.columns == nil:
		return r.readHeader(current)
	}
	keep := 0
	if r.Footer != nil && r.Footer.Matches(firstText(current)) {
		keep, current = delimited.MaxFooter, clone(current)
	}
	r.held = append(r.held, current)
	due := max(0, len(r.held)-keep)
	for _, row := range r.held[:due] {
		if err := r.deliver(row); err != nil {
			return err
		}
	}
	r.held = slices.Delete(r.held, 0, due)
	return nil
}

func (r *reader) noteSkipped(current *row) {
	if r.skippedHeader > 0 {
		r.skippedRows = true
	} else if r.Header {
		if _, err := delimited.Arrange(r.wanted, r.texts(current)); err == nil {
			r.skippedHeader = current.number
		}
	}
}

func firstText(r *row) string {
	first, _ := lo.Find(r.cells, func(c cell) bool { return !c.isBlank() })
	return strings.TrimSpace(string(first.value))
}

func clone(r *row) *row {
	cells := slices.Clone(r.cells)
	for i := range cells {
		cells[i].value = bytes.Clone(cells[i].value)
	}
	return &row{number: r.number, cells: cells}
}

// rowsSearched is how far below a bad header the real one is looked for.
const rowsSearched = 20

func (r *reader) readHeader(current *row) error {
	names := r.texts(current)
	columns, err := delimited.Arrange(r.wanted, names)
	switch {
	case err == nil && r.badHeader != nil:
		return fmt.Errorf("%w; row %d looks like the header, so give files.SkipLines(%d)", r.badHeader, current.number, current.number-1)
	case err == nil:
		for i := range columns {
			columns[i].Name = names[i]
		}
		r.columns = columns
	case r.badHeader == nil:
		r.badHeader, r.number = err, current.number
	case current.number > r.number+rowsSearched:
		return r.headerError()
	}
	return nil
}

func (r *reader) headerError() error {
	if r.columns == nil && r.skippedRows {
		return fmt.Errorf("row %d looks like the header, but files.SkipLines(%d) skips it and every row", r.skippedHeader, r.SkipLines)
	} else if r.badHeader == nil {
		return nil
	}
	return fmt.Errorf("%w; %s", r.badHeader, text.MarkOptional)
}

func (r *reader) deliver(current *row) error {
	r.number = current.number
	size := lo.SumBy(current.cells, func(c cell) int { return len(c.value) })
	if size > largeRecord { // Shared strings make a row larger than its XML.
		if err := r.task.AllowRecord(size); err != nil {
			return err
		}
	}
	err := r.fill(current, r.filler.Begin(size))
	if err == nil {
		return r.step.Send(schema.RefOf(new(r.number)), r.filler.Row)
	}
	if i, _ := text.FieldNamed(firstText(current), r.wanted); i >= 0 && !r.Header {
		err = fmt.Errorf("%w; if this row is the header, give files.Header", err)
	} else if r.target.Rejects == nil && r.Footer == nil && strings.Contains(strings.ToLower(firstText(current)), "total") {
		err = fmt.Errorf("%w; if this row is a footer, the option files.Footer skips it, given %q", err, firstText(current))
	}
	line := strings.Join(r.texts(current), "\t")
	return r.target.Reject(r.step, r.path, func() int64 { return r.number }, []byte(line), err)
}

func (r *reader) fill(current *row, base schema.Ref) error {
	cells := current.cells
	for i := range r.columns {
		var c cell
		if len(cells) > 0 && cells[0].column == i {
			c, cells = cells[0], cells[1:]
		}
		if column := &r.columns[i]; column.Type != nil {
			if err := r.store(c, column, base.Add(column.Offset)); err != nil {
				return text.InColumn(column.Name, fmt.Errorf("%s: %w", r.reference(i), err))
			}
		}
	}
	if extra, found := lo.Find(cells, func(c cell) bool { return !c.isBlank() }); found && !r.Header {
		return fmt.Errorf("%s is past the %d columns expected", r.reference(extra.column), len(r.columns))
	}
	return nil
}

func (r *reader) reference(column int) string {
	return fmt.Sprintf("cell %s!%s%d", r.sheet.name, lettersOf(column), r.number)
}

func (r *reader) store(c cell, column *schema.Field, at schema.Ref) (err error) {
	t := column.Type
	isNull := len(c.value) == 0 || string(c.value) == r.Null || c.isBlank() && !t.IsString()
	switch {
	case c.kind == formulaCell:
		return errors.New("its formula has no stored value: open the workbook in a spreadsheet, and save it")
	case isNull && (t.AllowsNull() || column.Optional && !t.IsString()):
		t.Clear(at)
		return nil
	case c.kind == errorCell:
		return delimited.NullHint(fmt.Errorf("it holds the error %s", c.value), c.value, column)
	case isNull && !t.IsString():
		return text.ErrNull
	case c.kind == textCell:
		return delimited.NullHint(r.fields.ParseField(c.value, t, at), c.value, column)
	}
	t, at = t.Fill(at, &r.task.Arena)
	if r.formatted, err = r.appendCell(r.formatted[:0], c, t); err != nil {
		return err
	}
	if c.kind == numberCell && c.shows == showsNumber && (t.Kind == schema.Time || t.Logical == schema.Date) {
		if t.Layout == "" && r.filler.Style.TimeLayout == "" {
			return fmt.Errorf("found the number %s, expected a cell that is formatted as a date, or a time layout such as 20060102",
				r.formatted)
		}
		return r.fields.ParseField(r.formatted, t, at)
	} else if t.Layout != "" {
		t = new(*t)
		t.Layout = ""
	}
	return r.plain.Parse(r.formatted, t, at, &r.task.Arena)
}
