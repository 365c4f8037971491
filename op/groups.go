package op

import (
	"reflect"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/sortorder"
	"github.com/mr2/mr2/stage"
)

// CountByKey emits each key with the number of its rows: (K, many V) → (K, int64).
func CountByKey[K, V any](b pipeline.Builder[K, V]) pipeline.Builder[K, int64] {
	ones := keepingKey(mapper(b, "ones", nil, func(c *stage.Context[K, int64], key K, _ V) error { return c.Emit(key, 1) }))
	add := func(total, next schema.Ref) { *schema.At[int64](total) += *schema.At[int64](next) }
	return named(fold(ones, add, false, lo.FromPtr[int64]), "count by key")
}

// Distinct keeps the first row of each key, in input order. For distinct rows, key them by themselves.
func Distinct[K, V any](b pipeline.Builder[K, V]) pipeline.Builder[K, V] {
	return named(fold(b, func(_, _ schema.Ref) {}, true, lo.FromPtr[V]), "distinct")
}

type versioned[W, V any] struct {
	Version W
	Row     V
}

// Latest keeps the row of each key whose version is the greatest, as keys sort. Of equal ones it keeps the last.
func Latest[K, V, W any](b pipeline.Builder[K, V], version func(row V) W) pipeline.Builder[K, V] {
	compare, err := orderOf[W]()
	versions := keepingKey(mapper(b, "version", version, func(c *stage.Context[K, versioned[W, V]], key K, row V) error {
		return c.Emit(key, versioned[W, V]{version(row), row})
	}))
	return fault(named(fold(versions, func(total, next schema.Ref) {
		if a, b := schema.At[versioned[W, V]](total), schema.At[versioned[W, V]](next); compare(&b.Version, &a.Version) >= 0 {
			*a = *b
		}
	}, true, func(latest *versioned[W, V]) V { return latest.Row }), "latest"), err)
}

// TopN keeps the first n rows of each key, in the order of by, and equal ones in input order.
// That is greatest first, unless order says otherwise as it does for [Sort].
func TopN[K, V, W any](b pipeline.Builder[K, V], n int, by func(row V) W, order ...sortorder.Column) pipeline.Builder[K, V] {
	if len(order) == 0 {
		order = []sortorder.Column{sortorder.Desc(wholeKey)}
	}
	columns := orderWithin[K](order)
	key := keyCodec[ordered[K, W]](columns)
	contenders := perTask(b, "top of each task", func() func(*stage.Context[ordered[K, W], V], K, V) error {
		rivals, whole := &rivals{n: n, best: map[string][]string{}}, new(ordered[K, W])
		var encoded []byte
		return func(c *stage.Context[ordered[K, W], V], k K, row V) error {
			*whole = ordered[K, W]{k, by(row)}
			encoded = key.Append(encoded[:0], schema.RefOf(whole))
			if group := key.Prefix(encoded, key.group); !rivals.admit(group, encoded[len(group):]) {
				return nil
			}
			return c.Emit(*whole, row)
		}
	})
	top := pipeline.AddReducer(groupedBy[K](dependingOn(contenders, n).SortBy(columns...)), stage.ReduceFunc(func(c *stage.Context[K, V], first ordered[K, W], rows *stage.Values[ordered[K, W], V]) error {
		return emitFirst(c, first.Key, rows.All(), n)
	}))
	return fault(inKeyOrder(named(top, "top", by)), checkCount(n))
}

// rivals remembers the best ranks that a task has emitted for each key, since a row below n of them cannot win.
type rivals struct {
	n int
	// best has a heap for each key, with the worst rank first.
	best map[string][]string
	size int
}

// maxRivals bounds their memory. Past it, more rows are shuffled.
const maxRivals = 2 << 20

func (r *rivals) admit(group, rank []byte) bool {
	heap := r.best[string(group)]
	if len(heap) < r.n {
		const overhead = 64
		if r.size += len(group) + len(rank) + overhead; r.size <= maxRivals {
			if heap = append(heap, string(rank)); len(heap) == r.n {
				slices.SortFunc(heap, func(a, b string) int { return strings.Compare(b, a) })
			}
			r.best[string(group)] = heap
		}
		return true
	} else if r.n <= 0 || string(rank) >= heap[0] {
		return false
	}
	at := 0
	for child := 1; child < len(heap); at, child = child, 2*child+1 {
		if child+1 < len(heap) && heap[child+1] > heap[child] {
			child++
		}
		if heap[child] <= string(rank) {
			break
		}
		heap[at] = heap[child]
	}
	heap[at] = string(rank)
	return true
}

// orderedKey encodes keys as their shuffle does. Their first group columns are the field Key.
type orderedKey struct {
	*codec.Key
	group int
}

// keyCodec leaves a type's faults to the plan, which meets the same ones.
func keyCodec[Whole any](columns []sortorder.Column) (key orderedKey) {
	shape, err := schema.NewShape(reflect.TypeFor[Whole](), nil, wholeKey)
	if err != nil {
		return key
	}
	var order []codec.SortColumn
	for _, column := range columns {
		leaves, _ := shape.Find(column.Name())
		for _, leaf := range leaves {
			order = append(order, codec.SortColumn{Leaf: leaf, Descending: column.Descending()})
		}
	}
	group, _ := shape.Find("Key")
	key.Key, _ = codec.NewKey(shape, order)
	key.group = len(group)
	return key
}
