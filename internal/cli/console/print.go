package console

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/format/json"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/sortorder"
)

func (c *Console) printLines(lines []string, err error) error {
	if err == nil && len(lines) > 0 {
		_, err = fmt.Fprintln(c.Out, strings.Join(lo.Map(lines, func(line string, _ int) string { return c.escape(line) }), "\n"))
	}
	return err
}

// escape keeps a value in its field and line, and on a terminal keeps it from being a command.
func (c *Console) escape(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r == '\\' || unicode.IsControl(r) }) {
		return text
	} else if c.Terminal {
		quoted := strconv.Quote(text)
		return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
	}
	return strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`, "\r", `\r`).Replace(text)
}

// localLayout is the original's, with a fraction only where there is one.
const localLayout = time.DateTime + ".999999999"

// formatTime marks a time in UTC where that is not the local time, which tunnel reads.
func formatTime(t time.Time, zone *time.Location) string {
	_, offset := t.Local().Zone()
	if zone == time.UTC && offset != 0 {
		return t.UTC().Format(localLayout) + "Z"
	}
	return t.In(zone).Format(localLayout)
}

func (c *Console) formatField(row record.Record, i int, zone *time.Location) string {
	f, t := row.At(i), schema.Row(row).Schema().Cells[i]
	switch {
	case f.IsNull():
		return lo.Ternary(c.Terminal, "NULL", `\N`)
	case f.Type() == record.Datetime || f.Type() == record.Timestamp:
		return formatTime(f.Datetime(), zone)
	case f.Type() > record.Decimal || t.Elem.Bits != 0:
		if formatted, err := json.AppendCell(new(text.Style), nil, t, schema.Row(row).Cell(i)); err == nil {
			return c.escape(string(formatted))
		}
	case f.Type() == record.Double && math.Abs(f.Double()) >= 1 && math.Abs(f.Double()) < 1e21:
		return strconv.FormatFloat(f.Double(), 'f', -1, 64)
	}
	return c.escape(f.String())
}

// alignedRows is how many rows a terminal gets at a time, since aligning holds them.
const alignedRows = 1000

// printRows prints up to limit rows, or with a negative one all.
func (c *Console) printRows(ctx context.Context, rows pipeline.Source[record.Record], limit int, zone *time.Location) error {
	if err := opaque.Open(rows).Fault; err != nil {
		return err
	}
	var out interface {
		io.Writer
		Flush() error
	} = bufio.NewWriter(c.Out)
	separator := "\t"
	if c.Terminal {
		out, separator = tabwriter.NewWriter(c.Out, 0, 0, 1, ' ', tabwriter.Debug), "\t "
		names := lo.Map(opaque.Open(rows).Schema.Names, func(name string, _ int) string { return c.escape(name) })
		fmt.Fprintln(out, strings.Join(names, separator))
		fmt.Fprintln(out, strings.Join(lo.Map(names, func(name string, _ int) string {
			return strings.Repeat("-", utf8.RuneCountInString(name))
		}), separator))
	}
	printed := 0
	for row, err := range job.Stream(ctx, pipeline.From(rows), c.Options...) {
		if err != nil {
			return err
		} else if printed == limit {
			break
		}
		_, err = fmt.Fprintln(out, strings.Join(lo.Times(row.Value.Len(), func(i int) string {
			return c.formatField(row.Value, i, zone)
		}), separator))
		printed++
		if err == nil && printed%alignedRows == 0 {
			err = out.Flush()
		}
		if err != nil {
			return err
		}
	}
	return out.Flush()
}

func (c *Console) describe(ctx context.Context, name string) error {
	d, err := c.Warehouse.Describe(ctx, name)
	if err != nil {
		return err
	}
	out := tabwriter.NewWriter(c.Out, 0, 0, 2, ' ', 0)
	line := func(label, value string) {
		if value != "" {
			fmt.Fprintf(out, "%s\t%s\n", label, c.escape(value))
		}
	}
	line("Table:", d.Name)
	line("Comment:", d.Comment)
	line("Compression:", d.Compression)
	line("View of:", d.Query)
	if e := d.External; e != nil {
		line("External:", e.Format+" at "+e.Location)
	}
	if by := d.Clustering; by != nil {
		line(lo.Ternary(by.Ranged, "Range clustered by:", "Clustered by:"), strings.Join(by.By, ", "))
		line("Sorted by:", strings.Join(lo.Map(by.SortBy, func(c sortorder.Column, _ int) string { return c.String() }), ", "))
		line("Buckets:", lo.Ternary(by.Buckets > 0, strconv.Itoa(by.Buckets), ""))
	}
	if d.Query == "" && d.External == nil {
		line("Rows:", strconv.FormatInt(d.Rows, 10))
		line("Size:", humanize.IBytes(uint64(d.Bytes)))
	}
	for i, schema := range []record.Schema{d.Columns, d.PartitionBy} {
		if schema.Len() > 0 {
			fmt.Fprintln(out, []string{"Columns:", "Partition columns:"}[i])
		}
		for _, column := range schema.Columns() {
			line("  "+column.Name, strings.TrimSpace(cmp.Or(column.Declared, column.Type.String())+"  "+d.ColumnComments[column.Name]))
		}
	}
	return out.Flush()
}
