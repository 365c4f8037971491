package job_test

import (
	"context"
	"fmt"

	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

func lengths(words ...string) pipeline.Builder[int, int] {
	return pipeline.AddMapper(pipeline.From(pipeline.Slice(words)),
		stage.MapFunc(func(c *stage.Context[int, int], _ int64, word string) error {
			return c.Emit(len(word), 1)
		})).AddReducer(stage.NewSumReducer)
}

func ExampleRun() {
	var counts []pipeline.Pair[int, int]
	result, err := job.Run(context.Background(), lengths("to", "be", "not").To(pipeline.Into(&counts)), job.Memory(64<<20))
	fmt.Println(counts, result.Status, err)
	// Output: [{2 2} {3 1}] succeeded <nil>
}

func ExampleStream() {
	for pair, err := range job.Stream(context.Background(), lengths("to", "be", "not")) {
		fmt.Println(pair, err)
	}
	// Output:
	// {2 2} <nil>
	// {3 1} <nil>
}

func ExampleSubmit() {
	pool, err := job.NewPool(job.Memory(256 << 20))
	if err != nil {
		panic(err)
	}
	running, err := job.Submit(context.Background(), lengths("a").To(pipeline.Discard()), job.InPool(pool), job.Name("nightly"))
	if err != nil {
		panic(err)
	}
	result, err := running.Wait()
	fmt.Println(result.Name, result.Status, err)
	// Output: nightly succeeded <nil>
}
