package database_test

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/samber/lo"
	_ "modernc.org/sqlite"

	"github.com/mr2/mr2/database"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
)

func Example() {
	db := lo.Must(sql.Open("sqlite", ":memory:"))
	db.SetMaxOpenConns(1)
	lo.Must(db.Exec("CREATE TABLE stock (item TEXT, count INT); INSERT INTO stock VALUES ('tea', 1), ('jam', 2)"))
	type stock struct {
		Item  string
		Count int
	}
	shop := database.Use(db, database.Dialect{})
	changes := op.Values(pipeline.From(pipeline.Slice([]stock{{"tea", 5}, {"rye", 3}})))
	lo.Must(job.Run(context.Background(), changes.To(database.Write(shop, "stock", database.Upsert("item")))))
	fmt.Println(job.Collect(context.Background(),
		pipeline.From(database.Query[stock](shop, "SELECT * FROM stock WHERE count > ?", database.Args(2)))))
	// Output: [{0 {tea 5}} {1 {rye 3}}] <nil>
}
