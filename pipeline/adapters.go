package pipeline

import (
	"errors"
	"reflect"
	"runtime"
	"strings"

	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/stage"
)

// stageNode declares a user's stage that emits K and V.
func stageNode[K, V, S any](kind plan.Kind, constructor func() S, factory operator.Factory) *plan.Node {
	if constructor == nil {
		return &plan.Node{Kind: kind, Faults: plan.FaultHere(errors.New("the constructor is nil"))}
	}
	if isOfFunction(constructor) {
		return &plan.Node{Kind: kind, Name: plan.FuncName(constructor()), New: factory}
	}
	name := strings.TrimPrefix(strings.TrimPrefix(plan.FuncName(constructor), "New"), "new")
	check := func(labels []string) error { return operator.Check[*stage.Context[K, V]](constructor, labels) }
	return &plan.Node{Kind: kind, Name: name, New: factory, Check: check}
}

// isOfFunction reports whether a constructor was made by stage.MapFunc or stage.ReduceFunc, so that it only returns its function.
func isOfFunction(constructor any) bool {
	entry := reflect.ValueOf(constructor).Pointer()
	file, _ := runtime.FuncForPC(entry).FileLine(entry)
	name := runtime.FuncForPC(entry).Name()
	return (strings.Contains(name, ".MapFunc[") || strings.Contains(name, ".ReduceFunc[")) && strings.HasSuffix(file, "/stage/stage.go")
}

func newContext[K, V any](step *task.Step) *stage.Context[K, V] {
	return (*stage.Context[K, V])(operator.NewContext[K, V](step))
}

func mapperFactory[K, V, OutK, OutV any](newMapper func() stage.Mapper[K, V, OutK, OutV]) operator.Factory {
	prototype := operator.NewCopier[K, V]()
	return func(step *task.Step, borrowed bool) operator.Operator {
		c, mapper := newContext[OutK, OutV](step), newMapper()
		op := operator.Lifecycle(mapper, c)
		op.Map = operator.Mapping(c, (*operator.Context[OutK, OutV])(c), mapper, prototype, borrowed)
		return op
	}
}

func reducerFactory[K, V, OutK, OutV any](newReducer func() stage.Reducer[K, V, OutK, OutV]) operator.Factory {
	return func(step *task.Step, _ bool) operator.Operator {
		c, reducer := newContext[OutK, OutV](step), newReducer()
		op := operator.Lifecycle(reducer, c)
		op.Reduce = func(groups *shuffle.Groups) error {
			return operator.Reduce((*operator.Context[OutK, OutV])(c), groups, func(key K, values *operator.Values[K, V]) error {
				return reducer.Reduce(c, key, (*stage.Values[K, V])(values))
			})
		}
		return op
	}
}
