// Package postgres gives package database PostgreSQL, whose rows travel by COPY.
package postgres

import (
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/mr2/mr2/database"
	"github.com/mr2/mr2/internal/base/opaque"
	driver "github.com/mr2/mr2/internal/rdbms/postgres"
)

// Open returns the database that a URL or a list of keywords names, as libpq reads them. It connects only
// while a job runs: each task has connections of its own, and all of a job's sources see one snapshot.
// Behind a pooler, set pgx's default_query_exec_mode there as the pooler needs it.
func Open(dsn string) (database.DB, error) {
	config, err := pgx.ParseConfig(dsn)
	if err != nil {
		return database.DB{}, err
	}
	// By default no prepared statement is kept, since a connection is short-lived. pgx does not tell whether it was given a mode.
	plain, err := pgconn.ParseConfig(dsn)
	if err != nil {
		return database.DB{}, err
	} else if plain.RuntimeParams["default_query_exec_mode"] == "" {
		config.DefaultQueryExecMode = pgx.QueryExecModeDescribeExec
	}
	return database.DB(opaque.Wrap(driver.New(config))), nil
}
