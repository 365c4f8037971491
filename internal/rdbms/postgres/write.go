package postgres

import (
	"bytes"
	"context"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/rdbms"
	"github.com/mr2/mr2/internal/task"
)

// copier loads a table by COPY, in its text format.
type copier struct {
	*driver
	step         *task.Step
	conn         *pgx.Conn // nil until there are rows to send
	table        string
	from         []dataset.Column
	columns      []rdbms.Column
	formatters   []formatter
	batch        int64
	lines, value []byte
}

func (d *driver) newCopier(step *task.Step, table string, from []dataset.Column, columns []rdbms.Column, batch int64) copier {
	c := copier{driver: d, step: step, table: table, from: from, columns: columns, batch: batch}
	for i, column := range columns {
		c.formatters = append(c.formatters, formatterOf(unpack(column.Detail), from[i].Type))
	}
	return c
}

func (d *driver) NewLoader(
	step *task.Step, table string, from []dataset.Column, columns []rdbms.Column, batch int64,
) (rdbms.Loader, error) {
	return new(d.newCopier(step, table, from, columns, batch)), nil
}

func (c *copier) Add(row *dataset.Bases, number int64) error {
	lines, err := c.appendFields(row, number)
	if err != nil {
		return err
	}
	lines = append(strconv.AppendInt(lines, c.batch, 10), '\t')
	if c.lines = append(strconv.AppendInt(lines, number, 10), '\n'); len(c.lines) >= rdbms.BatchBytes {
		return c.Flush()
	}
	return nil
}

// appendFields returns the lines with a row's fields, and a tab after each.
func (c *copier) appendFields(row *dataset.Bases, number int64) (lines []byte, err error) {
	lines = c.lines
	for i, format := range c.formatters {
		start, r := len(lines), c.from[i].In(row)
		if c.from[i].Type.IsNull(r) || c.columns[i].IsOmitted(number) {
			lines = append(lines, "\\N\t"...)
			continue
		} else if lines, err = format(lines, r); err != nil {
			return nil, text.InColumn(c.columns[i].Name, err)
		}
		lines = append(c.escape(lines, start), '\t')
	}
	return lines, nil
}

// escape rewrites the value from start on, if COPY would take any of it for its own.
func (c *copier) escape(lines []byte, start int) []byte {
	if !needsEscapes(lines[start:]) {
		return lines
	}
	c.value, lines = append(c.value[:0], lines[start:]...), lines[:start]
	for _, b := range c.value {
		if special := strings.IndexByte("\\\t\n\r", b); special >= 0 {
			lines = append(lines, '\\', `\tnr`[special])
		} else {
			lines = append(lines, b)
		}
	}
	return lines
}

func needsEscapes(value []byte) bool {
	for _, b := range value {
		if b == '\\' || b <= '\r' {
			return true
		}
	}
	return false
}

func (c *copier) Flush() error {
	return c.send(func(ctx context.Context) error {
		_, err := c.conn.PgConn().CopyFrom(ctx, bytes.NewReader(c.lines), "COPY "+c.table+" FROM STDIN")
		return explained(err)
	})
}

// send runs a statement that takes the lines, if there are any.
func (c *copier) send(statement func(context.Context) error) (err error) {
	ctx := c.step.Task.Context
	if len(c.lines) == 0 {
		return nil
	} else if c.conn == nil {
		if c.conn, err = c.connect(ctx, ""); err != nil {
			return err
		}
	}
	err = statement(ctx)
	c.step.BytesOut, c.lines = c.step.BytesOut+int64(len(c.lines)), c.lines[:0]
	return err
}

func (c *copier) Close() {
	if c.conn != nil {
		hangUp(c.conn)
		c.conn = nil
	}
}
