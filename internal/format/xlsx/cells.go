package xlsx

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
)

// maxColumns is Excel's own limit.
const maxColumns = 16384

type cellKind uint8

const (
	textCell cellKind = iota
	numberCell
	// plainCell is a truth value or a date in ISO 8601.
	plainCell
	errorCell
	// formulaCell has a formula whose value was never stored.
	formulaCell
)

// cell is one that is not empty.
type cell struct {
	column int
	kind   cellKind
	shows  shows
	value  []byte
}

// row is valid until the next is read.
type row struct {
	number int64
	cells  []cell
	values []byte
}

// eachRow calls visit for each row of the sheet that is not empty.
func (w *workbook) eachRow(r *row, visit func() error) error {
	return walk(w.task, w.sheet.member, func(p *part, element xml.StartElement) (err error) {
		if element.Name.Local != "row" {
			return nil
		}
		r.number++
		if number := attribute(element, "r"); number != "" {
			if r.number, err = strconv.ParseInt(number, 10, 64); err != nil {
				return damaged(err)
			}
		}
		r.cells, r.values = r.cells[:0], r.values[:0]
		column := -1
		err = p.children(func(element xml.StartElement) error {
			if element.Name.Local != "c" {
				return p.skip()
			}
			next := columnOf(attribute(element, "r"), column+1)
			if next <= column || next >= maxColumns {
				return damaged(fmt.Errorf("the cell %q is out of place", attribute(element, "r")))
			}
			column = next
			return w.readCell(p, element, r, column)
		})
		if err != nil || !slices.ContainsFunc(r.cells, func(c cell) bool { return !c.isBlank() }) {
			return err
		}
		return visit()
	})
}

func (c cell) isBlank() bool { return c.kind == textCell && len(bytes.TrimSpace(c.value)) == 0 }

// columnOf returns the column, from 0, of a reference such as AB12.
func columnOf(reference string, otherwise int) int {
	n := 0
	for i := 0; i < len(reference) && reference[i] >= 'A' && reference[i] <= 'Z' && n <= maxColumns; i++ {
		n = 26*n + int(reference[i]-'A') + 1
	}
	if n == 0 {
		return otherwise
	}
	return n - 1
}

func lettersOf(column int) (letters string) {
	for n := column + 1; n > 0; n = (n - 1) / 26 {
		letters = string(rune('A'+(n-1)%26)) + letters
	}
	return letters
}

func (w *workbook) readCell(p *part, element xml.StartElement, r *row, column int) error {
	start, hasFormula, hasValue := len(r.values), false, false
	err := p.children(func(inner xml.StartElement) (err error) {
		switch inner.Name.Local {
		case "v":
			hasValue = true
			r.values, err = p.appendText(r.values[:start])
		case "is":
			r.values, err = p.appendString(r.values[:start])
		default:
			hasFormula = hasFormula || inner.Name.Local == "f"
			err = p.skip()
		}
		return err
	})
	if err != nil {
		return err
	}
	c := cell{column: column, value: r.values[start:]}
	kind := attribute(element, "t")
	switch {
	case len(c.value) == 0 && hasFormula && (kind != "str" || !hasValue):
		c.kind = formulaCell
	case len(c.value) == 0, kind == "inlineStr":
	case kind == "s":
		c.value, err = w.sharedString(c.value)
	case kind == "str":
		c.value = unescape(c.value)
	case kind == "e":
		c.kind = errorCell
	case kind == "b":
		c.kind, c.value = plainCell, strconv.AppendBool(nil, string(c.value) == "1" || string(c.value) == "true")
	case kind == "d":
		c.kind = plainCell
	default:
		style, _ := strconv.Atoi(attribute(element, "s")) // Without one it has the first.
		c.kind, c.shows = numberCell, lo.NthOrEmpty(w.formats, max(0, style))
	}
	if len(c.value) > 0 || c.kind == formulaCell {
		r.cells = append(r.cells, c)
	}
	return err
}

// appendCell formats a cell for a column of a type or, given nil, for people.
func (w *workbook) appendCell(dst []byte, c cell, t *schema.Type) ([]byte, error) {
	if c.kind != numberCell {
		return append(dst, c.value...), nil
	}
	n, err := strconv.ParseFloat(string(c.value), 64)
	if err != nil || math.IsNaN(n) {
		return dst, fmt.Errorf("found %s, which is no number", text.Quote(c.value))
	}
	switch {
	case t != nil && (t.Logical == schema.Duration || t.Logical == schema.TimeOfDay):
		if c.shows == showsNumber {
			return dst, fmt.Errorf("found the number %s, expected a cell that is formatted as a time", c.value)
		}
		return appendClock(dst, n)
	case c.shows == showsNumber, t != nil && t.IsNumber() && t.Logical == schema.Plain:
	case c.shows == showsElapsed, c.shows == showsClock && n < 1:
		return appendClock(dst, n)
	default:
		return w.appendDate(dst, n)
	}
	if !bytes.ContainsAny(c.value, ".eE") { // Some programs store more digits than a float has.
		return append(dst, c.value...), nil
	}
	return strconv.AppendFloat(dst, n, 'f', -1, 64), nil // Excel stores 19.99 as 19.989999999999998.
}

// texts returns a row's cells by their columns.
func (w *workbook) texts(r *row) []string {
	texts := make([]string, r.cells[len(r.cells)-1].column+1)
	for _, c := range r.cells {
		formatted, err := w.appendCell(nil, c, nil)
		if err != nil {
			formatted = c.value
		}
		texts[c.column] = string(formatted)
	}
	return texts
}
