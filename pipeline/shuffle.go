package pipeline

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/partitioner"
	"github.com/mr2/mr2/sortorder"
	"github.com/mr2/mr2/stage"
)

// set changes a setting and notes where. A second time is a fault, since the first would be lost.
func (b Builder[K, V]) set(setting string, isMissing bool, change func(*plan.Settings)) Builder[K, V] {
	e := b.edge()
	if lo.HasKey(e.Shuffle.Sites, setting) {
		e.Faults = slices.Concat(e.Faults, plan.FaultHere(fmt.Errorf("%s is set twice for one shuffle", setting)))
	}
	if isMissing {
		e.Faults = slices.Concat(e.Faults, plan.FaultHere(errors.New(setting+" was given a nil or zero value")))
	}
	e.Shuffle.Sites = lo.Assign(map[string]plan.Site{setting: plan.Here()}, e.Shuffle.Sites)
	change(&e.Shuffle)
	return Builder[K, V](opaque.Wrap(e))
}

// SortBy sorts the next shuffle by these key columns, and then by the others ascending.
func (b Builder[K, V]) SortBy(columns ...sortorder.Column) Builder[K, V] {
	return b.set("SortBy", false, func(s *plan.Settings) { s.Sort = slices.Clone(columns) })
}

// GroupBy gives the next reducer one group for each run of records that are
// equal in these key columns, which must be among the sort columns. The default
// is the whole key. With no columns, all records form one group.
func (b Builder[K, V]) GroupBy(columns ...string) Builder[K, V] {
	return b.set("GroupBy", false, func(s *plan.Settings) { s.Group = append([]string{}, columns...) })
}

// Partition chooses how the next shuffle spreads records over its tasks. The
// default is a hash of the grouping columns.
func (b Builder[K, V]) Partition(p partitioner.Partitioner) Builder[K, V] {
	return b.set("Partition", opaque.Open(p) == nil, func(s *plan.Settings) { s.Partitioner = opaque.Open(p) })
}

// Reducers sets the number of tasks of the next reducer, from 1 to 99,999. The
// default is about one for each 12 MiB that reaches the shuffle, up to 2,000. A smaller shuffle gets up to 8, of at least 2 MiB each.
func (b Builder[K, V]) Reducers(n int) Builder[K, V] {
	return b.set("Reducers", false, func(s *plan.Settings) { s.Reducers = n })
}

// Combine merges the values of records whose whole keys are equal, as early as
// it can, so that the next reducer sees one value for each key.
//
// merge must be associative: merge(merge(a, b), c) must equal merge(a, merge(b, c)).
// It need not be commutative, because a always comes before b in the input.
// It may change and return a, but must not keep either argument otherwise.
// Tasks call it at the same time.
func (b Builder[K, V]) Combine(merge func(a, b V) V) Builder[K, V] {
	fold := shuffle.Merging(merge)
	if add := codec.IntegerSum(reflect.TypeFor[V]()); add != nil && merge != nil && plan.IsLibrary(merge, "stage/stock.go", "Sum") {
		fold = &shuffle.Fold{Merge: add, IsSum: true} // Only the total may overflow, which a function of two values cannot see to.
	}
	return b.set(plan.CombinerSetting, merge == nil, func(s *plan.Settings) { s.Fold = fold })
}

// CombineWith uses a reducer as the combiner, as MaxCompute does. It runs zero or
// more times on records whose whole keys are equal, so the result must not depend
// on it. It may not change the key or write an output. [Builder.Combine] is faster.
func (b Builder[K, V]) CombineWith(newReducer func() stage.Reducer[K, V, K, V]) Builder[K, V] {
	return b.set(plan.CombinerSetting, newReducer == nil, func(s *plan.Settings) { s.Combiner = reducerFactory(newReducer) })
}
