package rdbms

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/samber/lo"
)

// Querier is a pool, a connection or a transaction.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

func execute(ctx context.Context, db Querier, statement string, args ...any) (rows int64, _ error) {
	result, err := db.ExecContext(ctx, statement, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func executeAll(ctx context.Context, db Querier, statements ...string) error {
	for _, statement := range statements {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// collect returns the result of a query. fields gives the place of each column in a row.
func collect[T any](ctx context.Context, db Querier, fields func(*T) []any, query string, args ...any) (values []T, _ error) {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	for err == nil && rows.Next() {
		var value T
		err = rows.Scan(fields(&value)...)
		values = append(values, value)
	}
	return values, errors.Join(err, rows.Err(), rows.Close())
}

// column returns the result of a query of one column.
func column[T any](ctx context.Context, db Querier, query string, args ...any) ([]T, error) {
	return collect(ctx, db, func(value *T) []any { return []any{value} }, query, args...)
}

// first returns the zero value if the query has no row.
func first[T any](ctx context.Context, db Querier, query string, args ...any) (T, error) {
	values, err := column[T](ctx, db, query, args...)
	return lo.FirstOrEmpty(values), err
}

// own completes a statement on one of mr2's own tables, which takes the place of $t. Its parameters are marked ?.
func (db *DB) own(table Table, statement string) string {
	parts := strings.Split(statement, "?")
	for i := 1; i < len(parts); i++ {
		parts[i] = db.Parameter(i) + parts[i]
	}
	return strings.ReplaceAll(strings.Join(parts, ""), "$t", db.Qualified(table))
}

// createOwn looks first, since a user may have made the table for a role that cannot. It tries twice, since two jobs may race.
func (db *DB) createOwn(ctx context.Context, table Table, columns string) (err error) {
	for range 2 {
		if _, absent := column[int](ctx, db.SQL, db.own(table, "SELECT 1 FROM $t WHERE 1 = 0")); absent == nil {
			return nil
		}
		if err = executeAll(ctx, db.SQL, db.product.createTable(db.Qualified(table), columns)); err == nil {
			return nil
		}
	}
	return fmt.Errorf("making the table %s: %w", table, err)
}
