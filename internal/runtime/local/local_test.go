package local_test

import (
	"io"
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/engine"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/runtime/local"
	"github.com/mr2/mr2/internal/shuffle"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

func TestAnotherSorterGetsEachShuffleWholeAndInInputOrder(t *testing.T) {
	var scanned []int
	runtime := local.Runtime{Sort: func(_ *plan.Stage, runs *shuffle.Runs) (shuffle.Sorted, error) {
		for i, output := range runs.Outputs {
			for scanner := runs.Scan(i); lo.Must(scanner.Next()); {
				scanned = append(scanned, output.Task)
			}
		}
		return nil, io.ErrShortWrite
	}}
	p := pipeline.From(pipeline.Slice(lo.Range(5))).AddReducer(stage.NewIdentityReducer).To(pipeline.Discard()).SplitSize(128)
	run := lo.Must(engine.Start(t.Context(), opaque.Open(p), engine.Config{}, func(*plan.Plan) ([]engine.Choice, error) {
		return []engine.Choice{{Runtime: runtime}}, nil
	}))
	<-run.Done()
	Fails(t, run.State().Err, `stage "IdentityReducer": short write`)
	Equal(t, scanned, []int{0, 0, 1, 1, 2})
}
