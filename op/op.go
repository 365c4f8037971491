// Package op has the operators of everyday jobs, on plain functions. They are made of package
// pipeline's stages and shuffles and mix freely with those, so they run in every runtime and within the budget.
//
// A row is a builder's value. Operators on rows keep its key, those on groups go by it, and [KeyBy]
// sets it. A sink writes the key's columns too, unless the key is still the source's position. After
// [Values] all rows are one group, so that [TopN] and [Aggregate] are of the whole.
//
// Tasks call your functions at the same time, and may call them for one row more than once. A panic fails
// the job. An operator on groups combines before its shuffle where it can, and has no shuffle if
// it follows another on the same key. Only the operators on rows take records.
package op

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

func edgeOf[K, V any](b pipeline.Builder[K, V]) plan.Edge { return plan.Typed[K, V](opaque.Open(b)) }

// declare returns the builder that ends in a new node.
func declare[K, V any](node *plan.Node) pipeline.Builder[K, V] {
	return pipeline.Builder[K, V](opaque.Wrap(plan.Declare[K, V](node)))
}

// newNode names a node after its operator and the first of the user's functions, none of which may be nil.
func newNode(kind plan.Kind, what plan.Op, name string, functions ...any) *plan.Node {
	node := &plan.Node{Kind: kind, Op: what, Name: name}
	if slices.ContainsFunc(functions, func(fn any) bool { return reflect.ValueOf(fn).IsNil() }) {
		fault(node, errors.New("a function is nil"))
	} else if len(functions) > 0 {
		node.Name = strings.TrimSpace(name + " " + plan.FuncName(functions[0]))
	}
	return node
}

// fault notes an error, unless it is nil.
func fault(node *plan.Node, err error) {
	if err != nil {
		node.Faults = append(node.Faults, plan.FaultHere(err)...)
	}
}

// onRows declares an operator that needs no shuffle.
func onRows[K, V any](what plan.Op, name string, input plan.Edge, factory operator.Factory, functions ...any) pipeline.Builder[K, V] {
	node := newNode(plan.Mapper, what, name, functions...).From(input, "an operator on rows")
	node.New = factory
	return declare[K, V](node)
}

// dependingOn notes the values that a new operator's rows depend on, for a checkpoint.
func dependingOn[K, V any](b pipeline.Builder[K, V], values ...any) pipeline.Builder[K, V] {
	opaque.Open(b).Node.Parameters = fmt.Sprintln(values...)
	return b
}

// pairFeed makes a new key and value of each pair on its way to a shuffle.
func pairFeed[K, V, NewK, Out any](fn func(K, V) (NewK, Out)) plan.Feed {
	return plan.Feed{Key: reflect.TypeFor[NewK](), Value: reflect.TypeFor[Out](), New: operator.MapPairs(fn)}
}

// keyFeed makes only a new key, of the value.
func keyFeed[OldK, K, V any](key func(V) K) plan.Feed {
	return plan.Feed{Key: reflect.TypeFor[K](), New: operator.KeyBy[OldK](key)}
}

// valueFeed makes only a new value.
func valueFeed[K, V, Out any](fn func(V) Out) plan.Feed {
	return plan.Feed{Value: reflect.TypeFor[Out](), New: operator.Map[K](fn)}
}

func none() reflect.Type { return reflect.TypeFor[stage.None]() }

// hasColumns is false for a key under which all rows are one group.
func hasColumns[K any]() bool { return reflect.TypeFor[K]().Size() > 0 }

func checkCount(n int) error {
	if n < 0 {
		return fmt.Errorf("%d is a negative number of rows", n)
	}
	return nil
}
