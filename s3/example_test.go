package s3_test

import (
	"context"
	"fmt"

	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/s3"
	"github.com/mr2/mr2/stage"
)

// This needs a bucket and credentials.
func ExampleStorage() {
	lines := pipeline.AddMapper(pipeline.From(files.ReadLines("s3://bucket/logs/*.gz")), stage.NewValuesMapper)
	result, err := job.Run(context.Background(), lines.To(files.WriteLines("s3://bucket/all", files.Overwrite())),
		job.Storage(s3.Storage()))
	fmt.Println(result, err)
}
