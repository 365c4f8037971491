// Package postgres gives package database PostgreSQL, whose rows travel by COPY.
package postgres

import (
	"github.com/jackc/pgx/v5"

	"github.com/mr2/mr2/database"
	"github.com/mr2/mr2/internal/base/opaque"
	driver "github.com/mr2/mr2/internal/rdbms/postgres"
)

// Open returns the database that a URL or a list of keywords names, as libpq reads them. It connects only
// while a job runs: each task has connections of its own, and all of a job's sources see one snapshot.
func Open(dsn string) (database.DB, error) {
	config, err := pgx.ParseConfig(dsn)
	if err != nil {
		return database.DB{}, err
	}
	return database.DB(opaque.Wrap(driver.New(config))), nil
}
