//go:build go1.27

package main

import (
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/partitioner"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/sortorder"
	"github.com/mr2/mr2/stage"
)

func TestTheChainIsTheSameJob(t *testing.T) {
	t.Chdir("../..")
	// Go 1.27
	ranks := pipeline.From(files.ReadLines("README.md")).
		AddMapper(NewTokenizerMapper).
		Combine(stage.Sum[int64]).
		AddReducer(NewSumReducer).
		SortBy(sortorder.Desc("Count"), sortorder.Asc("Word")).
		Partition(partitioner.TotalOrder()).
		AddReducer(stage.NewIdentityReducer)
	got := lo.Must(job.Collect(t.Context(), ranks))
	Equal(t, []any{len(got) > 100, got}, []any{true, lo.Must(job.Collect(t.Context(), rankWords([]string{"README.md"})))})
}
