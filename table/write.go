package table

import (
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/commit"
	"github.com/mr2/mr2/internal/convert"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/format/parquet"
	"github.com/mr2/mr2/internal/format/text"
	"github.com/mr2/mr2/internal/ledger"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/internal/warehouse"
	"github.com/mr2/mr2/pipeline"
)

// Write overwrites a table, or the partition that [In] names, even with no rows.
//
// The key's columns and then the value's go to the table's by name if they all have
// one of its names, and else by position. Their types must be the table's. A stage
// or a labelled output of records that declares no schema has the table's.
//
// It appends instead with [Append], or if odps.mapred.output.overwrite=false or odps.mapred.inner.output.enable=true is set.
func Write(w *Warehouse, name string, options ...Option) pipeline.Sink {
	return (&writer{}).sink(w, name, options)
}

func (w *writer) sink(to *Warehouse, name string, options []Option) pipeline.Sink {
	sink := &task.Sink{Name: "write table " + name, Shared: true, PublishesWithFiles: true}
	if w.handle, sink.Fault = to.newHandle(name, forWrite, options); sink.Fault == nil {
		sink.Fault = w.chooseTarget()
	}
	if sink.Fault == nil {
		sink.Schema, sink.Fault = warehouse.SchemaOf(w.given)
		sink.Catalog, sink.Bind, sink.Clustering, sink.Overwrites = w.catalog, w.bind, w.clustering(), w.replaceAll
		sink.Parameters, sink.Ledger = w.parameters(), func(job *task.Job) (ledger.Store, error) {
			return commit.Ledger{FS: job.FS, Dir: w.warehouse.Dir, Scope: w.table.Name}, nil
		}
	}
	return pipeline.Sink(opaque.Wrap(sink))
}

type writer struct {
	*handle
	target warehouse.Target
	// given are the columns that each row has.
	given []warehouse.Column
	// hasOldRows is set if they come with the new ones, so that appending would double them.
	hasOldRows bool
}

func (w *writer) chooseTarget() error {
	if w.table.IsVirtual() {
		return fmt.Errorf("%s is a view or an external table, which cannot be written", w.table.Name)
	}
	if w.append && w.replaceAll {
		return errors.New("only one of Append and ReplaceAll can be given")
	} else if len(w.specs) > 1 {
		return errors.New("a sink takes the option In once")
	}
	w.target = warehouse.Target{Table: w.table, Fixed: lo.FirstOrEmpty(w.specs), Append: w.append, ReplacesAll: w.replaceAll}
	w.target.HasOldRows = w.hasOldRows
	open := lo.Reject(w.table.PartitionColumns, func(c warehouse.Column, _ int) bool { return lo.HasKey(w.target.Fixed, c.Name) })
	w.given = slices.Concat(w.table.Columns, open)
	if !w.dynamic && (!w.replaceAll || len(open) == 0) {
		_, err := w.table.PathOf(w.target.Fixed)
		return err
	} else if len(open) == 0 {
		return errors.New("the option Dynamic is left with no partition column")
	}
	return nil
}

func (w *writer) bind(pairs task.Pairs) (task.Binding, error) {
	c, err := newConversion(pairs, w.table, w.given)
	if err != nil {
		return task.Binding{}, err
	}
	layout, columns := c.Layout()
	own := len(w.table.Columns)
	layout.Levels = lo.Map(columns[own:], func(c dataset.Column, _ int) dataset.Level { return dataset.ColumnLevel(c, text.Style{}) })
	if c := w.table.Clustering; c != nil && c.Ranged {
		layout.Bound = lo.Must(clusterKey(layout.Value, c)).Append
	}
	layout.Format, err = parquet.NewFormat(parquet.Options{
		Compression:  w.table.Compression,
		DecimalScale: parquet.DefaultDecimalScale,
	}, columns[:own])
	return task.Binding{Need: layout.Need(), Open: func(job *task.Job) (task.Destination, error) {
		target := w.target
		target.Append = target.Append || task.AppendingSetting(job.Settings) != "" && !target.ReplacesAll && !w.hasOldRows
		files, err := w.warehouse.Session(job).Writing(target, layout)
		return convert.Destination{Destination: files, Rows: c}, err
	}}, err
}
