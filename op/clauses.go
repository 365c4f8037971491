package op

import (
	"math"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/window"
	"github.com/mr2/mr2/sortorder"
)

// WindowClause is a part of a [Window]: an [Accumulator], or what one of the functions that return this makes.
type WindowClause interface{ asClause() *clause }

type clause struct {
	order     []sortorder.Column
	functions []window.Function
}

func (c *clause) asClause() *clause { return c }

func (a Accumulator) asClause() *clause { return OverRows(Unbounded, 0, a).asClause() }

func computing(f window.Function) WindowClause { return &clause{functions: []window.Function{f}} }

// OrderBy sorts a window's rows as the order of [Sort] does.
func OrderBy(order ...sortorder.Column) WindowClause { return &clause{order: slices.Clone(order)} }

// Unbounded lets a frame reach the first or the last row of its key.
const Unbounded = math.MaxInt

// OverRows gives accumulators the frame from so many rows before each row to so many after it. Either may be negative.
func OverRows(before, after int, accumulators ...Accumulator) WindowClause {
	reach := func(rows int) int64 { return lo.Ternary(rows == Unbounded, window.Unbounded, int64(rows)) }
	return computing(window.Function{Name: "OverRows", Accumulators: opened(accumulators), Before: reach(before), After: reach(after)})
}

// OverTime gives accumulators the rows from so long before each row's time to so long after it, both ends included.
func OverTime(before, after time.Duration, accumulators ...Accumulator) WindowClause {
	f := window.Function{Name: "OverTime", Accumulators: opened(accumulators), Before: int64(before), After: int64(after), ByTime: true}
	return computing(f)
}

// RowNumber sets an int64 to the row's place, from 1.
func RowNumber(field string) WindowClause { return numbering("RowNumber", window.RowNumber, field) }

// Rank is [RowNumber], except that rows which sort alike share the place of the first.
func Rank(field string) WindowClause { return numbering("Rank", window.Rank, field) }

// DenseRank is [Rank] with no gaps.
func DenseRank(field string) WindowClause { return numbering("DenseRank", window.DenseRank, field) }

func numbering(name string, way window.Numbering, field string) WindowClause {
	return computing(window.Function{Name: name, Numbering: way, Fields: []string{field}})
}

// Lag takes fields from the row that is n before. Where there is none they are NULL, or zero.
func Lag(n int, fields ...string) WindowClause {
	return computing(window.Function{Name: "Lag", Offset: new(-n), Fields: slices.Clone(fields)})
}

// Lead is [Lag] for the row that is n after.
func Lead(n int, fields ...string) WindowClause {
	return computing(window.Function{Name: "Lead", Offset: &n, Fields: slices.Clone(fields)})
}
