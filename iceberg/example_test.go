package iceberg_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/samber/lo"

	"github.com/mr2/mr2/iceberg"
	"github.com/mr2/mr2/iceberg/sqlitecatalog"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
)

func Example() {
	dir := lo.Must(os.MkdirTemp("", "lake"))
	defer func() { _ = os.RemoveAll(dir) }()
	lake := lo.Must(sqlitecatalog.Open("lake", filepath.Join(dir, "catalog.db"), dir))
	type visit struct{ Page, Country string }
	visits := op.Values(pipeline.From(pipeline.Slice([]visit{{"/", "NO"}, {"/help", "PE"}})))
	lo.Must(job.Run(context.Background(), visits.To(iceberg.Write(lake, "web.visits", iceberg.Create("Country")))))
	fmt.Println(job.Collect(context.Background(),
		pipeline.From(iceberg.Read[visit](lake, "web.visits", iceberg.Where("Country", "=", "PE")))))
	// Output: [{0 {/help PE}}] <nil>
}
