package table

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/base/option"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/internal/warehouse"
)

type settings struct {
	partitions                           []Partition
	where                                []func(Partition) bool
	columns                              []string
	append, dynamic, replaceAll, onlyNew bool
	onChange                             dataset.OnChange
}

const (
	forRead option.Use = 1 << iota
	forWrite
)

// Option adjusts a source or a sink. One that does not apply to it is a fault of the plan.
type Option opaque.Box[*option.Option[settings]]

// In chooses a partition. A source may leave columns out, and with several of these
// it reads once each partition that matches any. One that matches none is an error.
// On a view or an external table it is a filter on any columns.
// A sink names every partition column, except those that [Dynamic] takes from the rows.
func In(partition Partition) Option {
	partition = maps.Clone(partition)
	return Option(option.Setter("In", forRead|forWrite, func(s *settings) { s.partitions = append(s.partitions, partition) }))
}

// Where reads only the partitions for which keep returns true. Their columns are in lower case.
func Where(keep func(Partition) bool) Option {
	return Option(option.Setter("Where", forRead, func(s *settings) { s.where = append(s.where, keep) }))
}

// Columns reads only these columns, and gives records them in this order. They may be partition columns.
func Columns(names ...string) Option {
	names = slices.Clone(names)
	return Option(option.Setter("Columns", forRead, func(s *settings) { s.columns = append(s.columns, names...) }))
}

// Append adds the rows to those that are there.
func Append() Option {
	return Option(option.Setter("Append", forWrite, func(s *settings) { s.append = true }))
}

// Dynamic takes from each row the partition columns that [In] does not give. They
// follow the table's other columns and may not be NULL. Only partitions that get rows are overwritten.
func Dynamic() Option {
	return Option(option.Setter("Dynamic", forWrite, func(s *settings) { s.dynamic = true }))
}

// ReplaceAll is [Dynamic] that replaces the whole table, or all that [In] matches: a partition that gets no rows goes.
func ReplaceAll() Option {
	return Option(option.Setter("ReplaceAll", forWrite, func(s *settings) { s.replaceAll = true }))
}

// OnlyNew reads only the rows that no committed run of this job has, as files.OnlyNew does: new partitions,
// and what was appended to the others. One that was overwritten since fails the job with files.ErrChanged.
func OnlyNew() Option {
	return Option(option.Setter("OnlyNew", forRead, func(s *settings) { s.onlyNew = true }))
}

// RereadChanged makes [OnlyNew] read all of a partition again if it was overwritten.
func RereadChanged() Option {
	return Option(option.Setter("RereadChanged", forRead, func(s *settings) { s.onChange = dataset.RereadOnChange }))
}

// IgnoreChanged makes [OnlyNew] leave out a partition that was overwritten after it was read.
func IgnoreChanged() Option {
	return Option(option.Setter("IgnoreChanged", forRead, func(s *settings) { s.onChange = dataset.IgnoreChange }))
}

// parameters describes what the rows that are read or written depend on.
func (h *handle) parameters() string {
	return fmt.Sprintf("%s %q %q %t", lo.Must(json.Marshal(h.table)), h.specs, h.columns, h.dynamic)
}

// handle is a table as a source or a sink found it.
type handle struct {
	settings
	warehouse warehouse.Warehouse
	table     *warehouse.Table
	specs     []warehouse.Spec
	catalog   *task.Catalog
}

func (w *Warehouse) newHandle(name string, use option.Use, options []Option) (*handle, error) {
	h := &handle{}
	if _, err := option.Apply(&h.settings, use, options); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(h.where, func(keep func(Partition) bool) bool { return keep == nil }) {
		return nil, errors.New("the option Where was given a nil function")
	}
	if h.onChange != dataset.FailOnChange && !h.onlyNew {
		return nil, errors.New("RereadChanged and IgnoreChanged need the option OnlyNew")
	}
	return fetch(context.Background(), w, func(c *warehouse.Catalog) (_ *handle, err error) {
		if h.table, err = c.Table(name); err != nil {
			return nil, err
		}
		h.warehouse, h.table.Partitions = c.Warehouse, nil // Each run has a snapshot of its own.
		h.specs = nil
		for _, partition := range h.partitions {
			spec, err := h.table.Spec(partition)
			h.specs = append(h.specs, spec)
			if err != nil {
				return nil, err
			}
		}
		h.catalog, err = c.ForJobs()
		h.catalog.Enlist = func(job *task.Job) { h.warehouse.Session(job).WantTable(name) }
		if use == forWrite {
			h.catalog.Enlist = func(job *task.Job) { h.warehouse.Session(job).WillWrite(h.table) }
		}
		return h, err
	})
}
