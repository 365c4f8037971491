package rdbms

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
)

// foreignKey is a constraint by which the rows of a child refer to a table.
type foreignKey struct {
	// name may be empty.
	name  string
	child Table
	// column is the child's first.
	column, onDelete string
}

func scanForeignKey(k *foreignKey) []any {
	return []any{&k.name, &k.child.Schema, &k.child.Name, &k.column, &k.onDelete}
}

// changesChild reports whether deleting a parent's row deletes or updates those that refer to it.
func (k foreignKey) changesChild() bool {
	return k.onDelete == "CASCADE" || strings.HasPrefix(k.onDelete, "SET")
}

func (s *staging) isParentOf(other *staging) bool {
	return s.home != other.home &&
		slices.ContainsFunc(s.referrers, func(k foreignKey) bool { return slices.Contains(other.stored, k.child) })
}

// parentsFirst orders sinks so that each row finds those that it refers to. Otherwise, and in a cycle, they keep their order.
func parentsFirst(sinks []*staging) (ordered []*staging) {
	for left := slices.Clone(sinks); len(left) > 0; {
		next := max(0, slices.IndexFunc(left, func(child *staging) bool {
			return !slices.ContainsFunc(left, func(s *staging) bool { return s.isParentOf(child) })
		}))
		ordered = append(ordered, left[next])
		left = slices.Delete(left, next, next+1)
	}
	return ordered
}

// checkCascades refuses to empty a table if that would change rows of another, which the job does not replace.
func (s *staging) checkCascades(ctx context.Context, tx *sql.Tx, replaced []Table) error {
	for _, key := range s.referrers {
		if !key.changesChild() || slices.Contains(replaced, key.child) {
			continue
		}
		query := fmt.Sprintf("SELECT 1 FROM %s WHERE %s IS NOT NULL LIMIT 1", s.Qualified(key.child), s.Identifier(key.column))
		hasRows, err := first[int](ctx, tx, query)
		described := strings.TrimSpace("foreign key " + key.name)
		if err != nil {
			return fmt.Errorf("looking for rows that refer to it by the %s: %w", described, err)
		} else if hasRows != 0 {
			return fmt.Errorf("replacing it would change rows of %s, whose %s on %q has ON DELETE %s: "+
				"use database.Upsert, or replace both tables in one job", key.child, described, key.column, key.onDelete)
		}
	}
	return nil
}
