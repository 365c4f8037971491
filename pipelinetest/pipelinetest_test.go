package pipelinetest_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/samber/lo"

	. "github.com/mr2/mr2/internal/testing/opkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/pipelinetest"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/stage"
)

type counts = []pipeline.Pair[string, int64]

func ExampleDiffReducer() {
	in := counts{{Key: "b", Value: 1}, {Key: "a", Value: 2}, {Key: "b", Value: 3}}
	diff := pipelinetest.DiffReducer(context.Background(), stage.NewSumReducer, in, counts{{Key: "a", Value: 2}, {Key: "b", Value: 4}})
	fmt.Printf("%q\n", diff)
	// Output: ""
}

func TestADiffShowsTheRowsOrTheError(t *testing.T) {
	diff := pipelinetest.DiffMapper(t.Context(), stage.NewIdentityMapper, counts{{Key: "got"}}, counts{{Key: "wanted"}})
	Fails(t, errors.New(diff), "-want +got", `"wanted"`, `"got"`)
	failing := stage.MapFunc(func(*stage.Context[string, int64], string, int64) error { return io.ErrNoProgress })
	Fails(t, errors.New(pipelinetest.DiffMapper(t.Context(), failing, counts{{}}, nil)), io.ErrNoProgress.Error())
}

func TestCodeThatDependsOnCombiningIsCaught(t *testing.T) {
	ones := pipelinetest.Pairs(slices.Repeat(counts{{Key: "a", Value: 1}}, 5000))
	p := ones.Combine(stage.Sum).AddReducer(NewMaxReducer).To(pipelinetest.Want(counts{{Key: "a", Value: 5000}}))
	Fails(t, errors.New(pipelinetest.Diff(t.Context(), p)), "with the combiners off")
	p = ones.CombineWith(stage.NewSumReducer).AddReducer(NewMaxReducer).To(pipelinetest.Want(counts{{Key: "a", Value: 5000}}))
	Fails(t, errors.New(pipelinetest.Diff(t.Context(), p)), "with spills forced")
}

func TestRecordsAndLabelledOutputs(t *testing.T) {
	row := lo.Must(record.Of(record.MustParse("n:bigint"), 7))
	copies := stage.NewOutput[record.Record]("copies")
	pairs := []pipeline.Pair[record.Record, record.Record]{{Key: row, Value: row}}
	Equal(t, pipelinetest.DiffReducer(t.Context(), stage.NewIdentityReducer, pairs, pairs), "")
	p := pipelinetest.Pairs(pairs).AddMapper(
		stage.MapFunc(func(c *stage.Context[record.Record, record.Record], key, _ record.Record) error {
			return copies.Write(c, key)
		})).To(pipelinetest.Want(pairs[:0]))
	Equal(t, pipelinetest.Diff(t.Context(), p.Output(copies, pipelinetest.Want([]record.Record{row}))), "")
}
