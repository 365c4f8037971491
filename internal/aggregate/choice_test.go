package aggregate_test

import (
	"database/sql"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/samber/lo"

	. "github.com/mr2/mr2/internal/testing/opkit"
	. "github.com/mr2/mr2/internal/testing/testkit"
	"github.com/mr2/mr2/op"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/scalar"
)

// extremesOf prints the least and the greatest of the values of 1000 rows, which several tasks share.
func extremesOf[T any](t *testing.T, value func(i int) T) string {
	type extremes struct{ Least, Most T }
	var got []extremes
	found := op.Aggregate(op.Values(From(lo.Range(1000))), func(i int) extremes { return extremes{value(i), value(i)} },
		op.Min("Least"), op.Max("Most"))
	MustRun(t, found.To(pipeline.Into(&got)).SplitSize(5000))
	return fmt.Sprint(got)
}

func TestTheExtremesOfEachKindOfValue(t *testing.T) {
	day := func(i int) scalar.Date { return scalar.NewDate(1960+(i*7+3)%30, 1, 1) }
	Equal(t, extremesOf(t, day), "[{1960-01-01 1989-01-01}]")
	midnight := func(i int) time.Time { return day(i).Time() }
	Equal(t, extremesOf(t, midnight), "[{1960-01-01 00:00:00 +0000 UTC 1989-01-01 00:00:00 +0000 UTC}]")
	Equal(t, extremesOf(t, func(i int) float64 { return []float64{3, math.NaN(), -2, math.Inf(1), 5}[i%5] }), "[{-2 NaN}]")
	nullable := func(i int) sql.NullInt32 { return sql.NullInt32{Int32: int32(i + 5), Valid: i%3 > 0} }
	Equal(t, extremesOf(t, nullable), "[{{6 true} {1003 true}}]")
}
