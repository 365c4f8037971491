package stage_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/samber/lo"

	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/pipelinetest"
	"github.com/mr2/mr2/stage"
)

func ExampleOutput() {
	odd := stage.NewOutput[int]("odd")
	evens := pipeline.AddMapper(pipeline.From(pipeline.Slice([]int{1, 2, 3})),
		stage.MapFunc(func(c *stage.Context[stage.None, int], _ int64, n int) error {
			c.Counter("numbers", "seen").Add(1)
			if n%2 == 1 {
				return odd.Write(c, n)
			}
			return c.Emit(stage.None{}, n)
		}))
	var evenRows, oddRows []int
	result, err := job.Run(context.Background(), evens.To(pipeline.Into(&evenRows)).Output(odd, pipeline.Into(&oddRows)))
	fmt.Println(evenRows, oddRows, result.Counters, err)
	// Output: [2] [1 3] map[numbers:map[seen:3]] <nil>
}

var readings = pipelinetest.Pairs([]pipeline.Pair[string, int64]{{Key: "b", Value: 5}, {Key: "a", Value: -2}, {Key: "a", Value: -7}})

func ExampleReduceFunc() {
	lists := pipeline.AddReducer(readings,
		stage.ReduceFunc(func(c *stage.Context[string, []int64], key string, values *stage.Values[string, int64]) error {
			return c.Emit(key, slices.Collect(values.All()))
		}))
	fmt.Println(job.Collect(context.Background(), lists))
	// Output: [{a [-2 -7]} {b [5]}] <nil>
}

func TestTheStockReducers(t *testing.T) {
	for want, reducer := range map[string]func() stage.Reducer[string, int64, string, int64]{
		"[{a -9} {b 5}]":        stage.NewSumReducer[string, int64],
		"[{a -2} {a -7} {b 5}]": stage.NewIdentityReducer[string, int64],
	} {
		Equal(t, fmt.Sprint(lo.Must(job.Collect(t.Context(), readings.AddReducer(reducer)))), want)
	}
}
