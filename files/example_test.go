package files_test

import (
	"context"
	"fmt"
	"os"

	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	type Order struct {
		Country string
		Cents   int64
	}
	ctx := context.Background()
	orders := pipeline.AddMapper(pipeline.From(pipeline.Slice([]Order{{"SE", 250}, {"DE", 100}})), stage.NewValuesMapper)
	if _, err := job.Run(ctx, orders.To(files.WriteParquet(dir, files.SplitBy("Country"), files.HiveLayout()))); err != nil {
		panic(err)
	}
	fmt.Println(job.Collect(ctx, pipeline.From(files.ReadParquet[Order](dir+"/Country=SE", files.FolderColumns()))))
	// Output: [{0 {SE 250}}] <nil>
}

func ExampleReject() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := os.WriteFile(dir+"/in.csv", []byte("id\n1\ntwo\n"), 0o666); err != nil {
		panic(err)
	}
	type Row struct{ ID int }
	var bad []files.BadRow
	rejects := stage.NewOutput[files.BadRow]("bad")
	rows := pipeline.From(files.ReadCSV[Row](dir, files.Header(), files.Reject(rejects, 10)))
	_, err = job.Run(context.Background(), rows.To(pipeline.Discard()).Output(rejects, pipeline.Into(&bad)))
	fmt.Println(bad[0].Line, bad[0].Text, err)
	// Output: 3 two <nil>
}
