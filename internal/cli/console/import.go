package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/delimited"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/table"
)

// The names in a project of MaxCompute's local mode.
const (
	tablesFolder    = "__tables__"
	resourcesFolder = "__resources__"
	schemaFile      = "__schema__"
	referenceFile   = "__ref__"
)

// Import copies in a project folder of MaxCompute's local mode. It takes each table and resource that it can, and reports the others.
func (c *Console) Import(ctx context.Context, project string) error {
	taken, refused := 0, 0
	for _, kind := range []struct {
		name, folder string
		take         func(ctx context.Context, path string) error
	}{{"table", tablesFolder, c.importTable}, {"table", ".", c.importTable}, {"resource", resourcesFolder, c.importResource}} {
		entries, err := os.ReadDir(filepath.Join(project, kind.folder))
		if err != nil && (kind.folder == "." || !errors.Is(err, fs.ErrNotExist)) {
			return err
		}
		for _, entry := range entries {
			path := filepath.Join(project, kind.folder, entry.Name())
			if _, err := os.Stat(filepath.Join(path, schemaFile)); strings.HasPrefix(entry.Name(), ".") ||
				kind.folder == "." && err != nil {
				continue // The older layout has its tables among other things.
			}
			err := kind.take(ctx, path)
			if ctx.Err() != nil {
				return ctx.Err()
			} else if err != nil {
				refused++
				c.note("%s %s was not imported: %v", kind.name, entry.Name(), err)
			} else {
				taken++
				fmt.Fprintf(c.Out, "imported %s %s\n", kind.name, entry.Name())
			}
		}
	}
	if taken+refused == 0 {
		return fmt.Errorf("%s holds no tables or resources: name a project's folder, the one with %s in it", project, tablesFolder)
	} else if refused > 0 {
		return fmt.Errorf("%d of %d tables and resources were not imported", refused, taken+refused)
	}
	return nil
}

// readLines leaves out blank lines and comments.
func readLines(path string) ([]string, error) {
	data, err := os.ReadFile(path)
	script, decodeErr := Decode(data)
	return lo.FilterMap(strings.Split(script, "\n"), func(line string, _ int) (string, bool) {
		line = strings.TrimSpace(line)
		return line, line != "" && line[0] != '#'
	}), cmp.Or(err, decodeErr)
}

func (c *Console) readDefinition(dir string) (d table.Definition, _ error) {
	lines, err := readLines(filepath.Join(dir, schemaFile))
	if err != nil {
		return d, err
	}
	values := lo.Associate(lines, func(line string) (string, string) {
		name, value, _ := strings.Cut(line, "=")
		return strings.ToLower(strings.TrimSpace(name)), strings.TrimSpace(value)
	})
	if d.Name = filepath.Base(dir); !strings.EqualFold(values["table"], d.Name) {
		c.note("table %s takes the name of its folder, though its %s names it %q", d.Name, schemaFile, values["table"])
	}
	parse := func(columns string) (record.Schema, error) {
		// The original's TIMESTAMP has nanoseconds.
		return record.Parse(regexp.MustCompile(`(?i)(:\s*timestamp(?:_ntz)?)\s*(,|>|$)`).ReplaceAllString(columns, "$1(9)$2"))
	}
	if d.Columns, err = parse(values["columns"]); err == nil {
		d.PartitionBy, err = parse(values["partitions"])
	}
	return d, err
}

// walkPartitions lists the partitions below dir, which is at the given levels, and their files.
func walkPartitions(
	dir string, columns []string, levels []task.PartitionValue,
) (partitions []table.Partition, files []dataset.File, _ error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, nil, err
	}
	if len(columns) == 0 && len(levels) > 0 {
		partitions = append(partitions, lo.Associate(levels, func(v task.PartitionValue) (string, string) { return v.Column, v.Value }))
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		column, value, isLevel := strings.Cut(entry.Name(), "=")
		info, err := os.Stat(path)
		switch {
		case entry.Name() == schemaFile || strings.HasPrefix(entry.Name(), "."):
		case err != nil:
			return nil, nil, err
		case !info.IsDir() && len(columns) == 0:
			files = append(files, dataset.File{Path: path, Size: info.Size(), Input: task.Input{Name: path, Partition: levels}})
		case info.IsDir() && len(columns) > 0 && isLevel && strings.EqualFold(column, columns[0]):
			below, inside, err := walkPartitions(path, columns[1:],
				append(slices.Clip(levels), task.PartitionValue{Column: columns[0], Value: value}))
			partitions, files = append(partitions, below...), append(files, inside...)
			if err != nil {
				return nil, nil, err
			}
		default:
			return nil, nil, fmt.Errorf("%s does not fit the table's partition columns", path)
		}
	}
	return partitions, files, nil
}

func (c *Console) importTable(ctx context.Context, dir string) (err error) {
	d, err := c.readDefinition(dir)
	if err != nil {
		return err
	}
	partitions, files, err := walkPartitions(dir, namesOf(d.PartitionBy), nil)
	if err != nil {
		return err
	}
	if err := c.Warehouse.Create(ctx, d); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, c.Warehouse.Drop(context.WithoutCancel(ctx), d.Name))
		}
	}()
	if err := c.Warehouse.AddPartitions(ctx, d.Name, partitions...); err != nil {
		return err
	}
	dialect := delimited.NewDialect(delimited.CSV)
	dialect.Null, dialect.QuotedNull = `\N`, true
	target := &dataset.Target{
		Style:       text.Style{TimeLayout: time.DateTime + " ", Millis: true, Zone: time.Local, Base64: true},
		FromFolders: true,
	}
	columns := record.MustParse(d.Columns.String() + strings.Join(lo.Map(namesOf(d.PartitionBy), func(name string, _ int) string {
		return "," + name + ":string"
	}), ""))
	rows := textRows(dir, columns, dialect, target, func(*task.Job) ([]dataset.File, error) { return files, nil }).
		ValueSchema(columns.String())
	for i, f := range target.Shape.Fields {
		if f.Type.NonNull().Logical == schema.Date || columns.Columns()[i].Type == record.Timestamp { // Only a DATETIME has that layout.
			target.Shape.Fields[i].Type = lo.Must(f.Type.With(schema.Stored{
				Layout: lo.Ternary(f.Type.NonNull().Kind == schema.Time, time.DateTime, time.DateOnly),
			}))
		}
	}
	_, err = c.run(ctx, rows.To(table.Write(c.Warehouse, d.Name, lo.Ternary(d.PartitionBy.Len() > 0, table.Dynamic(), table.Option{}))))
	return err
}

func (c *Console) importResource(ctx context.Context, path string) error {
	name := filepath.Base(path)
	if present, err := c.Warehouse.Resources(ctx); err != nil || slices.Contains(present, strings.ToLower(name)) {
		return cmp.Or(err, fmt.Errorf("it %w", table.ErrExists))
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return c.putFile(ctx, name, path)
	}
	lines, err := readLines(filepath.Join(path, referenceFile))
	if err != nil {
		return err
	}
	source, levels, _ := strings.Cut(strings.TrimSuffix(lo.FirstOrEmpty(lines), ")"), "(")
	partition, err := parsePartition(levels)
	if err != nil {
		return err
	}
	return c.Warehouse.PutTable(ctx, name, withoutProject(strings.TrimSpace(source)), partition)
}
