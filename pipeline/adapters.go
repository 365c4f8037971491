package pipeline

import (
	"errors"
	"reflect"
	"runtime"
	"strings"

	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/schema"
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

// receiver makes pairs that user code may keep.
type receiver[K, V any] struct {
	// shared is set if a pair holds memory that its sender may reuse.
	shared                 bool
	detachKey, detachValue schema.Detach
	key                    K
	value                  V
}

func newReceiver[K, V any]() receiver[K, V] {
	r := receiver[K, V]{detachKey: schema.NewDetach(reflect.TypeFor[K]()), detachValue: schema.NewDetach(reflect.TypeFor[V]())}
	r.shared = r.detachKey != nil || r.detachValue != nil
	return r
}

func (r *receiver[K, V]) own(key, value schema.Ref, arena *schema.Arena) (K, V) {
	r.key, r.value = *schema.At[K](key), *schema.At[V](value)
	if r.detachKey != nil {
		r.detachKey(schema.RefOf(&r.key), arena)
	}
	if r.detachValue != nil {
		r.detachValue(schema.RefOf(&r.value), arena)
	}
	return r.key, r.value
}

type mapperAdapter[K, V, OutK, OutV any] struct {
	step    *task.Step
	context *stage.Context[OutK, OutV]
	mapper  stage.Mapper[K, V, OutK, OutV]
	receiver[K, V]
}

func mapperFactory[K, V, OutK, OutV any](newMapper func() stage.Mapper[K, V, OutK, OutV]) operator.Factory {
	prototype := newReceiver[K, V]()
	return func(step *task.Step, borrowed bool) operator.Operator {
		m := &mapperAdapter[K, V, OutK, OutV]{step, newContext[OutK, OutV](step), newMapper(), prototype}
		m.shared = m.shared && borrowed
		op := operator.Lifecycle(m.mapper, m.context)
		op.Map = m
		return op
	}
}

func (m *mapperAdapter[K, V, OutK, OutV]) Accept(key, value schema.Ref) error {
	t := m.step.Task
	if m.shared {
		m.own(key, value, &t.Arena)
		key, value = schema.RefOf(&m.key), schema.RefOf(&m.value)
	}
	sender := t.Current
	t.Current = m.step
	m.step.RecordsIn++
	err := m.mapper.Map(m.context, *schema.At[K](key), *schema.At[V](value))
	t.Current = sender
	if err != nil {
		return m.step.Fail(err)
	}
	return nil
}

func reducerFactory[K, V, OutK, OutV any](newReducer func() stage.Reducer[K, V, OutK, OutV]) operator.Factory {
	return func(step *task.Step, _ bool) operator.Operator {
		c, reducer := newContext[OutK, OutV](step), newReducer()
		op := operator.Lifecycle(reducer, c)
		op.Reduce = func(groups *shuffle.Groups) error {
			return operator.Reduce(step, groups, func(key K, values *operator.Values[K, V]) error {
				return reducer.Reduce(c, key, (*stage.Values[K, V])(values))
			})
		}
		return op
	}
}
