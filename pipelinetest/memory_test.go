package pipelinetest_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/pipelinetest"
	"github.com/mr2/mr2/stage"
)

type sale struct {
	Shop  string
	Cents int64
}

// byCity is a job as a service has it, with files at its ends.
func byCity() pipeline.Pipeline {
	type shop = pipeline.Pair[string, string]
	shops, unknown := pipeline.NewLookup(files.ReadCSV[shop]("shops.csv"),
		func(s shop) string { return s.Key }), stage.NewOutput[sale]("unknown")
	return pipeline.AddMapper(pipeline.From(files.ReadJSON[sale]("sales/*.jsonl")),
		stage.MapFunc(func(c *stage.Context[string, int64], _ int64, s sale) error {
			if found, ok := shops.Get(c, s.Shop); ok {
				return c.Emit(found.Value, s.Cents)
			}
			return unknown.Write(c, s)
		})).Combine(stage.Sum).AddReducer(stage.NewIdentityReducer).Named("sum").To(files.WriteParquet("totals")).
		Output(unknown, files.WriteJSON("left")).Using(shops)
}

func inputs(more ...pipelinetest.End) []pipelinetest.End {
	return append(more, pipelinetest.Input("sales/*.jsonl", []sale{{"a", 1}, {"b", 2}, {"a", 4}}),
		pipelinetest.Input("shops.csv", []pipeline.Pair[string, string]{{Key: "a", Value: "Oslo"}}))
}

func ExampleInMemory() {
	var totals []pipeline.Pair[string, int64]
	var unknown []sale
	p := pipelinetest.InMemory(byCity(), inputs(pipelinetest.Output("totals", &totals), pipelinetest.Output("unknown", &unknown))...)
	_, err := job.Run(context.Background(), p, job.Retries(1), pipelinetest.FailOnce("sum", 0))
	fmt.Println(totals, unknown, err)
	// Output: [{Oslo 5}] [{b 2}] <nil>
}

func TestAPipelineInMemoryResumes(t *testing.T) {
	var totals []pipeline.Pair[string, int64]
	p, options := pipelinetest.InMemory(byCity(), inputs(pipelinetest.Output("totals", &totals))...), []job.Option{
		job.Checkpoint(t.TempDir()), pipelinetest.FailOnce("sum", 0),
	}
	Fails(t, lo.T2(job.Run(t.Context(), p, options...)).B, pipelinetest.ErrInjected.Error())
	Equal(t, []any{lo.Must(job.Run(t.Context(), p, options...)).TasksReused, fmt.Sprint(totals)}, []any{1, "[{Oslo 5}]"})
}

func TestANameOrTypeThatFitsNothingIsAFault(t *testing.T) {
	_, err := job.Run(t.Context(),
		pipelinetest.InMemory(byCity(), pipelinetest.Input("sales/*.jsonl", []int{1}), pipelinetest.Output("total", new([]int))))
	Fails(t, err, "its Input has int", `no output "total"`, "write totals")
	Fails(t, lo.T2(job.Run(t.Context(), byCity(), pipelinetest.FailOnce("some", 0))).B, `no stage "some"`)
}

func TestADiffWithNothingWantedSaysSo(t *testing.T) {
	Fails(t, errors.New(pipelinetest.Diff(t.Context(), pipeline.From(pipeline.Slice([]int{1})).
		To(pipeline.Discard()))), "nothing is checked")
}
