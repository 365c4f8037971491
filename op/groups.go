package op

import (
	"reflect"

	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/pipeline"
)

// foldNode declares an operator that makes one total of each key's values, before its shuffle too.
func foldNode[K any](name string, input plan.Edge, fold *shuffle.Fold, functions ...any) *plan.Node {
	node := newNode(plan.Reducer, plan.Fold, name, functions...).FromShuffled(input).Refuse(name, "GroupBy", plan.CombinerSetting)
	if !hasColumns[K]() {
		node.Refuse("one group of all rows", "Reducers", "Partition")
	}
	node.Shuffle.Fold, node.Shuffle.Combiner, node.Shuffle.Group = fold, nil, nil
	return node
}

// CountByKey emits each key with the number of its rows: (K, many V) → (K, int64). After [Values], no rows give a count of 0.
func CountByKey[K, V any](b pipeline.Builder[K, V]) pipeline.Builder[K, int64] {
	node := foldNode[K]("count by key", edgeOf(b), operator.Counting())
	node.Feeds, node.New = []plan.Feed{{Value: none()}}, operator.Totals[K](operator.CopyTotal[int64], !hasColumns[K]())
	return declare[K, int64](node)
}

// Distinct keeps the first row of each key, in input order. Where the rows have no
// key, or only their source's position, it keeps the first of those that are equal in all columns.
func Distinct[K, V any](b pipeline.Builder[K, V]) pipeline.Builder[K, V] {
	node := foldNode[K]("distinct", edgeOf(b), operator.KeepingFirst())
	node.New = operator.Totals[K](operator.CopyTotal[V], false)
	node.Forms.ByWholeRow = func(input *plan.Node) *plan.Node {
		rows := distinctRows(func(key K, _ V) K { return key }, func(row V, key K) (K, V) { return key, row })
		if t, err := schema.Compile(reflect.TypeFor[V]()); err == nil && !codec.KeepsAsKey(t) {
			type pair = pipeline.Pair[K, V]
			rows = distinctRows(func(key K, row V) pair { return pair{Key: key, Value: row} }, func(_ V, p pair) (K, V) {
				return p.Key, p.Value
			})
		}
		rows.Inputs, rows.Shuffle = []*plan.Node{input}, node.Shuffle
		return rows
	}
	return declare[K, V](node)
}

// distinctRows makes keys of the rows. keep returns what else it takes to restore a pair.
func distinctRows[K, V, Kept any](keep func(K, V) Kept, restore func(V, Kept) (K, V)) *plan.Node {
	return &plan.Node{
		Kind: plan.Reducer, Op: plan.FoldRows, Detail: "by whole rows", Key: reflect.TypeFor[K](), Value: reflect.TypeFor[V](),
		Feeds: []plan.Feed{pairFeed(func(key K, row V) (V, Kept) { return row, keep(key, row) })},
		New:   operator.Then(operator.Totals[V](operator.CopyTotal[Kept], false), operator.MapPairs(restore)),
	}
}

// Latest keeps the row of each key whose version is the greatest, as keys sort. Of equal ones it keeps the last.
func Latest[K, V, W any](b pipeline.Builder[K, V], version func(row V) W) pipeline.Builder[K, V] {
	type versioned = operator.Versioned[W, V]
	fold, err := operator.KeepingLatest[W, V]()
	node := foldNode[K]("latest", edgeOf(b), fold, version)
	fault(node, err)
	node.Feeds = []plan.Feed{valueFeed[K](func(row V) versioned { return versioned{Version: version(row), Row: row} })}
	node.New = operator.Totals[K](operator.CopyLatest[W, V], false)
	return declare[K, V](node)
}
