package op

import (
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/mr2/mr2/files"
	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

// TryMap is [Map] for a function that can fail. Its error fails the job, with the row's place, unless [Reject] sets the row aside.
func TryMap[K, V, Out any](b pipeline.Builder[K, V], fn func(row V) (Out, error), options ...Option) pipeline.Builder[K, Out] {
	node := newNode(plan.Mapper, plan.FlatMap, "try map", fn).From(edgeOf(b), "an operator on rows")
	s := configure(node, forTryMap, options)
	node.New = operator.FilterMap[K](func(step *task.Step) func(V) (Out, bool) {
		return func(row V) (Out, bool) {
			out, err := fn(row)
			if err != nil {
				_ = s.fail(step, row, err) // An error sticks to the task.
			}
			return out, err == nil
		}
	})
	return declare[K, Out](node)
}

// fail rejects a row, or else fails the task.
func (s *settings) fail(step *task.Step, row any, cause error) error {
	if s.rejects == nil {
		return step.Fail(cause)
	}
	c := (*stage.Context[stage.None, stage.None])(operator.NewContext[stage.None, stage.None](step))
	return files.RejectRow(c, *s.rejects, s.maxRejects, files.BadRow{Text: asJSON(row), Reason: cause.Error()})
}

// asJSON returns a row as JSON. A record, and a value that JSON cannot hold, is written as it prints.
func asJSON(row any) string {
	text, err := json.Marshal(row)
	if err != nil || row != nil && schema.IsRow(reflect.TypeOf(row)) {
		return fmt.Sprintf("%+v", row)
	}
	return string(text)
}
