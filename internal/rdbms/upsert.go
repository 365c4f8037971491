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
	ranked := fmt.Sprintf("SELECT %s, %s, row_number() OVER (PARTITION BY %s ORDER BY %[1]s DESC, %[2]s DESC) AS mr2_rank FROM %[4]s",
		BatchColumn, rowColumn, strings.Join(s.match.grouping, ", "), staged)
	statements := []string{
		fmt.Sprintf("DELETE FROM %s WHERE NOT %s", staged, kept),
		fmt.Sprintf("DELETE FROM %s WHERE (%s, %s) IN (SELECT %[2]s, %[3]s FROM (%s) ranked WHERE mr2_rank > 1)",
			staged, BatchColumn, rowColumn, ranked),
	}
	updated := lo.Filter(s.inserted(), func(name string, _ int) bool {
		return !slices.Contains(s.keyNames(), name) && !s.declarationOf(name).isIdentity
	})
	if len(updated) > 0 {
		statements = append(statements, s.product.update(table, staged, s.quoteAll(updated), s.matches(table)))
	}
	isNew := fmt.Sprintf("NOT EXISTS (SELECT 1 FROM %s WHERE %s)", table, s.matches(table))
	return executeAll(ctx, tx, append(statements, s.insertion(isNew))...)
}
