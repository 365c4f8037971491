//go:build cgo

package sqlmode_test

import (
	"context"
	"fmt"
	"os"

	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/sqlmode"
	"github.com/mr2/mr2/table"
)

func ExampleQuery() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	w, err := table.Open(dir)
	if err != nil {
		panic(err)
	}
	squares := sqlmode.Query[int64](w, "SELECT n * n FROM range(?) AS t(n)", 3)
	fmt.Println(job.Collect(context.Background(), pipeline.From(squares), sqlmode.Use(sqlmode.Lot)))
	// Output: [{0 0} {1 1} {2 4}] <nil>
}
