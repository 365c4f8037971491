package model

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/samber/lo"
	"pgregory.net/rapid"

	"github.com/mr2/mr2/job"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/record"
	"github.com/mr2/mr2/stage"
)

// values is a type of value with a merge that is associative but not commutative, so that order shows.
type values[V comparable] struct {
	of    func(n int) V
	merge func(a, b V) V
}

// affine is the function x → Ax + B, which the engine can merge in place.
type affine struct{ A, B int64 }

// Check runs one random chain and compares its pairs, in order, with the model's.
func Check(t *rapid.T, options ...job.Option) {
	Draw(t)(rapid.SampledFrom([]int64{1 << 20, 40 << 10, 6 << 10}).Draw(t, "split size"), options...)
}

// Run runs a chain and compares its pairs, in order, with the model's.
type Run func(splitSize int64, options ...job.Option)

// Draw returns a random chain.
func Draw(t *rapid.T) Run {
	if rapid.Bool().Draw(t, "flat values") {
		return draw(t, values[affine]{
			func(n int) affine { return affine{int64(2*n + 3), int64(n)} },
			func(a, b affine) affine { return affine{a.A * b.A, a.B*b.A + b.B} },
		})
	}
	return draw(t, values[string]{func(n int) string { return fmt.Sprint(n, ";") }, func(a, b string) string { return a + b }})
}

// chain is a builder beside the pairs that it must emit.
type chain[V comparable] struct {
	values[V]
	builder pipeline.Builder[record.Record, V]
	schema  record.Schema
	pairs   []pipeline.Pair[record.Record, V]
}

func draw[V comparable](t *rapid.T, v values[V]) Run {
	c := &chain[V]{values: v, schema: drawSchema(t)}
	c.start(t)
	for range rapid.IntRange(1, 4).Draw(t, "stages") {
		if rapid.IntRange(0, 3).Draw(t, "kind") == 3 {
			c.addMapper(t)
		} else {
			c.addReducer(t)
		}
	}
	return func(splitSize int64, options ...job.Option) { c.check(t, splitSize, options) }
}

func (c *chain[V]) check(t *rapid.T, splitSize int64, options []job.Option) {
	var got []pipeline.Pair[record.Record, V]
	p := c.builder.To(pipeline.Into(&got)).Set("odps.mr.sql.group.enable", "true").SplitSize(splitSize)
	if _, err := job.Run(t.Context(), p, options...); err != nil {
		t.Fatalf("%v", err)
	}
	for i := range max(len(got), len(c.pairs)) {
		if i >= min(len(got), len(c.pairs)) || !got[i].Key.Equal(c.pairs[i].Key) || got[i].Value != c.pairs[i].Value {
			t.Fatalf("pair %d differs:\ngot  %v\nwant %v\n%s", i, lo.Slice(got, i, i+3), lo.Slice(c.pairs, i, i+3), lo.Must(p.Explain()))
		}
	}
}

// start unites two inputs of random keys.
func (c *chain[V]) start(t *rapid.T) {
	random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	choices := lo.Map(c.schema.Columns(), func(column record.Column, _ int) []any { return cells(column.Type) })
	keys := lo.Times(rapid.SampledFrom([]int{30, 0, 1, 300, 2000}).Draw(t, "rows"), func(int) record.Record {
		return lo.Must(record.Of(c.schema, lo.Map(choices, func(cells []any, _ int) any { return cells[random.IntN(len(cells))] })...))
	})
	cut := random.IntN(len(keys) + 1)
	c.builder = pipeline.Union(lo.Map([][]record.Record{keys[:cut], keys[cut:]},
		func(keys []record.Record, _ int) pipeline.Builder[record.Record, V] {
			for i, key := range keys {
				c.pairs = append(c.pairs, pipeline.Pair[record.Record, V]{Key: key, Value: c.of(i)})
			}
			number := func(out *stage.Context[record.Record, V], i int64, key record.Record) error {
				return out.Emit(key, c.of(int(i)))
			}
			return pipeline.AddMapper(pipeline.From(pipeline.Slice(keys)), stage.MapFunc(number)).KeySchema(c.schema.String())
		})...)
}

// addMapper reorders or drops key columns, and emits some pairs twice and some never.
func (c *chain[V]) addMapper(t *rapid.T) {
	schema := schemaOf(rapid.Permutation(c.schema.Columns()).Draw(t, "columns")[:rapid.IntRange(1, c.schema.Len()).Draw(t, "kept")])
	apply := func(in pipeline.Pair[record.Record, V], _ int) []pipeline.Pair[record.Record, V] {
		in.Key = pick(in.Key, schema)
		return slices.Repeat([]pipeline.Pair[record.Record, V]{in}, (len(fmt.Sprint(in.Value))+1)%3)
	}
	c.builder = c.builder.AddMapper(stage.MapFunc(func(out *stage.Context[record.Record, V], key record.Record, value V) (err error) {
		for _, pair := range apply(pipeline.Pair[record.Record, V]{Key: key, Value: value}, 0) {
			err = out.Emit(pair.Key, pair.Value)
		}
		return err
	})).KeySchema(schema.String())
	c.schema, c.pairs = schema, lo.FlatMap(c.pairs, apply)
}

// addReducer marks each value with its place in its group.
func (c *chain[V]) addReducer(t *rapid.T) {
	o := drawOrdering(t, c.schema)
	p := drawPartitioning[V](t, c.schema, o, lo.Map(c.pairs, func(pair pipeline.Pair[record.Record, V], _ int) record.Record {
		return pair.Key
	}))
	b := c.builder.SortBy(o.named...).Partition(p.partitioner).Reducers(p.tasks)
	if len(o.group) < len(o.order) {
		b = b.GroupBy(o.group...)
	}
	var merge func(a, b V) V
	combiner := rapid.SampledFrom([]string{"none", "merge", "reducer"}).Draw(t, "combiner")
	switch combiner {
	case "merge":
		b, merge = b.Combine(c.merge), c.merge
	case "reducer":
		b, merge = b.CombineWith(c.reducer(true, false)), c.merge
	}
	// A reducer as the combiner may never run, so the real one must finish its work.
	c.builder = b.AddReducer(c.reducer(combiner == "reducer", true))
	all := groups(c.pairs, o, p, merge)
	c.pairs = nil
	for _, group := range all {
		for i, pair := range group {
			c.pairs = append(c.pairs, pipeline.Pair[record.Record, V]{Key: pair.Key, Value: c.merge(pair.Value, c.of(i))})
		}
	}
}

func (c *chain[V]) reducer(merges, marks bool) func() stage.Reducer[record.Record, V, record.Record, V] {
	return stage.ReduceFunc(
		func(out *stage.Context[record.Record, V], _ record.Record, values *stage.Values[record.Record, V]) (err error) {
			var group []pipeline.Pair[record.Record, V]
			for value := range values.All() {
				if last := len(group) - 1; merges && last >= 0 && group[last].Key.Equal(values.Key()) {
					group[last].Value = c.merge(group[last].Value, value)
				} else {
					group = append(group, pipeline.Pair[record.Record, V]{Key: values.Key(), Value: value})
				}
			}
			for i, pair := range group {
				if marks {
					pair.Value = c.merge(pair.Value, c.of(i))
				}
				err = out.Emit(pair.Key, pair.Value)
			}
			return err
		})
}
