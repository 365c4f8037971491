package op

import (
	"fmt"
	"iter"
	"math"
	"reflect"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/sortorder"
	"github.com/mr2/mr2/stage"
)

// wholeKey is sortorder's name for a scalar key. Here it stands for all of any.
const wholeKey = "key"

// ordered is the key of a secondary sort.
type ordered[K, W any] struct {
	Key   K
	Order W
}

func groupKey[K, W any](whole *ordered[K, W]) K { return whole.Key }

// keyColumn names the field Key of a shuffle's key, unless its type K has no columns.
func keyColumn[K any]() []string {
	if shape, err := schema.NewShape(reflect.TypeFor[K](), nil, "key"); !hasColumns[K]() || err == nil && len(shape.Leaves) == 0 {
		return []string{}
	}
	return []string{"Key"}
}

// namesAll reports whether a column stands for all of a W. A field named Key is still reached by that spelling.
func namesAll[W any](column sortorder.Column) bool {
	if t := reflect.TypeFor[W](); t.Kind() == reflect.Struct && column.Name() != wholeKey && lo.T2(t.FieldByName(column.Name())).B {
		return false
	}
	return strings.EqualFold(column.Name(), wholeKey)
}

// orderCodec encodes a W so that its bytes sort as order says.
func orderCodec[W any](order []sortorder.Column) (*codec.Key, error) {
	shape, err := schema.NewShape(reflect.TypeFor[W](), nil, wholeKey)
	if err != nil {
		return nil, fmt.Errorf("the type to sort by: %w", err)
	}
	var columns []codec.SortColumn
	for _, column := range order {
		leaves := lo.Range(len(shape.Leaves))
		if !namesAll[W](column) {
			if leaves, err = shape.Find(column.Name()); err != nil {
				return nil, fmt.Errorf(`the function's result has %w: name all of it as "key", as in sortorder.Desc("key")`, err)
			}
		}
		for _, leaf := range leaves {
			columns = append(columns, codec.SortColumn{Leaf: leaf, Descending: column.Descending()})
		}
	}
	return codec.NewKey(shape, columns)
}

// sortWithinKeys gives a node the shuffle that groups by K and sorts by W. It returns the codec of that order, or nil after a fault.
func sortWithinKeys[K, W any](node *plan.Node, order []sortorder.Column) *codec.Key {
	rank, err := orderCodec[W](order)
	fault(node, err)
	if err != nil {
		order = nil
	}
	node.Shuffle.Group = keyColumn[K]()
	node.Shuffle.Sort = lo.Map(keyColumn[K](), func(name string, _ int) sortorder.Column { return sortorder.Asc(name) })
	for _, column := range order {
		name := "Order"
		if !namesAll[W](column) {
			name += "." + column.Name()
		}
		node.Shuffle.Sort = append(node.Shuffle.Sort, lo.Ternary(column.Descending(), sortorder.Desc(name), sortorder.Asc(name)))
	}
	return rank
}

// orderFeed adds to each key what its row is sorted by.
func orderFeed[K, V, W any](by func(V) W) plan.Feed {
	whole := func(key K, row V) ordered[K, W] { return ordered[K, W]{key, by(row)} }
	return plan.Feed{Key: reflect.TypeFor[ordered[K, W]](), New: operator.KeyPairsBy(whole)}
}

// inOrderNode declares an operator that is given each key's rows in order.
func inOrderNode[K, V, W any](name string, b pipeline.Builder[K, V], by func(V) W, order []sortorder.Column, functions ...any) *plan.Node {
	node := newNode(plan.Reducer, plan.Group, name, append(functions, by)...).From(edgeOf(b), "an operator that sorts")
	node.Feeds = []plan.Feed{orderFeed[K](by)}
	sortWithinKeys[K, W](node, order)
	return node
}

// Sort sorts all rows by the result of by, and drops their keys. Equal ones keep their input order, and the
// output's files, taken by name, are sorted as a whole. It ascends, unless order names fields of that
// result or, as "key", all of it: sortorder.Desc("key") puts the greatest first.
func Sort[K, V, W any](b pipeline.Builder[K, V], by func(row V) W, order ...sortorder.Column) pipeline.Builder[stage.None, V] {
	type key = ordered[stage.None, W]
	node := newNode(plan.Reducer, plan.Sort, "sort", by).From(edgeOf(b), "Sort")
	node.Name, node.Feeds = "sort", []plan.Feed{keyFeed[K](func(row V) key { return key{Order: by(row)} })}
	rank := sortWithinKeys[stage.None, W](node, order)
	asOneGroup := node.Shuffle
	node.Shuffle.Group, node.Shuffle.Partitioner = nil, new(plan.Sampled())
	node.New = operator.FirstRows[key, stage.None, V](math.MaxInt, nil)
	node.Forms.First = func(input *plan.Node, n int) *plan.Node {
		first := *node
		first.Inputs, first.Shuffle, first.Detail, first.Faults = []*plan.Node{input}, asOneGroup, firstRows(n), nil
		keepTop[stage.None, V, W](&first, n, rank)
		return &first
	}
	return declare[stage.None, V](node)
}

// InOrder passes each key's rows to fn, sorted as for [Sort]: (K, many V) → many (K, Out).
// The rows stream, once, so they may be more than memory holds. [Window] has the usual uses ready.
func InOrder[K, V, W, Out any](
	b pipeline.Builder[K, V], by func(row V) W, fn func(key K, rows iter.Seq[V], emit func(Out)), order ...sortorder.Column,
) pipeline.Builder[K, Out] {
	node := inOrderNode("in order", b, by, order, fn)
	node.New = func(step *task.Step, _ bool) operator.Operator {
		var rows iter.Seq[V]
		e := &emitter[K, Out]{context: operator.NewContext[K, Out](step)}
		emit := e.emit
		return reducing(e.context, func(first ordered[K, W], values *operator.Values[ordered[K, W], V]) error {
			if rows == nil { // A task has one Values.
				rows = (*stage.Values[ordered[K, W], V])(values).All()
			}
			e.key = first.Key
			fn(first.Key, rows, emit)
			return nil
		})
	}
	return declare[K, Out](node)
}

func reducing[K, V any](c operator.Holder, reduce func(first K, values *operator.Values[K, V]) error) operator.Operator {
	return operator.Operator{Reduce: func(groups *shuffle.Groups) error { return operator.Reduce(c, groups, reduce) }}
}

// emitter emits rows under one key.
type emitter[K, Out any] struct {
	context *operator.Context[K, Out]
	key     K
}

func (e *emitter[K, Out]) emit(row Out) {
	_ = e.context.Emit(e.key, row) // An error sticks to the task, and ends the rows that it is reading.
}
