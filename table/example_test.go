package table_test

import (
	"context"
	"fmt"
	"os"

	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/stage"
	"github.com/mr2/mr2/table"
)

func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	ctx := context.Background()
	w, err := table.Open(dir)
	if err == nil {
		err = w.Create(ctx, table.Definition{
			Name:        "words",
			Columns:     record.MustParse("word:string"),
			PartitionBy: record.MustParse("day:string"),
		})
	}
	if err != nil {
		panic(err)
	}
	monday := table.In(table.Partition{"day": "monday"})
	words := pipeline.AddMapper(pipeline.From(pipeline.Slice([]string{"hello"})), stage.NewValuesMapper)
	if _, err := job.Run(ctx, words.To(table.Write(w, "words", monday))); err != nil {
		panic(err)
	}
	fmt.Println(job.Collect(ctx, pipeline.From(table.Read[string](w, "words", monday))))
	// Output: [{0 hello}] <nil>
}
