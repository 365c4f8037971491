//go:build cgo

package duckdb

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/duckdb/duckdb-go/v2"
	"github.com/samber/lo"
	"github.com/shopspring/decimal"

	"github.com/mr2/mr2/internal/convert"
	"github.com/mr2/mr2/internal/format/json"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/internal/warehouse"
)

// columnType returns the type of record that holds one of DuckDB's. What has none is written as a string.
func columnType(sqlType string) schema.ColumnType {
	switch {
	case strings.HasSuffix(sqlType, "]"):
	case strings.HasSuffix(sqlType, "INT") || strings.HasSuffix(sqlType, "INTEGER"):
		return schema.BigintColumn
	case sqlType == "DOUBLE" || sqlType == "FLOAT":
		return schema.DoubleColumn
	case sqlType == "BOOLEAN":
		return schema.BooleanColumn
	case strings.HasPrefix(sqlType, "TIMESTAMP"):
		return schema.DatetimeColumn
	case strings.HasPrefix(sqlType, "DECIMAL"):
		return schema.DecimalColumn
	}
	return schema.StringColumn
}

// columns returns the names and types of a query's columns. A name that repeats gets a number.
func (d *Database) columns(conn *sql.Conn, query string, args []any) (names, types []string, err error) {
	names, types, err = d.pairs(conn, "DESCRIBE "+query, args)
	taken := map[string]bool{}
	for i, name := range names {
		for n := 1; taken[strings.ToLower(names[i])]; n++ {
			names[i] = fmt.Sprint(name, "_", n)
		}
		taken[strings.ToLower(names[i])] = true
	}
	return names, types, err
}

// Describe returns the columns of a query, without running it.
func Describe(ctx context.Context, w warehouse.Warehouse, query string, args []any) (columns *schema.Columns, _ error) {
	d, err := open(ctx, url.Values{"threads": {"1"}})
	if err != nil {
		return nil, err
	}
	defer d.db.Close() //nolint:errcheck // Nothing in it is needed any more.
	var tables []*warehouse.Table
	if err := w.Read(ctx, func(c *warehouse.Catalog) (err error) {
		tables, err = c.Behind(d, query)
		return err
	}); err != nil {
		return nil, err
	}
	err = d.withViews(lo.Map(tables, func(t *warehouse.Table, _ int) warehouse.View { return t.View() }), func(conn *sql.Conn) error {
		names, types, err := d.columns(conn, query, args)
		if err == nil {
			columns, err = schema.NewColumns(names, lo.Map(types, func(t string, _ int) schema.ColumnType { return columnType(t) }))
		}
		return err
	})
	return columns, err
}

// selection returns an expression for each field, over columns that are known by their number.
func selection(shape *schema.Shape, names, types []string) (string, error) {
	var expressions []string
	for _, f := range shape.Fields {
		i, err := text.NewFinder(names).Find(f)
		if shape.IsScalar && len(names) == 1 {
			i = 0
		} else if err != nil || i < 0 {
			return "", cmp.Or(err, fmt.Errorf("%s is not among the query's columns %q", f.Name, names))
		}
		column := fmt.Sprint("#", i+1)
		if !f.Type.IsScalar() {
			column = "to_json(" + column + ")::VARCHAR"
		} else if types[i] != "BLOB" && (columnType(types[i]) == schema.StringColumn || f.Type.NonNull().Kind == schema.String) {
			column += "::VARCHAR"
		}
		expressions = append(expressions, column)
	}
	return strings.Join(expressions, ", "), nil
}

// Store implements warehouse.Database.
func (d *Database) Store(views []warehouse.View, query string, args []any, shape *schema.Shape) (splits []task.Split, _ error) {
	var columns, table string
	var rows int64
	err := d.withViews(views, func(conn *sql.Conn) error {
		names, types, err := d.columns(conn, query, args)
		if err == nil {
			columns, err = selection(shape, names, types)
		}
		if err == nil && slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, "rowid") }) {
			err = errors.New("a query's column cannot be named rowid: give it another name")
		}
		if err == nil {
			table, rows, err = d.store(conn, query, args)
		}
		return err
	})
	read := fmt.Sprintf("SELECT %s FROM %s WHERE rowid >= ? AND rowid < ?", columns, table)
	for first, perSplit := int64(0), task.RowsPerSplit(d.job.SplitSize); first < rows; first += perSplit {
		whole := batch{next: first, end: min(rows, first+perSplit)}
		splits = append(splits, task.Split{
			Size: task.SizeOfRows(int(whole.end - whole.next)),
			Read: func(step *task.Step) error { return d.send(step, read, shape, whole) },
		})
	}
	return splits, err
}

func (d *Database) send(step *task.Step, query string, shape *schema.Shape, b batch) (err error) {
	row, position := schema.New(shape.Go), b.next
	step.Task.Locate = func() string { return fmt.Sprint("row ", position+1) }
	for b.next < b.end && err == nil {
		err = b.read(func(from, to int64) (int64, error) {
			before := step.BytesIn
			err := d.readRows(step, query, []any{from, to}, shape.Fields, func() schema.Ref {
				return shape.Renew(row, &step.Task.Arena, 64)
			}, func() error {
				defer func() { position++ }()
				return step.Send(schema.RefOf(&position), row)
			})
			return step.BytesIn - before, err
		})
	}
	return err
}

// Read implements warehouse.Database.
func (d *Database) Read(step *task.Step, s warehouse.FileQuery, position *int64) error {
	begin := func() schema.Ref { return s.Filler.Begin(s.RowSize) }
	return d.readRows(step, s.Query, s.Args, s.Fields, begin, func() error {
		defer func() { *position++ }()
		return step.Send(schema.RefOf(position), s.Filler.Row)
	})
}

// readRows calls begin for the base of each row, and then end.
func (d *Database) readRows(
	step *task.Step, query string, args []any, fields []schema.Field, begin func() schema.Ref, end func() error,
) error {
	decoder := json.NewDecoder(new(text.Style), &step.Task.Arena)
	return d.each(step.Task.Context, query, args, func(values []driver.Value) error {
		base := begin()
		for i, f := range fields {
			value := values[i]
			if d, ok := value.(duckdb.Decimal); ok {
				value = decimal.NewFromBigInt(d.Value, -int32(d.Scale)).String()
			}
			size, err := convert.FromDriver(decoder, &step.Task.Arena, value, f.Type, base.Add(f.Offset))
			step.BytesIn += int64(size)
			if err != nil {
				return text.InColumn(f.Name, err)
			}
		}
		return end()
	})
}
