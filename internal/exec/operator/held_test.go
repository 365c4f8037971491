package operator_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/opkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

func numberedLines(t *testing.T, n int) pipeline.Builder[int64, int64] {
	lines := lo.Times(n, func(i int) string { return fmt.Sprintln(i + 1) })
	return pipeline.From(files.ReadTSV[int64](File(t, "lines.tsv", strings.Join(lines, ""))))
}

func TestHeldPairsKeepTheirOrderAndTheirLines(t *testing.T) {
	repeated := pipeline.AddMapper(numberedLines(t, 500), stage.MapFunc(func(c *stage.Context[stage.None, string], _, line int64) error {
		for i := range line % 7 {
			_ = c.Emit(stage.None{}, fmt.Sprint(line, lo.Ternary(line == 333 && i == 2, "\t", "")))
		}
		return lo.Ternary(line == 334, errors.New("a later error"), nil)
	}))
	_, err := job.Run(t.Context(), repeated.To(files.WriteTSV(t.TempDir()+"/out")))
	Fails(t, err, "line 333", "holds the separator")
	want := lo.FlatMap(lo.RangeFrom(1, 333), func(line, _ int) []string {
		return lo.RepeatBy(line%7, func(int) string { return fmt.Sprint(line) })
	})
	Equal(t, CollectValues(t, op.Limit(repeated, 900)), want[:900])
}

func TestWhatAReducerEmitsKeepsItsOrderAndItsKey(t *testing.T) {
	byThirds := op.KeyBy(numberedLines(t, 600), func(line int64) int64 { return line / 3 })
	for bad := int64(125); bad < 135; bad++ { // Some of these lie at the edge of a batch.
		for _, folders := range []files.Option{files.SplitByIndex(0), files.Overwrite()} {
			reduce := func(c *stage.Context[string, string], third int64, lines *stage.Values[int64, int64]) error {
				for line := range lines.All() {
					_ = c.Emit("line", fmt.Sprint(line, lo.Ternary(line == bad, "\t", "")))
				}
				return lo.Ternary(third == bad/3, errors.New("a later error"), nil)
			}
			reduced := pipeline.AddReducer(byThirds.Reducers(1), stage.ReduceFunc(reduce))
			_, err := job.Run(t.Context(), reduced.To(files.WriteTSV(t.TempDir()+"/out", folders)))
			Fails(t, err, fmt.Sprint("key ", bad/3), "holds the separator")
		}
	}
	listed := func(c *stage.Context[stage.None, string], third int64, lines *stage.Values[int64, int64]) error {
		return c.Emit(stage.None{}, fmt.Sprint(third, slices.Collect(lines.All())))
	}
	got := CollectValues(t, pipeline.AddReducer(byThirds.Reducers(1), stage.ReduceFunc(listed)))
	Equal(t, got[1:200], lo.Map(lo.RangeFrom(1, 199), func(third, _ int) string { return fmt.Sprint(third, lo.RangeFrom(3*third, 3)) }))
}

func TestALimitStopsAReducerAtItsVeryRow(t *testing.T) {
	reduce := func(c *stage.Context[stage.None, int64], line int64, _ *stage.Values[int64, int64]) error {
		return c.Emit(stage.None{}, 1/(line-205))
	}
	byLine := op.KeyBy(numberedLines(t, 300), func(line int64) int64 { return line })
	Equal(t, len(CollectValues(t, op.Limit(pipeline.AddReducer(byLine, stage.ReduceFunc(reduce)), 200))), 200)
}

func TestLargeStringsAreNotHeld(t *testing.T) {
	waiting, most, large := 0, 0, strings.Repeat("x", 1<<20)
	made := pipeline.AddMapper(numberedLines(t, 100), stage.MapFunc(func(c *stage.Context[stage.None, string], _, line int64) error {
		if line < 50 {
			return c.Emit(stage.None{}, "")
		}
		waiting++
		most = max(most, waiting)
		return c.Emit(stage.None{}, large)
	}))
	sizes := op.Map(made, func(text string) int {
		waiting -= len(text) >> 20
		return len(text)
	})
	Equal(t, []int{len(CollectValues(t, sizes)), most}, []int{100, 1})
}

func TestAPanicAmongFourCallsNamesItsOwnLine(t *testing.T) {
	for bad := int64(40); bad < 45; bad++ {
		err := ErrorOf(t, op.Filter(numberedLines(t, 100), func(line int64) bool { return 1/(line-bad) == 0 }))
		Fails(t, err, fmt.Sprint("line ", bad), "divide by zero")
	}
}
