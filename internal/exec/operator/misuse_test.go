package operator_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/mr2/mr2/files"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

func numbersUpTo(n int) pipeline.Builder[int64, int] {
	return pipeline.From(pipeline.Slice(lo.Range(n)))
}

func TestEmittingFromTwoGoroutinesAtOnceFailsTheJob(t *testing.T) {
	dir, inside, refused := t.TempDir(), make(chan bool), make(chan error, 1)
	shared := pipeline.AddMapper(numbersUpTo(1), stage.MapFunc(func(c *stage.Context[stage.None, int], _ int64, n int) error {
		go func() {
			<-inside
			refused <- c.Emit(stage.None{}, n)
			close(inside)
		}()
		return c.Emit(stage.None{}, n)
	}))
	waits := op.Map(shared, func(n int) int {
		inside <- true
		<-inside
		return n
	})
	_, err := job.Run(t.Context(), waits.To(files.WriteParquet(dir)))
	Fails(t, err, "a context is for one goroutine")
	Fails(t, <-refused, "a context is for one goroutine")
	Equal(t, Tree(t, dir), map[string]string{})
}

func TestATotalThatGrowsPastTheBudgetIsRefused(t *testing.T) {
	lists := op.MapPairs(numbersUpTo(400_000), func(_ int64, n int) (string, []int) { return "all", []int{n} })
	joined := lists.Combine(func(a, b []int) []int { return append(a, b...) }).AddReducer(stage.NewIdentityReducer)
	_, err := job.Run(t.Context(), joined.To(pipeline.Discard()), job.Memory(8<<20))
	Equal(t, errors.Is(err, job.ErrBudget), true)
}

// careless has a Cleanup that could never be called, and an output.
type careless struct{ late stage.Output[int] }

func TestAStagesOwnMistakesAreFoundBeforeAnyTask(t *testing.T) {
	b := pipeline.AddMapper(numbersUpTo(1), func() stage.Mapper[int64, int, int, int] { return careless{stage.NewOutput[int]("late")} })
	result, err := job.Run(t.Context(), b.To(pipeline.Discard()))
	Fails(t, err, "invalid pipeline", "Cleanup method that would never be called", `output "late" has no sink`)
	Equal(t, result, nil)
}

func TestRowsAreCollectedAfterARejection(t *testing.T) {
	rows := files.ReadCSV[int](File(t, "a.csv", "1\nx\n3\n"), files.Reject(stage.NewOutput[files.BadRow]("bad"), 1))
	Equal(t, lo.Must(job.Collect(t.Context(), op.Values(pipeline.From(rows)))), []pipeline.Pair[stage.None, int]{{Value: 1}, {Value: 3}})
}

func TestAnErrorInABatchNamesItsOwnLine(t *testing.T) {
	text := strings.Repeat("1\n", 700) + "0\n" + strings.Repeat("1\n", 700)
	numbers, stored := pipeline.From(files.ReadCSV[int](File(t, "a.csv", text))), t.TempDir()
	lo.Must(job.Run(t.Context(), numbers.To(files.WriteParquet(stored))))
	for place, b := range map[string]pipeline.Builder[int64, int]{
		"a.csv, line 701": numbers, "part-00000.parquet, row 701": pipeline.From(files.ReadParquet[int](stored)),
	} {
		joined := op.SemiJoin(op.Filter(b, func(n int) bool { return n < 2 }), numbersUpTo(2), lo.ToPtr, lo.ToPtr)
		Fails(t, lo.T2(job.Collect(t.Context(), op.Map(joined, func(n int) int { return 1 / n }))).B, place, "divide by zero")
	}
}

func (careless) Map(*stage.Context[int, int], int64, int) error { return nil }

func (careless) Cleanup() error { return nil }
