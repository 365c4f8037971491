package spark_test

import (
	"context"
	"fmt"
	"log"

	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/partitioner"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/spark"
	"github.com/mr2/mr2/stage"
)

// This is a whole main function. It needs Spark.
func Example() {
	ctx := context.Background()
	sortLines := func(args []string) (pipeline.Pipeline, error) {
		lines := pipeline.AddMapper(pipeline.From(files.ReadLines(args[0])),
			stage.MapFunc(func(c *stage.Context[string, stage.None], _ int64, line string) error {
				return c.Emit(line, stage.None{})
			}))
		return lines.Partition(partitioner.TotalOrder()).AddReducer(stage.NewIdentityReducer).To(files.WriteLines(args[1])), nil
	}
	if served, err := spark.Serve(ctx, spark.Pipelines{"sort": sortLines}); err != nil {
		log.Fatal(err)
	} else if served {
		return
	}
	args := []string{"/shared/in", "/shared/out"}
	p, _ := sortLines(args)
	fmt.Println(job.Run(ctx, p, spark.Use(spark.Config{Master: "local[2]", Pipeline: "sort", Args: args})))
}
