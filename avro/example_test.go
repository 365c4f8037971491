package avro_test

import (
	"context"
	"fmt"

	"github.com/mr2/mr2/avro"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/scalar"
)

func ExampleRead() {
	type Order struct {
		ID     int64
		Amount scalar.Decimal
		Home   struct{ City string }
	}
	rows, err := job.Collect(context.Background(), pipeline.From(avro.Read[Order]("testdata/new.avro")))
	fmt.Println(rows[0].Value, err)
	// Output: {1 -19.99 {Oslo}} <nil>
}
