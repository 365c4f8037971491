// Package iceberg reads and writes Apache Iceberg tables, in any catalog of apache/iceberg-go.
// Package sqlitecatalog has one that needs no server.
//
// A table is named with its namespace, as in "sales.orders". Columns go with fields as a header's do
// in package files. A table on S3 needs job.Storage for its rows and, for its metadata, a blank import
// of github.com/apache/iceberg-go/io/gocloud/s3.
package iceberg

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/job"
)

type settings struct {
	catalog catalog.Catalog
	name    string
	// calls describe the options, for a checkpoint.
	calls []string

	snapshot                func(*table.Table) (*table.Snapshot, error)
	conditions              []func(*schema.Shape) (*dataset.Condition, error)
	onlyNew, ignoresChanges bool

	mode                 mode
	creates, addsColumns bool
	partitionBy          []string
	key                  []string
	deleteWhen           string

	jobOptions []job.Option
}

type mode int

const (
	appending mode = iota
	replacing
	replacingPartitions
	upserting
	deleting
	compacting
)

// use is what an option can be given to.
type use int

const (
	forRead use = 1 << iota
	forWrite
	forMaintenance
)

type option struct {
	name  string
	uses  use
	apply func(*settings) error
}

// Option adjusts a source or a sink. One that does not apply to it is a fault of the plan.
type Option opaque.Box[*option]

func newOption(name string, u use, apply func(*settings) error) Option {
	return Option(opaque.Wrap(&option{name, u, apply}))
}

func configure(c catalog.Catalog, name string, u use, options []Option) (*settings, error) {
	s := &settings{catalog: c, name: name}
	var faults []error
	if c == nil {
		faults = append(faults, errors.New("the catalog is nil"))
	}
	if len(s.identifier()) < 2 || slices.Contains(s.identifier(), "") {
		faults = append(faults, fmt.Errorf("%q is not a namespace and a table, such as default.orders", name))
	}
	for _, boxed := range options {
		if o := opaque.Open(boxed); o != nil && o.uses&u == 0 {
			faults = append(faults, fmt.Errorf("the option %s does not apply to it", o.name))
		} else if o != nil {
			faults = append(faults, o.apply(s))
		}
	}
	return s, errors.Join(append(faults, s.checkCombination())...)
}

func (s *settings) checkCombination() error {
	switch {
	case s.deleteWhen != "" && s.mode != upserting:
		return errors.New("the option DeleteWhen needs Upsert, which names the key")
	case s.ignoresChanges && !s.onlyNew:
		return errors.New("the option IgnoreChanged needs OnlyNew")
	case s.onlyNew && s.snapshot != nil:
		return errors.New("the option OnlyNew reads up to the current snapshot, so it cannot go with AtSnapshot or AtTime")
	}
	return nil
}

func (s *settings) identifier() table.Identifier { return strings.Split(s.name, ".") }

func (s *settings) load(ctx context.Context) (*table.Table, error) {
	t, err := s.catalog.LoadTable(ctx, s.identifier())
	if err != nil {
		return nil, fmt.Errorf("the Iceberg table %s: %w", s.name, err)
	}
	return t, nil
}

func snapshotOption(name string, find func(*table.Table) *table.Snapshot, what string) Option {
	return newOption(name, forRead, func(s *settings) error {
		if s.snapshot != nil {
			return errors.New("only one of AtSnapshot and AtTime can be given")
		}
		s.snapshot = func(t *table.Table) (*table.Snapshot, error) {
			if found := find(t); found != nil {
				return found, nil
			}
			return nil, fmt.Errorf("the Iceberg table %s has no snapshot %s", s.name, what)
		}
		return nil
	})
}

// AtSnapshot reads the table as it was in a snapshot, with the columns that it had then.
func AtSnapshot(id int64) Option {
	return snapshotOption("AtSnapshot", func(t *table.Table) *table.Snapshot { return t.SnapshotByID(id) }, fmt.Sprint(id))
}

// AtTime is [AtSnapshot] for the one that was current at a time.
func AtTime(at time.Time) Option {
	return snapshotOption("AtTime", func(t *table.Table) *table.Snapshot { return t.SnapshotAsOf(at.UnixMilli(), true) }, "as early as "+at.Format(time.RFC3339))
}

// Where is files.Where, for a column that the rows have. It also skips files by their partitions and statistics.
// For [Delete] and [Compact] it can name any column of the table.
func Where(column, operator string, values ...any) Option {
	values = slices.Clone(values)
	return newOption("Where", forRead|forMaintenance, func(s *settings) error {
		s.calls = append(s.calls, task.Call("Where", append([]any{column, operator}, values...)...))
		s.conditions = append(s.conditions, func(shape *schema.Shape) (*dataset.Condition, error) {
			return dataset.NewCondition(shape, column, operator, values)
		})
		return nil
	})
}

func (s *settings) setMode(m mode) error {
	if s.mode != appending && s.mode != m {
		return errors.New("only one of Replace, ReplacePartitions and Upsert can be given")
	}
	s.mode = m
	return nil
}

func modeOption(name string, m mode) Option {
	return newOption(name, forWrite, func(s *settings) error { return s.setMode(m) })
}

// Replace replaces all of the table's rows.
func Replace() Option { return modeOption("Replace", replacing) }

// ReplacePartitions replaces the partitions that the job writes rows to.
func ReplacePartitions() Option { return modeOption("ReplacePartitions", replacingPartitions) }

// Create makes the table from the rows' type if it is not there, and its namespace too. A column that cannot be NULL
// is required. Each partition is a column, or one of year(c), month(c), day(c), hour(c), bucket(16, c) and truncate(4, c).
// A job that fails leaves no table.
func Create(partitionBy ...string) Option {
	partitionBy = slices.Clone(partitionBy)
	return newOption("Create", forWrite, func(s *settings) error {
		s.creates, s.partitionBy = true, partitionBy
		return nil
	})
}

// AddColumns gives the table the columns that only the rows have, in the commit of those rows. Old rows have NULL there.
func AddColumns() Option {
	return newOption("AddColumns", forWrite, func(s *settings) error {
		s.addsColumns = true
		return nil
	})
}
