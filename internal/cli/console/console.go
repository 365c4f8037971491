// Package console runs the statements of MaxCompute's client on a warehouse, and imports its local projects.
package console

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/cli/statement"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/table"
)

// Console is one run of the command.
type Console struct {
	Warehouse *table.Warehouse
	// Out takes results, and Notes all else.
	Out, Notes io.Writer
	// Terminal is set if people read Out.
	Terminal bool
	// Options are those of every job.
	Options []job.Option
	SQL     SQL
	// RunJob runs one that writes a table, and may show its progress.
	RunJob func(context.Context, pipeline.Pipeline, ...job.Option) (*job.Result, error)

	settings map[string]string
}

// SQL is what package sqlmode does for a console. The command passes it in, so that nothing else links DuckDB.
type SQL struct {
	Query    func(w *table.Warehouse, query string, args ...any) pipeline.Source[record.Record]
	Describe func(ctx context.Context, w *table.Warehouse, query string, args ...any) (record.Schema, error)
}

func (c *Console) note(format string, args ...any) { fmt.Fprintf(c.Notes, format+"\n", args...) }

func (c *Console) run(ctx context.Context, p pipeline.Pipeline) (*job.Result, error) {
	for name, value := range c.settings {
		p = p.Set(name, value)
	}
	// Whether a statement overwrites is for its own flags to say.
	return c.RunJob(ctx, p.Set(task.OverwriteSetting, "true").Set(task.InnerOutputSetting, "false"), c.Options...)
}

// Run runs a script up to its first error, which names the line.
func (c *Console) Run(ctx context.Context, script string) error {
	for s, err := range statement.All(script) {
		if err == nil {
			err = statement.Blame(s, c.execute(ctx, s))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// unless drops an error of one kind, if lenient.
func unless(lenient bool, kind, err error) error {
	if lenient && errors.Is(err, kind) {
		return nil
	}
	return err
}

func (c *Console) execute(ctx context.Context, s statement.Statement) error {
	w := c.Warehouse
	switch s := s.(type) {
	case *statement.Create:
		return unless(s.IfNotExists, table.ErrExists, c.create(ctx, s))
	case *statement.Select:
		return c.printRows(ctx, c.SQL.Query(w, s.SQL), -1, time.UTC) // As the query compares them.
	case *statement.Drop:
		return unless(s.IfExists, table.ErrNotFound, w.Drop(ctx, s.Table))
	case *statement.AlterPartitions:
		return c.alter(ctx, s)
	case *statement.AddColumns:
		return w.AddColumns(ctx, s.Table, s.Columns, s.Comments)
	case *statement.Truncate:
		return w.Truncate(ctx, s.Table, s.Partitions...)
	case *statement.Describe:
		return c.describe(ctx, s.Table)
	case *statement.ShowTables:
		return c.printLines(w.Tables(ctx))
	case *statement.ShowPartitions:
		return c.printLines(c.partitionNames(ctx, s.Table))
	case *statement.ListResources:
		return c.printLines(w.Resources(ctx))
	case *statement.Read:
		return c.read(ctx, s)
	case *statement.AddResource:
		return c.addResource(ctx, s)
	case *statement.AddJar:
		c.note("add jar is not needed: a job's code is compiled into its Go program")
		return nil
	case *statement.DropResource:
		return w.DropResource(ctx, s.Name)
	case *statement.Set:
		return c.set(ctx, s)
	case *statement.Tunnel:
		return c.tunnel(ctx, s)
	}
	return errors.New("the statement is not supported")
}

func (c *Console) create(ctx context.Context, s *statement.Create) (err error) {
	if s.HasLifecycle {
		c.note("LIFECYCLE does nothing here: rows stay until they are dropped")
	}
	if s.Query != "" {
		if s.Columns, err = c.SQL.Describe(ctx, c.Warehouse, s.Query); err != nil {
			return err
		}
	}
	if s.ViewColumns != nil {
		if len(s.ViewColumns) != s.Columns.Len() {
			return fmt.Errorf("the view names %d columns, and its query has %d", len(s.ViewColumns), s.Columns.Len())
		}
		renamed, err := opaque.Open(s.Columns).Rename(s.ViewColumns)
		s.Columns = record.Schema(opaque.Wrap(renamed))
		if err != nil {
			return err
		}
	}
	return c.Warehouse.Create(ctx, s.Definition)
}

func (c *Console) alter(ctx context.Context, s *statement.AlterPartitions) error {
	change, tolerated := c.Warehouse.AddPartitions, table.ErrExists
	if s.Drop {
		change, tolerated = c.Warehouse.DropPartitions, table.ErrNotFound
	}
	if !s.Lenient {
		return change(ctx, s.Table, s.Partitions...)
	}
	_, err := c.Warehouse.Describe(ctx, s.Table)
	for i := 0; i < len(s.Partitions) && err == nil; i++ {
		err = unless(true, tolerated, change(ctx, s.Table, s.Partitions[i]))
	}
	return err
}

func namesOf(schema record.Schema) []string {
	return lo.Map(schema.Columns(), func(c record.Column, _ int) string { return c.Name })
}

func (c *Console) partitionNames(ctx context.Context, name string) ([]string, error) {
	d, err := c.Warehouse.Describe(ctx, name)
	if err != nil {
		return nil, err
	} else if d.PartitionBy.Len() == 0 {
		return nil, fmt.Errorf("table %s has no partition columns", d.Name)
	}
	partitions, err := c.Warehouse.Partitions(ctx, name)
	return lo.Map(partitions, func(p table.Partition, _ int) string {
		return strings.Join(lo.Map(namesOf(d.PartitionBy), func(column string, _ int) string { return column + "=" + p[column] }), "/")
	}), err
}

func (c *Console) read(ctx context.Context, s *statement.Read) error {
	d, err := c.Warehouse.Describe(ctx, s.Table)
	if err != nil {
		return err
	}
	if s.Columns == nil {
		s.Columns = append(namesOf(d.Columns), namesOf(d.PartitionBy)...)
	}
	return c.printRows(ctx, table.Read[record.Record](c.Warehouse, s.Table, table.In(s.Partition), table.Columns(s.Columns...)), s.Limit,
		time.Local)
}

func (c *Console) addResource(ctx context.Context, s *statement.AddResource) error {
	present, err := c.Warehouse.Resources(ctx)
	switch {
	case err != nil:
		return err
	case !s.Force && slices.Contains(present, strings.ToLower(s.Name)):
		return fmt.Errorf("resource %q %w; -f replaces it", s.Name, table.ErrExists)
	case s.Table != "":
		return c.Warehouse.PutTable(ctx, s.Name, s.Table, s.Partition)
	}
	return c.putFile(ctx, s.Name, s.Path)
}

func (c *Console) putFile(ctx context.Context, name, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(c.Warehouse.PutFile(ctx, name, file), file.Close())
}

func (c *Console) set(ctx context.Context, s *statement.Set) error {
	switch {
	case s.Name == "":
		settings, err := c.Warehouse.Settings(ctx)
		if !s.Project {
			settings = lo.Assign(settings, c.settings)
		}
		return c.printLines(lo.Map(slices.Sorted(maps.Keys(settings)), func(name string, _ int) string {
			return name + "=" + settings[name]
		}), err)
	case s.Project:
		return c.Warehouse.Set(ctx, s.Name, s.Value)
	}
	c.settings = lo.Assign(c.settings, map[string]string{s.Name: s.Value})
	return nil
}
