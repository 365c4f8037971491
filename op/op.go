// Package op has the operators of everyday jobs, on plain functions. They are made of package
// pipeline's stages and shuffles and mix freely with those, so they run in every runtime and within the budget.
//
// A row is a builder's value. Operators on rows keep its key, those on groups go by it, and [KeyBy]
// sets it. A sink writes the key's columns too, so end with [Values] unless you want them. After
// Values all rows are one group, so that [TopN] and [Aggregate] are of the whole.
//
// Tasks call your functions at the same time, and may call them for one row more than once. A panic fails
// the job. An operator on groups combines before its shuffle where it can, and has no shuffle if
// it follows another on the same key. Only the operators on rows take records.
package op

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

// mapper adds a stage that is named after its operator and the user's function.
func mapper[K, V, OutK, OutV any](b pipeline.Builder[K, V], name string, given any, fn func(*stage.Context[OutK, OutV], K, V) error) pipeline.Builder[OutK, OutV] {
	return named(pipeline.AddMapper(b, stage.MapFunc(fn)), name, given)
}

// rowStage is a mapper that emits at most one pair for each, and passes on in place what it does not change.
type rowStage[K, V any] struct {
	step  *task.Step
	apply func(key *K, row *V) (outKey, out schema.Ref, keep bool)
}

func (s *rowStage[K, V]) Accept(key, row schema.Ref) error {
	t := s.step.Task
	sender := t.Current
	t.Current = s.step
	s.step.RecordsIn++
	var err error
	if outKey, out, keep := s.apply(schema.At[K](key), schema.At[V](row)); keep {
		err = s.step.Send(outKey, out)
	}
	t.Current = sender
	return err
}

// eachRow adds a rowStage. newApply is given one task's room for an emitted pair.
func eachRow[K, V, OutK, OutV any](b pipeline.Builder[K, V], name string, given any, newApply func(outKey *OutK, out *OutV) func(*K, *V) (schema.Ref, schema.Ref, bool)) pipeline.Builder[OutK, OutV] {
	out := named(perTask(b, "", func() func(*stage.Context[OutK, OutV], K, V) error {
		apply, key, row := newApply(new(OutK), new(OutV)), new(K), new(V)
		return func(c *stage.Context[OutK, OutV], k K, v V) error {
			*key, *row = k, v
			if outKey, out, keep := apply(key, row); keep {
				return operator.StepOf(c).Send(outKey, out)
			}
			return nil
		}
	}), name, given)
	node := plan.NodeOf(out)
	copying, sharesMemory := node.New, schema.NewDetach(reflect.TypeFor[pipeline.Pair[K, V]]()) != nil
	node.New = func(step *task.Step, borrowed bool) operator.Operator {
		if borrowed && sharesMemory { // The function may keep its row, or change it.
			return copying(step, borrowed)
		}
		return operator.Operator{Map: &rowStage[K, V]{step, newApply(new(OutK), new(OutV))}}
	}
	return out
}

// named changes a node that nobody else has yet. given are the user's functions.
func named[K, V any](b pipeline.Builder[K, V], name string, given ...any) pipeline.Builder[K, V] {
	node := plan.NodeOf(b)
	node.Name = name
	for i, fn := range lo.Compact(lo.Map(given, func(fn any, _ int) reflect.Value { return reflect.ValueOf(fn) })) {
		if fn.IsNil() {
			fault(b, errors.New("a function is nil"))
		} else if i == 0 {
			node.Name = strings.TrimSpace(name + " " + plan.FuncName(fn.Interface()))
		}
	}
	return b
}

func fault[K, V any](b pipeline.Builder[K, V], err error) pipeline.Builder[K, V] {
	if node := plan.NodeOf(b); err != nil {
		node.Faults = append(node.Faults, plan.Fault{Site: node.Site, Err: err})
	}
	return b
}

// dependingOn notes the values that an operator's rows depend on, for a checkpoint.
func dependingOn[K, V any](b pipeline.Builder[K, V], values ...any) pipeline.Builder[K, V] {
	plan.NodeOf(b).Parameters = fmt.Sprintln(values...)
	return b
}

func keepingKey[K, V any](b pipeline.Builder[K, V]) pipeline.Builder[K, V] {
	plan.NodeOf(b).KeepsKey = true
	return b
}

func inKeyOrder[K, V any](b pipeline.Builder[K, V]) pipeline.Builder[K, V] {
	plan.NodeOf(b).InKeyOrder = true
	return b
}

// perTask adds a mapper whose function has state of its own in each task.
func perTask[K, V, OutK, OutV any](b pipeline.Builder[K, V], name string, newFunc func() func(*stage.Context[OutK, OutV], K, V) error) pipeline.Builder[OutK, OutV] {
	return named(pipeline.AddMapper(b, func() stage.Mapper[K, V, OutK, OutV] { return stage.MapFunc(newFunc())() }), name)
}

// fold merges each key's values in input order, before the shuffle too, and emits what finish makes of the result.
// With seldom, few are expected to merge.
func fold[K, V, Out any](b pipeline.Builder[K, V], merge codec.Merge, seldom bool, finish func(total *V) Out) pipeline.Builder[K, Out] {
	out := pipeline.AddReducer(b.Combine(func(a, _ V) V { return a }), func() stage.Reducer[K, V, K, Out] {
		total, next := new(V), new(V)
		return stage.ReduceFunc(func(c *stage.Context[K, Out], key K, values *stage.Values[K, V]) error {
			first := true
			for *next = range values.All() {
				if first {
					*total, first = *next, false
				} else {
					merge(schema.RefOf(total), schema.RefOf(next))
				}
			}
			return c.Emit(key, finish(total))
		})()
	})
	node := plan.NodeOf(out)
	node.Shuffle.Merge, node.Shuffle.MergesSeldom = merge, seldom // It merges in place, which a function of values cannot.
	node.InKeyOrder = node.Shuffle.Sort == nil && node.Shuffle.Partitioner == nil
	return out
}

// orderOf returns the order of keys for values of type W.
func orderOf[W any]() (func(a, b *W) int, error) {
	t, err := schema.Compile(reflect.TypeFor[W]())
	return func(a, b *W) int { return t.Compare(schema.RefOf(a), schema.RefOf(b)) }, err
}

// groupedBy is Builder.GroupBy for a key whose field Key, of type K, may have no columns.
func groupedBy[K, Whole, V any](b pipeline.Builder[Whole, V], more ...string) pipeline.Builder[Whole, V] {
	return b.GroupBy(append(keyColumn[K](), more...)...)
}

func keyColumn[K any]() []string {
	if reflect.TypeFor[K]().Size() == 0 {
		return nil
	}
	return []string{"Key"}
}
