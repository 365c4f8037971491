// Command workbooks loads the new workbooks of a folder's inbox into Parquet. It is the last recipe of docs/cookbook.md.
package main

import (
	"context"
	"log"
	"os"

	"github.com/mr2/mr2/excel"
	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/scalar"
	"github.com/mr2/mr2/stage"
)

type Sale struct {
	SKU    string
	Day    scalar.Date
	Amount scalar.Decimal `mr2:",decimal(9,2)"`
}

func loadWorkbooks(ctx context.Context, dir string) error {
	bad := stage.NewOutput[files.BadRow]("bad")
	sales := pipeline.From(excel.ReadSheet[Sale](dir+"/inbox/*.xlsx", "Sales",
		files.Header(), files.SkipLines(2), files.Footer("Total"), files.OnlyNew(), files.Reject(bad, 1000)))
	p := sales.To(files.WriteParquet(dir+"/sales", files.Append())).Output(bad, files.WriteJSON(dir+"/rejected", files.Append()))
	_, err := job.Run(ctx, p, job.Name("sales"))
	return err
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("give the folder that holds inbox")
	}
	if err := loadWorkbooks(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}
