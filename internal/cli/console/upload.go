package console

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/delimited"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/stage"
	"github.com/mr2/mr2/table"
)

// textRows reads the records of text files.
func textRows(
	name string, columns record.Schema, dialect delimited.Dialect, target *dataset.Target,
	list func(*task.Job) ([]dataset.File, error),
) pipeline.Builder[stage.None, record.Record] {
	source := &task.Source{Name: "read " + name, Row: reflect.TypeFor[record.Record](), Schema: opaque.Open(columns)}
	target.Shape = lo.Must(schema.NewShape(source.Row, source.Schema, ""))
	source.Open = func(job *task.Job) ([]task.Split, error) {
		inputs, err := list(job)
		if err != nil {
			return nil, err
		}
		return dialect.Splits(job, inputs, target)
	}
	return pipeline.AddMapper(pipeline.From(pipeline.Source[record.Record](opaque.Wrap(source))), stage.NewValuesMapper)
}

func rowsWritten(result *job.Result) int64 { return result.Stages[len(result.Stages)-1].RecordsIn }

func (c *Console) upload(ctx context.Context, t *transfer, arguments []string) error {
	var overwrite, createPartition, discard, scanOnly bool
	strict, target := true, &dataset.Target{MaxRejects: 1000}
	t.boolFlag("ow overwrite", &overwrite)
	t.boolFlag("acp auto-create-partition", &createPartition)
	t.boolFlag("dbr discard-bad-records", &discard)
	t.countFlag("mbr max-bad-records", &target.MaxRejects)
	t.boolFlag("ss strict-schema", &strict)
	t.flag("s scan", func(text string) (err error) { // A failed upload changes nothing, so it needs no scan first.
		if scanOnly = strings.EqualFold(text, "only"); !scanOnly {
			_, err = strconv.ParseBool(strings.ToLower(text))
		}
		return err
	})
	if err := t.parse(ctx, c.Warehouse, arguments, 1); err != nil {
		return err
	}
	t.dialect.Ragged, t.dialect.LooseHeader, target.Style = !strict, true, t.style
	if strings.Trim(t.dialect.Terminator, "\r\n") == "" {
		t.dialect.Terminator = "" // The reader takes each of these.
	}
	var discarded atomic.Int64
	if discard {
		var printing sync.Mutex
		target.Rejects = func(_ *task.Step, file string, line int64, _ []byte, cause error) error {
			printing.Lock()
			defer printing.Unlock()
			discarded.Add(1)
			c.note("discarded %s, line %d: %v", file, line, cause)
			return nil
		}
	}
	sink := table.Write(c.Warehouse, t.table.Name, table.In(t.partition), lo.Ternary(overwrite, table.Option{}, table.Append()))
	if err := opaque.Open(sink).Fault; err != nil {
		return err
	}
	if err := c.requirePartition(ctx, t); err != nil && !createPartition {
		return err
	}
	rows := textRows(t.path, t.table.Columns, t.dialect, target, func(job *task.Job) ([]dataset.File, error) {
		return dataset.List(job, []string{t.path})
	})
	done := "uploaded to"
	if scanOnly {
		sink, done = pipeline.Discard(), "scanned for"
	}
	result, err := c.run(ctx, rows.To(sink))
	if err == nil {
		c.note("%s %s %s: %d rows, %d discarded", t.path, done, t.table.Name, rowsWritten(result), discarded.Load())
	}
	return err
}

func (c *Console) requirePartition(ctx context.Context, t *transfer) error {
	partitions, err := c.Warehouse.Partitions(ctx, t.table.Name)
	wanted := lo.MapKeys(t.partition, func(_, name string) string { return strings.ToLower(name) })
	if err != nil || len(wanted) == 0 || slices.ContainsFunc(partitions, func(p table.Partition) bool { return maps.Equal(p, wanted) }) {
		return err
	}
	return fmt.Errorf("partition %s/%s %w; -acp true creates it", t.table.Name, t.partition, table.ErrNotFound)
}
