package pipeline

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/mr2/mr2/internal/base/opaque"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/partitioner"
	"github.com/mr2/mr2/sortorder"
	"github.com/mr2/mr2/stage"
)

const combinerSetting = "a combiner"

// set notes where a setting was made. A second time is a fault, since the first would be lost.
func (b Builder[K, V]) set(setting string, missing bool) Builder[K, V] {
	if _, again := b.shuffle.Sites[setting]; again {
		b.faults = slices.Concat(b.faults, faultHere(fmt.Errorf("%s is set twice for one shuffle", setting)))
	}
	if missing {
		b.faults = slices.Concat(b.faults, faultHere(errors.New(setting+" was given a nil or zero value")))
	}
	b.tail = plan.TailOf(b.last()) // A converted builder stays a fault, even if it is converted back.
	sites := map[string]plan.Site{setting: plan.Here()}
	maps.Copy(sites, b.shuffle.Sites)
	b.shuffle.Sites = sites
	return b
}

// SortBy sorts the next shuffle by these key columns, and then by the others ascending.
func (b Builder[K, V]) SortBy(columns ...sortorder.Column) Builder[K, V] {
	b.shuffle.Sort = slices.Clone(columns)
	return b.set("SortBy", false)
}

// GroupBy gives the next reducer one group for each run of records that are
// equal in these key columns, which must be among the sort columns. The default
// is the whole key. With no columns, all records form one group.
func (b Builder[K, V]) GroupBy(columns ...string) Builder[K, V] {
	b.shuffle.Group = append([]string{}, columns...)
	return b.set("GroupBy", false)
}

// Partition chooses how the next shuffle spreads records over its tasks. The
// default is a hash of the grouping columns.
func (b Builder[K, V]) Partition(p partitioner.Partitioner) Builder[K, V] {
	b.shuffle.Partitioner = opaque.Open(p)
	return b.set("Partition", b.shuffle.Partitioner == nil)
}

// Reducers sets the number of tasks of the next reducer, from 1 to 99,999. The
// default is one for each 12 MiB of the sources before it, up to 2,000. A branch that
// is united with itself and reduced counts twice only if its records have grown.
func (b Builder[K, V]) Reducers(n int) Builder[K, V] {
	b.shuffle.Reducers = n
	return b.set("Reducers", false)
}

// Combine merges the values of records whose whole keys are equal, as early as
// it can, so that the next reducer sees one value for each key.
//
// merge must be associative: merge(merge(a, b), c) must equal merge(a, merge(b, c)).
// It need not be commutative, because a always comes before b in the input.
// It may change and return a, but must not keep either argument otherwise.
// Tasks call it at the same time.
func (b Builder[K, V]) Combine(merge func(a, b V) V) Builder[K, V] {
	b.shuffle.Merge = func(total, next schema.Ref) {
		*schema.At[V](total) = merge(*schema.At[V](total), *schema.At[V](next))
	}
	return b.set(combinerSetting, merge == nil)
}

// CombineWith uses a reducer as the combiner, as MaxCompute does. It runs zero or
// more times on records whose whole keys are equal, so the result must not depend
// on it. It may not change the key or write an output. [Builder.Combine] is faster.
func (b Builder[K, V]) CombineWith(newReducer func() stage.Reducer[K, V, K, V]) Builder[K, V] {
	b.shuffle.Combiner = reducerFactory(newReducer)
	return b.set(combinerSetting, newReducer == nil)
}
