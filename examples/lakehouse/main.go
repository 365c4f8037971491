// Command lakehouse copies a table of PostgreSQL to the Iceberg table default.NAME, in the catalog lake
// at DIR/catalog.db. With no -dsn it copies a small table that it makes in SQLite, and then keeps
// that current: it applies a night's changes, erases a customer and compacts.
//
//	go run ./examples/lakehouse -dsn postgres://localhost/shop -table orders -out lake
package main

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"log"
	"path/filepath"

	"github.com/mr2/mr2/database"
	"github.com/mr2/mr2/database/postgres"
	"github.com/mr2/mr2/iceberg"
	"github.com/mr2/mr2/iceberg/sqlitecatalog"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
)

const sample = `CREATE TABLE orders (id INTEGER, customer TEXT, amount DECIMAL(9,2), placed TIMESTAMP);
	INSERT INTO orders VALUES (1, 'ann', 19.99, '2024-01-31 09:30:00'), (2, 'bob', 5, '2024-02-01 18:00:00'), (3, NULL, 0.5, NULL)`

func copyTable(ctx context.Context, db database.DB, table, dir string) (rows int64, _ error) {
	lake, err := sqlitecatalog.Open("lake", filepath.Join(dir, "catalog.db"), dir)
	if err != nil {
		return 0, err
	}
	source := op.Values(pipeline.From(database.Read[record.Record](db, table)))
	result, err := job.Run(ctx, source.To(iceberg.Write(lake, "default."+table, iceberg.Create(), iceberg.AddColumns(), iceberg.Replace())))
	if err != nil {
		return 0, err
	}
	return result.Stages[0].RecordsOut, nil
}

func run(ctx context.Context, dsn, table, dir string) (rows int64, err error) {
	if dsn != "" {
		db, err := postgres.Open(dsn)
		if err != nil {
			return 0, err
		}
		return copyTable(ctx, db, table, dir)
	}
	db, err := sql.Open("sqlite", ":memory:") // The catalog's package brings the driver.
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	db.SetMaxOpenConns(1) // Each connection would have a database of its own.
	if _, err := db.ExecContext(ctx, sample); err != nil {
		return 0, err
	}
	return copyTable(ctx, database.Use(db, database.Dialect{}), table, dir)
}

func main() {
	dsn := flag.String("dsn", "", "the PostgreSQL database, as a URL or keywords")
	table, dir := flag.String("table", "orders",
		"the table to copy"), flag.String("out", "lake", "the folder of the catalog and its tables")
	flag.Parse()
	rows, err := run(context.Background(), *dsn, *table, *dir)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("copied %d rows to default.%s in %s\n", rows, *table, filepath.Join(*dir, "catalog.db"))
	if *dsn != "" {
		return
	}
	orders, err := keepCurrent(context.Background(), *dir)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("after a night's changes and the erasure of bob:", orders)
}
