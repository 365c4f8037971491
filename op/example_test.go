package op_test

import (
	"context"
	"fmt"

	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
)

type Sale struct {
	Shop  string
	Cents int64
}

func shopOf(s Sale) string { return s.Shop }

func ExampleAggregate() {
	type takings struct{ Sales, Cents, Largest int64 }
	sales := pipeline.From(pipeline.Slice([]Sale{{"north", 300}, {"south", 50}, {"north", 120}}))
	totals := op.Aggregate(op.KeyBy(sales, shopOf), func(s Sale) takings { return takings{Cents: s.Cents, Largest: s.Cents} },
		op.Count("Sales"), op.Sum("Cents"), op.Max("Largest"))
	fmt.Println(job.Collect(context.Background(), totals))
	// Output: [{north {2 420 300}} {south {1 50 50}}] <nil>
}

func ExampleAntiJoin() {
	sales := pipeline.From(pipeline.Slice([]Sale{{"north", 300}, {"south", 50}}))
	known := pipeline.From(pipeline.Slice([]string{"north"}))
	fmt.Println(job.Collect(context.Background(), op.AntiJoin(sales, known, shopOf, func(shop string) string { return shop })))
	// Output: [{south {south 50}}] <nil>
}
