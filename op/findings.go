package op

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

// finding is what one task has counted for one expectation, with the first of them.
type finding struct {
	Expectation int
	Count       int64
	Examples    []string
}

const maxExamples, maxExampleLength = 3, 300

func findingsOf[V any](
	rows pipeline.Builder[stage.None, V], e *expectation, index int,
) (none pipeline.Builder[stage.None, finding], _ error) {
	if e.least != nil {
		return tally(rows, e, index, func(*V) bool { return true }, nil), nil
	}
	if e.notNull != nil {
		columns, err := e.notNull(reflect.TypeFor[V]())
		return tally(rows, e, index, func(row *V) bool { return schema.HasNullIn(columns, row) }, describeRow), err
	}
	if fails, ok := e.fails.(func(*V) bool); ok {
		return tally(rows, e, index, fails, describeRow), nil
	}
	if repeats, ok := e.repeats.(func(pipeline.Builder[stage.None, V]) pipeline.Builder[stage.None, string]); ok {
		asItIs := func(_ *task.Task, text string) string { return text }
		return tally(repeats(rows), e, index, func(*string) bool { return true }, asItIs), nil
	}
	return none, fmt.Errorf("it needs a function of the rows, which are %s", reflect.TypeFor[V]())
}

func describeRow[V any](t *task.Task, row V) string {
	if t.Locate == nil || t.Locate() == "" {
		return asJSON(row)
	}
	return t.Locate() + ": " + asJSON(row)
}

// tally emits one finding from each task, of the rows that count. describe may be nil.
func tally[V any](
	rows pipeline.Builder[stage.None, V], e *expectation, index int, counts func(*V) bool, describe func(*task.Task, V) string,
) pipeline.Builder[stage.None, finding] {
	return onRows[stage.None, finding]("", e.name, edgeOf(rows), func(step *task.Step, borrowed bool) operator.Operator {
		found := &finding{Expectation: index}
		op := operator.OnRows[stage.None, V](func(*task.Step) operator.Process {
			return func(b *batch.Batch) error {
				for _, row := range b.Rows {
					if !task.Visit[V](step.Task, b.Places[row]) || !counts(batch.At[V](b.Values, row)) {
						continue
					}
					found.Count++
					if describe != nil && len(found.Examples) < maxExamples {
						found.Examples = append(found.Examples,
							lo.Ellipsis(describe(step.Task, *batch.At[V](b.Values, row)), maxExampleLength))
					}
				}
				return step.Task.Err()
			}
		})(step, borrowed)
		op.Cleanup = func() error { return task.SendValue(step, found) }
		return op
	})
}

type verdictContext = stage.Context[stage.None, stage.None]

// judge returns the reducer of all findings. There are some even for no rows.
func judge(all []*expectation) func(*verdictContext, stage.None, *stage.Values[stage.None, finding]) error {
	return func(_ *verdictContext, _ stage.None, findings *stage.Values[stage.None, finding]) error {
		totals := make([]finding, len(all))
		for f := range findings.All() {
			total := &totals[f.Expectation]
			total.Count += f.Count
			total.Examples = lo.Subset(append(total.Examples, f.Examples...), 0, maxExamples)
		}
		var report string
		for i, e := range all {
			report += e.report(totals[i])
		}
		if report == "" {
			return nil
		}
		return fmt.Errorf("%w:%s", ErrCheckFailed, report)
	}
}

// report returns some lines, each after a line break, or nothing if the expectation is met.
func (e *expectation) report(total finding) string {
	count := int(total.Count)
	switch {
	case e.least != nil && total.Count < *e.least:
		return fmt.Sprintf("\n- %s: found %d", e.name, count)
	case e.least != nil || count == 0:
		return ""
	}
	what := lo.Ternary(e.repeats == nil, english.Plural(count, "row fails", "rows fail"),
		english.Plural(count, "value repeats", "values repeat"))
	return fmt.Sprintf("\n- %s: %s\n    %s", e.name, what, strings.Join(total.Examples, "\n    "))
}
