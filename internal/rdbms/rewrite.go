package rdbms

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/samber/lo"
	"github.com/zeebo/xxh3"

	"github.com/mr2/mr2/internal/ledger"
	"github.com/mr2/mr2/internal/task"
)

// rewrite guards a sink that replaces or upserts rows of a table which its job reads.
//
// Other clients leave no trace of their changes, so the rows themselves are compared: as they were before any task
// read them, and as they are once the publication has locked the table. A replacement compares a checksum of all.
// An upsert compares only the rows and columns that it overwrites. Which rows those are is not known in advance, so
// it keeps each row's key and digest in a table, the baseline.
type rewrite struct {
	// reader is a database on which the job reads the table. isCertain is not set if the database could not rule that out.
	reader    *DB
	isCertain bool
	before    checksum
}

// findRewrite returns nil if the sink overwrites nothing that the job reads.
func (s *staging) findRewrite(ctx context.Context, sources []Reading) (found *rewrite, _ error) {
	if !s.Replaces && s.keys == nil {
		return nil, nil
	}
	for _, source := range sources {
		reads, err := s.isReadBy(ctx, source)
		if reads {
			return &rewrite{reader: source.DB, isCertain: true}, nil
		} else if errors.Is(err, errUnknown) {
			found = &rewrite{reader: source.DB}
		} else if err != nil {
			return nil, fmt.Errorf("finding the tables that the job reads: %w", err)
		}
	}
	return found, nil
}

func (s *staging) isReadBy(ctx context.Context, source Reading) (bool, error) {
	if same, err := s.isSameDatabase(ctx, source.DB); !same {
		return false, err
	}
	tables, err := source.product.tablesOf(ctx, source.probe().with(source.product))
	if errors.Is(err, errUnknown) && source.Table.Name != "" {
		schemas, lookupErr := source.product.schemasOf(ctx, source.Table)
		if lookupErr != nil {
			return false, lookupErr
		} else if lo.FirstOrEmpty(schemas) == s.home.Schema && strings.EqualFold(source.Table.Name, s.home.Name) {
			return true, nil
		}
	}
	return lo.Some(tables, s.stored), err
}

func (db *DB) isSameDatabase(ctx context.Context, other *DB) (bool, error) {
	if err := other.identify(ctx); errors.Is(err, errReadOnly) {
		return false, nil
	} else if err != nil || db.SQL == other.SQL {
		return err == nil, err
	}
	ours, err := db.product.instance(ctx)
	if err != nil {
		return false, err
	}
	theirs, err := other.product.instance(ctx)
	return ours != "" && ours == theirs, err
}

// checkColumns refuses to replace rows that the job has read by narrower ones.
func (s *staging) checkColumns() error {
	if !s.Replaces || s.rewrite == nil || !s.rewrite.isCertain {
		return nil
	}
	stored := lo.FilterMap(s.declared, func(d declaration, _ int) (string, bool) { return d.name, !d.isComputed })
	return task.LostColumns("the table "+s.Table.String(), lo.Without(stored, namesOf(s.columns)...))
}

const digestColumn = "mr2_digest"

func baselineOf(staged Table) Table { return Table{staged.Schema, staged.Name + "_read"} }

// digest covers what the sink overwrites. A deletion takes the columns that the rows lack too.
func (s *staging) digest() string {
	names := namesOf(s.columns)
	if s.DeleteWhen != "" {
		names = lo.Map(s.declared, func(d declaration, _ int) string { return d.name })
	}
	return s.product.digest(s.quoteAll(names))
}

// recordRows notes the table as the job's tasks will see it or, where they share no snapshot, as it is before they begin.
func (s *staging) recordRows(job *task.Job) error {
	snapshot, err := readsOf(job).snapshotOf(job, s.rewrite.reader)
	if err != nil {
		return err
	}
	ctx, table := job.Context, s.Qualified(s.home)
	return snapshot.Share(ctx, s.SQL, func(db Querier) (err error) {
		if s.Replaces {
			s.rewrite.before, err = checksumOf(ctx, db, "SELECT "+s.digest()+" FROM "+table)
			return err
		}
		rows := fmt.Sprintf("SELECT %s, %s AS %s, 0 AS %s, row_number() OVER () AS %s FROM %s",
			s.List(s.keyNames()), s.digest(), digestColumn, BatchColumn, rowColumn, table)
		return executeAll(ctx, db, s.product.createStaging(s.Qualified(baselineOf(s.name)), rows))
	})
}

// checkUnchanged needs the table locked against other writers.
func (s *staging) checkUnchanged(ctx context.Context, tx *sql.Tx) (err error) {
	table, before := s.Qualified(s.home), s.rewrite.before
	query := "SELECT " + s.digest() + " FROM " + table
	if !s.Replaces {
		baseline := s.Qualified(baselineOf(s.name))
		query += " WHERE " + s.isUpserted(table)
		before, err = checksumOf(ctx, tx, "SELECT "+digestColumn+" FROM "+baseline+" WHERE "+s.isUpserted(baseline))
		if err != nil {
			return err
		}
	}
	now, err := checksumOf(ctx, tx, query)
	if err == nil && now != before {
		return fmt.Errorf("%w: the job would overwrite rows that another client changed after the job read them", ledger.ErrConflict)
	}
	return err
}

// checksum is that of some digests in any order.
type checksum struct{ rows, sum uint64 }

func checksumOf(ctx context.Context, db Querier, query string) (c checksum, _ error) {
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return c, err
	}
	var digest sql.RawBytes
	for err == nil && rows.Next() {
		err = rows.Scan(&digest)
		c = checksum{c.rows + 1, c.sum + xxh3.Hash(digest)}
	}
	return c, errors.Join(err, rows.Err(), rows.Close())
}

// checkReplaceable applies the rules that all stores share.
func (s *staging) checkReplaceable(ctx context.Context, tx *sql.Tx, job *task.Job) error {
	hasRows, err := first[int](ctx, tx, "SELECT 1 FROM "+s.Qualified(s.home)+" LIMIT 1")
	if err != nil || hasRows == 0 {
		return err
	}
	whole := []string{""}
	replacement := task.Replacement{Output: "it", Present: whole, Written: whole, Instead: "leave out Replace, or use Upsert"}
	if s.rewrite != nil && s.rewrite.isCertain {
		replacement.Read = whole
	}
	_, err = job.Replaced(replacement)
	return err
}
