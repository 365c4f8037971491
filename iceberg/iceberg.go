// Package iceberg reads and writes Apache Iceberg tables, in any catalog of apache/iceberg-go.
// Package sqlitecatalog has one that needs no server.
//
// A table is named with its namespace, as in "sales.orders". Columns go with fields as a header's do
// in package files. A table on S3 needs job.Storage for its rows and, for its metadata, a blank import
// of github.com/apache/iceberg-go/io/gocloud/s3.
package iceberg

import (
	"context"
	"reflect"
	"time"

	"github.com/apache/iceberg-go/catalog"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
)

// Read reads a table at its current snapshot. A record has all its columns, and a struct names those that are read.
// They are found in each file by their IDs, so renamed and added ones work. Deletes of every kind are applied.
func Read[T any](c catalog.Catalog, name string, options ...Option) pipeline.Source[T] {
	s, fault := configure(c, name, forRead, options)
	return pipeline.Source[T](opaque.Wrap(s.Source(reflect.TypeFor[T](), fault)))
}

// Write appends to a table, in one snapshot that also has the job's idempotency key. Its columns that the rows lack
// are NULL. A commit that conflicts is tried again, and one whose answer was lost is looked up first. A job that would
// replace what it read, after another changed that, fails with job.ErrConflict.
func Write(c catalog.Catalog, name string, options ...Option) pipeline.Sink {
	s, fault := configure(c, name, forWrite, options)
	return pipeline.Sink(opaque.Wrap(s.Sink(fault)))
}

// Delete runs a job that removes the rows which pass every [Where], in one commit. It rewrites only the files that
// hold such a row, with all their columns. Older snapshots still have the rows, until [Expire] removes those.
func Delete(ctx context.Context, c catalog.Catalog, name string, options ...Option) (*job.Result, error) {
	s, fault := configure(c, name, forMaintenance, options)
	return s.run(ctx, s.Deletion(fault))
}

// Compact runs a job that joins the small files of each partition and applies their deletes, in one commit that changes
// no row. Files of an earlier partitioning get the present one. [Where] limits it to the files that may have such rows.
// Appends may run beside it. The table's property write.target-file-size-bytes says how large a file should be.
func Compact(ctx context.Context, c catalog.Catalog, name string, options ...Option) (*job.Result, error) {
	s, fault := configure(c, name, forMaintenance, options)
	return s.run(ctx, s.Compaction(fault))
}

func (s *settings) run(ctx context.Context, maintenance *task.Sink) (*job.Result, error) {
	nothing := pipeline.From(pipeline.Slice([]int{}))
	return job.Run(ctx, nothing.To(pipeline.Sink(opaque.Wrap(maintenance))), s.jobOptions...)
}

// Expire removes the snapshots that are older than keep, and deletes the files that only those had. The current snapshot
// stays, and so do those of tags and branches. A job that still reads an expired snapshot fails.
//
// It also deletes orphans: the files in the table's folders for data and metadata that no snapshot lists,
// once they are three days old. Those that a job is still staging are left alone.
func Expire(ctx context.Context, c catalog.Catalog, name string, keep time.Duration) error {
	s, err := configure(c, name, forMaintenance, nil)
	if err != nil {
		return err
	}
	return s.Expire(ctx, keep)
}
