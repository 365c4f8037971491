package excel_test

import (
	"context"
	"fmt"
	"time"

	"github.com/mr2/mr2/excel"
	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
)

func ExampleRead() {
	type Visit struct {
		At    time.Time
		Share float64
	}
	fmt.Println(job.Collect(context.Background(), pipeline.From(excel.Read[Visit]("testdata/1904.xlsx", files.Header()))))
	// Output: [{2 {2024-01-31 09:30:01 +0000 UTC 0.256}}] <nil>
}
