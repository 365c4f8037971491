package pipeline_test

import (
	"errors"
	"math"
	"os/exec"
	"testing"

	"github.com/samber/lo"

	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

func TestAMistypedChainDoesNotCompile(t *testing.T) {
	output, err := exec.CommandContext(t.Context(), "go", "vet", "./testdata/mistyped").CombinedOutput()
	Fails(t, errors.Join(err, errors.New(string(output))), "main.go:11", "does not match")
}

func TestAConversionToAnotherRowTypeIsAFault(t *testing.T) {
	source := pipeline.Slice([]int64{1})
	good, lookup := pipeline.From(source).To(pipeline.Discard()), pipeline.NewLookup(source, func(n int64) int64 { return n })
	for _, p := range []pipeline.Pipeline{
		pipeline.From(pipeline.Source[float64](source)).To(pipeline.Discard()),
		pipeline.Builder[int64, float64](pipeline.From(source)).To(pipeline.Discard()),
		pipeline.Builder[int64, int64](pipeline.Builder[int64, string](pipeline.From(source)).Combine(stage.Max)).
			AddReducer(stage.NewSumReducer).To(pipeline.Discard()),
		good.Output(stage.Output[float64](stage.NewOutput[int64]("n")), pipeline.Discard()),
		good.Using(pipeline.Lookup[int64, float64](lookup)),
		good.Using(pipeline.NewLookup(pipeline.Source[float64](source), math.Abs)),
	} {
		Fails(t, lo.T2(p.Explain()).B, pipeline.ErrInvalid.Error(), "converted")
	}
}
