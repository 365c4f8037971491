package sortorder_test

import (
	"context"
	"fmt"
	"testing"

	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/pipelinetest"
	"github.com/mr2/mr2/sortorder"
	"github.com/mr2/mr2/stage"
)

func Example() {
	type score struct {
		Player string
		Points int
	}
	scores := pipelinetest.Pairs([]pipeline.Pair[score, stage.None]{{Key: score{"cy", 1}}, {Key: score{"bo", 7}}, {Key: score{"al", 7}}})
	ranked, err := job.Collect(context.Background(), scores.SortBy(sortorder.Desc("Points")).AddReducer(stage.NewIdentityReducer))
	fmt.Println(ranked, err)
	// Output: [{{al 7} {}} {{bo 7} {}} {{cy 1} {}}] <nil>
}

func TestAColumnKeepsItsNameAndDirection(t *testing.T) {
	Equal(t, []any{sortorder.Asc("A").Name(), sortorder.Asc("a").Descending(), sortorder.Desc("a").Descending()}, []any{"A", false, true})
}
