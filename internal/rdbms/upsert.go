package rdbms

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// keyMatch is how the rows of an upsert are told apart.
type keyMatch struct {
	// columns are the key's, quoted, each with any COLLATE. grouping is what a window partitions the rows by.
	columns, grouping []string
}

func (s *staging) keyNames() []string {
	return lo.Map(s.keys, func(i, _ int) string { return s.columns[i].Name })
}

// matches is the condition that a row of table has a staged row's key. Neither has an alias, which could shadow the other's name.
func (s *staging) matches(table string) string {
	staged := s.Qualified(s.name)
	return joinEach(s.match.columns, " AND ", func(column string) string { return table + "." + column + " = " + staged + "." + column })
}

// isUpserted is the condition that a row of table is overwritten.
func (s *staging) isUpserted(table string) string {
	kept, _ := s.kept()
	return fmt.Sprintf("EXISTS (SELECT 1 FROM %s WHERE %s AND %s)", s.Qualified(s.name), s.matches(table), kept)
}

// upsert leaves each key's last row in the staging table, and merges those into the table.
func (s *staging) upsert(ctx context.Context, tx *sql.Tx, kept string) error {
	table, staged := s.Qualified(s.home), s.Qualified(s.name)
	ranked := fmt.Sprintf("SELECT %s, %s, row_number() OVER (PARTITION BY %s ORDER BY %[1]s DESC, abs(%[2]s) DESC) AS mr2_rank FROM %[4]s",
		BatchColumn, rowColumn, strings.Join(s.match.grouping, ", "), staged)
	statements := []string{
		fmt.Sprintf("DELETE FROM %s WHERE NOT %s", staged, kept),
		fmt.Sprintf("DELETE FROM %s WHERE (%s, %s) IN (SELECT %[2]s, %[3]s FROM (%s) ranked WHERE mr2_rank > 1)",
			staged, BatchColumn, rowColumn, ranked),
	}
	// Deleting first frees a row's unique values for another. Where rows may refer to it, they must first get to move.
	if s.DeleteWhen != "" && len(s.referrers) == 0 {
		statements = append(statements, s.deletion())
	}
	isStored := staged + "." + rowColumn + " > 0"
	updated := lo.Filter(s.inserted(), func(name string, _ int) bool {
		return !slices.Contains(s.keyNames(), name) && !s.declarationOf(name).isIdentity
	})
	if len(updated) > 0 {
		statements = append(statements, s.product.update(table, staged, s.quoteAll(updated), s.matches(table)+" AND "+isStored))
	}
	isNew := fmt.Sprintf("%s AND NOT EXISTS (SELECT 1 FROM %s WHERE %s)", isStored, table, s.matches(table))
	return executeAll(ctx, tx, append(statements, s.insertion(isNew))...)
}

// deletion removes the keys whose last row is a deletion, once the staging table has only those last rows.
func (s *staging) deletion() string {
	table := s.Qualified(s.home)
	return fmt.Sprintf("DELETE FROM %s WHERE EXISTS (SELECT 1 FROM %s WHERE %s AND %[2]s.%[4]s < 0)",
		table, s.Qualified(s.name), s.matches(table), rowColumn)
}

// deleteReferred runs the deletions of a table that others refer to, and refuses them if they have changed rows there.
func (s *staging) deleteReferred(ctx context.Context, tx *sql.Tx) error {
	if s.DeleteWhen == "" || len(s.referrers) == 0 {
		return nil
	}
	cascading := lo.Filter(s.referrers, func(key foreignKey, _ int) bool {
		return key.changesChild() && !slices.Contains(s.stored, key.child)
	})
	count := func(key foreignKey) (int64, error) {
		return first[int64](ctx, tx, fmt.Sprintf("SELECT count(%s) FROM %s", s.Identifier(key.column), s.Qualified(key.child)))
	}
	before, err := lo.MapErr(cascading, func(key foreignKey, _ int) (int64, error) { return count(key) })
	if err != nil {
		return err
	}
	if err := executeAll(ctx, tx, s.deletion()); err != nil {
		return err
	}
	for i, key := range cascading {
		after, err := count(key)
		if err != nil {
			return err
		}
		if after < before[i] {
			return fmt.Errorf("a deletion would change rows of %s, whose foreign key on %q has ON DELETE %s: "+
				"delete those rows too, in this job or before it", key.child, key.column, key.onDelete)
		}
	}
	return nil
}
