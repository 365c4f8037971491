package iceberg

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/base/option"
	"github.com/mr2/mr2/internal/dataset"
	"github.com/mr2/mr2/internal/lake"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/job"
)

const (
	forRead option.Use = 1 << iota
	forWrite
	forMaintenance
)

type settings struct {
	lake.Settings
	jobOptions []job.Option
}

// Option adjusts a source or a sink. One that does not apply to it is a fault of the plan.
type Option opaque.Box[*option.Option[settings]]

func configure(c catalog.Catalog, name string, use option.Use, options []Option) (*settings, error) {
	s := &settings{Settings: lake.Settings{Catalog: c, Name: name}}
	_, err := option.Apply(s, use, options)
	return s, errors.Join(err, s.Validate())
}

func snapshotOption(name string, find func(*table.Table) *table.Snapshot, what string) Option {
	return Option(option.New(name, forRead, func(s *settings) error {
		if s.Snapshot != nil {
			return errors.New("only one of AtSnapshot and AtTime can be given")
		}
		s.Snapshot = func(t *table.Table) (*table.Snapshot, error) {
			if found := find(t); found != nil {
				return found, nil
			}
			return nil, fmt.Errorf("the Iceberg table %s has no snapshot %s", s.Name, what)
		}
		return nil
	}))
}

// AtSnapshot reads the table as it was in a snapshot, with the columns that it had then.
func AtSnapshot(id int64) Option {
	return snapshotOption("AtSnapshot", func(t *table.Table) *table.Snapshot { return t.SnapshotByID(id) }, fmt.Sprint(id))
}

// AtTime is [AtSnapshot] for the one that was current at a time.
func AtTime(at time.Time) Option {
	return snapshotOption("AtTime", func(t *table.Table) *table.Snapshot { return t.SnapshotAsOf(at.UnixMilli(), true) },
		"as early as "+at.Format(time.RFC3339))
}

// Where is files.Where, for a column that the rows have. It also skips files by their partitions and statistics.
// For [Delete] and [Compact] it can name any column of the table.
func Where(column, operator string, values ...any) Option {
	values = slices.Clone(values)
	return Option(option.Setter("Where", forRead|forMaintenance, func(s *settings) {
		s.Calls = append(s.Calls, task.Call("Where", append([]any{column, operator}, values...)...))
		s.Conditions = append(s.Conditions, func(shape *schema.Shape) (*dataset.Condition, error) {
			return dataset.NewCondition(shape, column, operator, values)
		})
	}))
}

// OnlyNew reads the rows that were appended since this job, by its job.Name, last committed. The first run reads all.
// The snapshot that it has reached is stored with the job's outputs, in their commit. A compaction adds no rows.
// A delete or an overwrite since then fails the job, unless it has [IgnoreChanged].
func OnlyNew() Option {
	return Option(option.Setter("OnlyNew", forRead, func(s *settings) {
		s.OnlyNew = true
	}))
}

// IgnoreChanged makes [OnlyNew] pass over deletes and overwrites. It then reads each row as it was appended,
// and none that an overwrite has added, such as an [Upsert] that also changed rows.
func IgnoreChanged() Option {
	return Option(option.Setter("IgnoreChanged", forRead, func(s *settings) {
		s.IgnoresChanges = true
	}))
}

func modeOption(name string, m lake.Mode) Option {
	return Option(option.New(name, forWrite, func(s *settings) error { return s.SetMode(m) }))
}

// Replace replaces all of the table's rows.
func Replace() Option { return modeOption("Replace", lake.Replacing) }

// ReplacePartitions replaces the partitions that the job writes rows to.
func ReplacePartitions() Option { return modeOption("ReplacePartitions", lake.ReplacingPartitions) }

// Upsert updates the rows that have the same key columns, and inserts the others. Of several with one key the last wins,
// and a NULL in the key fails the job. An updated row keeps the columns that the new one lacks, and moves if its
// partition changes. Only the files that hold one of the keys are rewritten.
func Upsert(key ...string) Option {
	key = slices.Clone(key)
	return Option(option.New("Upsert", forWrite, func(s *settings) error {
		s.Key = key
		if len(key) == 0 {
			return errors.New("the option Upsert names no column")
		}
		return s.SetMode(lake.Upserting)
	}))
}

// DeleteWhen makes a row of an [Upsert] delete its key if a boolean field is true. That field is not stored.
func DeleteWhen(field string) Option {
	return Option(option.New("DeleteWhen", forWrite, func(s *settings) error {
		s.DeleteWhen = field
		if field == "" {
			return errors.New("the option DeleteWhen names no field")
		}
		return nil
	}))
}

// Create makes the table from the rows' type if it is not there, and its namespace too. A column that cannot be NULL
// is required. Each partition is a column, or one of year(c), month(c), day(c), hour(c), bucket(16, c) and truncate(4, c).
// A job that fails leaves no table.
func Create(partitionBy ...string) Option {
	partitionBy = slices.Clone(partitionBy)
	return Option(option.Setter("Create", forWrite, func(s *settings) {
		s.Creates, s.PartitionBy = true, partitionBy
	}))
}

// AddColumns gives the table the columns that only the rows have, in the commit of those rows. Old rows have NULL there.
func AddColumns() Option {
	return Option(option.Setter("AddColumns", forWrite, func(s *settings) {
		s.AddsColumns = true
	}))
}

// JobOptions gives the job of a [Delete] or a [Compact] its budget, storage, idempotency key and so on.
func JobOptions(options ...job.Option) Option {
	options = slices.Clone(options)
	return Option(option.Setter("JobOptions", forMaintenance, func(s *settings) {
		s.jobOptions = append(s.jobOptions, options...)
	}))
}
