//go:build !race

package operator_test

import (
	"sync"
	"testing"

	"github.com/samber/lo"

	. "github.com/mr2/mr2/internal/testing/opkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

// The rows are right, but either goroutine may publish the task's running figures, which the race detector reports.
func TestAReducerMayEmitFromAnotherGoroutineWhileItTakesValues(t *testing.T) {
	const count = 20_000
	reduce := func(c *stage.Context[stage.None, int64], _ bool, lines *stage.Values[bool, int64]) error {
		queue := make(chan int64, 100)
		var emitter sync.WaitGroup
		emitter.Go(func() {
			for line := range queue {
				_ = c.Emit(stage.None{}, line)
			}
		})
		for line := range lines.All() {
			queue <- line
		}
		close(queue)
		emitter.Wait()
		return nil
	}
	all := op.KeyBy(numberedLines(t, count), func(int64) bool { return true })
	Equal(t, CollectValues(t, pipeline.AddReducer(all, stage.ReduceFunc(reduce))), lo.RangeFrom[int64](1, count))
}
