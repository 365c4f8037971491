package op

import (
	"cmp"

	"github.com/mr2/mr2/internal/aggregate"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/stage"
)

// observation is one input of one field, in the key format. An empty one comes first, and counts them all.
type observation[K any] struct {
	Key   K
	Field int
	Input string
}

// bySorting computes the fields that need their inputs in order.
func bySorting[K, V, A any](b pipeline.Builder[K, V], a *aggregation[V, A]) pipeline.Builder[K, total[A]] {
	counts := perTask(b, "inputs to sort", func() func(*stage.Context[observation[K], int64], K, V) error {
		observe := a.newObserver(true)
		var e struct {
			*stage.Context[observation[K], int64]
			key K
		}
		emit := func(field int, input []byte, _ schema.Ref) error {
			if a.whole[field].NeedsTotal {
				_ = e.Emit(observation[K]{e.key, field, ""}, 1) // The next one returns its error.
			}
			return e.Emit(observation[K]{e.key, field, schema.View(input)}, 1) // Only the shuffle sees it.
		}
		return func(c *stage.Context[observation[K], int64], key K, row V) error {
			e.Context, e.key = c, key
			return observe(row, emit)
		}
	})
	return named(pipeline.AddReducer(groupedBy[K](counts.Combine(stage.Sum[int64]), "Field"),
		stage.ReduceFunc(func(c *stage.Context[K, total[A]], first observation[K], counts *stage.Values[observation[K], int64]) error {
			f, result := &a.whole[first.Field], &total[A]{Ready: 1 << first.Field}
			runs := runs[K]{values: (*operator.Values[observation[K], int64])(counts)}
			var all int64
			if runs.advance(); f.NeedsTotal {
				_, all = runs.next()
			}
			if chosen := f.Sorted(all, runs.all, schema.RefOf(result).Add(f.Offset)); chosen != "" {
				f.key.Decode([]byte(chosen), schema.RefOf(result).Add(f.Offset), &operator.StepOf(c).Task.Arena)
			}
			return c.Emit(first.Key, *result)
		})), "sorted fields")
}

// runs adds up the counts of equal inputs, which a job without combiners has not.
type runs[K any] struct {
	values *operator.Values[observation[K], int64]
	input  string
	count  int64
	more   bool
}

func (r *runs[K]) advance() {
	if r.count, r.more = r.values.Next(); r.more {
		r.input = r.values.Key().Input
	}
}

func (r *runs[K]) next() (input string, rows int64) {
	for input = r.input; r.more && r.input == input; r.advance() {
		rows += r.count
	}
	return input, rows
}

func (r *runs[K]) all(yield func(string, int64) bool) {
	for r.more && yield(r.next()) {
	}
}

// bySketching computes the fields that are approximate.
func bySketching[K, V, A any](b pipeline.Builder[K, V], a *aggregation[V, A]) pipeline.Builder[K, total[A]] {
	key := keyCodec[observation[K]](nil)
	sketches := named(pipeline.AddMapper(b, func() stage.Mapper[K, V, observation[K], []byte] {
		s := &sketcher[K, V]{fields: a.whole, key: key.Key, observe: a.newObserver(false), open: map[string]aggregate.Sketch{}}
		s.visit = s.add
		return s
	}), "sketch")
	plan.NodeOf(sketches).Need.Heap = maxSketches * aggregate.SketchSize
	return named(pipeline.AddReducer(sketches, stage.ReduceFunc(func(c *stage.Context[K, total[A]], o observation[K], parts *stage.Values[observation[K], []byte]) error {
		f, result := &a.whole[o.Field], &total[A]{Ready: 1 << o.Field}
		sketch := f.NewSketch()
		for part := range parts.All() {
			if err := sketch.Merge(part); err != nil {
				return err
			}
		}
		if err := sketch.Store(schema.RefOf(result).Add(f.Offset)); err != nil {
			return err
		}
		return c.Emit(o.Key, *result)
	})), "sketched fields")
}

// maxSketches is how many a task has at once. It is fixed, so that results do not depend on the budget.
const maxSketches = 128

type sketcher[K, V any] struct {
	fields  []boundField
	key     *codec.Key
	observe func(V, func(int, []byte, schema.Ref) error) error
	visit   func(int, []byte, schema.Ref) error
	// open has the sketches by their encoded observation, of which order lists them.
	open    map[string]aggregate.Sketch
	order   []string
	current observation[K]
	encoded []byte
}

func (s *sketcher[K, V]) Map(c *stage.Context[observation[K], []byte], key K, row V) error {
	if len(s.order)+len(s.fields) > maxSketches {
		if err := s.Cleanup(c); err != nil {
			return err
		}
	}
	s.current.Key = key
	return s.observe(row, s.visit)
}

func (s *sketcher[K, V]) add(field int, key []byte, input schema.Ref) error {
	s.current.Field = field
	s.encoded = s.key.Append(s.encoded[:0], schema.RefOf(&s.current))
	sketch := s.open[string(s.encoded)]
	if sketch == nil {
		sketch, s.order = s.fields[field].NewSketch(), append(s.order, string(s.encoded))
		s.open[string(s.encoded)] = sketch
	}
	return sketch.Add(key, input)
}

func (s *sketcher[K, V]) Cleanup(c *stage.Context[observation[K], []byte]) error {
	for _, key := range s.order {
		s.key.Decode([]byte(key), schema.RefOf(&s.current), &operator.StepOf(c).Task.Arena)
		encoded, err := s.open[key].Encode()
		if err = cmp.Or(err, c.Emit(s.current, encoded)); err != nil {
			return err
		}
	}
	clear(s.open)
	s.order = s.order[:0]
	return nil
}
