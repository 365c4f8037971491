package op

import (
	"github.com/mr2/mr2/internal/aggregate"
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/pipeline"
)

// sketched is the key of one field's sketch.
type sketched[K any] struct {
	Key   K
	Field int
}

// bySketching computes the fields that are approximate.
func bySketching[K, V, A any](rows plan.Edge, whole aggregate.Whole[V, A]) pipeline.Builder[K, aggregate.Part[A]] {
	key, _ := orderCodec[K](nil) // The plan meets the same faults.
	sketch := newNode(plan.Mapper, "", "sketch").From(rows, "Aggregate")
	sketch.Need.Heap = aggregate.SketchesSize
	sketch.New = func(step *task.Step, borrowed bool) operator.Operator {
		s := newSketcher[K](step, key, whole)
		op := operator.OnRows[K, V](func(*task.Step) operator.Process { return s.add })(step, borrowed)
		op.Cleanup = s.drain
		return op
	}
	node := newNode(plan.Reducer, plan.CoGroup, "sketched fields").From(plan.Declare[sketched[K], []byte](sketch), "Aggregate")
	node.New = func(step *task.Step, _ bool) operator.Operator {
		var room []uint64
		c := operator.NewContext[K, aggregate.Part[A]](step)
		return reducing(c, func(of sketched[K], parts *operator.Values[sketched[K], []byte]) (err error) {
			sketch := whole.Fields[of.Field].NewSketch()
			for part, more := parts.Next(); more; part, more = parts.Next() {
				if room, err = aggregate.MergePart(sketch, part, room); err != nil {
					return err
				}
			}
			result, err := whole.SketchedPart(of.Field, sketch)
			if err != nil {
				return err
			}
			return c.Send(of.Key, result)
		})
	}
	return declare[K, aggregate.Part[A]](node)
}

// sketcher is one task's sketches.
type sketcher[K, V any] struct {
	context *operator.Context[sketched[K], []byte]
	key     *codec.Key
	observe func(row *V) error
	fields  []sketchedField
	// row is the one that is being observed.
	row int32
}

// sketchedField also has the observations of one batch, and their rows.
type sketchedField struct {
	*aggregate.Sketches
	rows         []int32
	observations []uint64
}

func newSketcher[K, V, A any](step *task.Step, key *codec.Key, whole aggregate.Whole[V, A]) *sketcher[K, V] {
	s := &sketcher[K, V]{context: operator.NewContext[sketched[K], []byte](step), key: key}
	for i := range whole.Fields {
		s.fields = append(s.fields, sketchedField{Sketches: aggregate.NewSketches(&whole.Fields[i], key)})
	}
	s.observe = whole.Observations(func(field int, observation uint64) {
		f := &s.fields[field]
		f.rows, f.observations = append(f.rows, s.row), append(f.observations, observation)
	})
	return s
}

func (s *sketcher[K, V]) add(b *batch.Batch) error {
	t, size := operator.StepOf(s.context).Task, 0
	for _, s.row = range b.Rows {
		if !task.Visit[any](t, b.Places[s.row]) {
			return t.Err()
		} else if err := s.observe(batch.At[V](b.Values, s.row)); err != nil {
			return err
		}
	}
	for i := range s.fields {
		f := &s.fields[i]
		if err := f.Add(b.Keys, f.rows, f.observations); err != nil {
			return err
		}
		f.rows, f.observations, size = f.rows[:0], f.observations[:0], size+f.Size()
	}
	if size < aggregate.SketchesSize {
		return nil
	}
	return s.drain()
}

func (s *sketcher[K, V]) drain() (err error) {
	of := new(sketched[K])
	for ; of.Field < len(s.fields) && err == nil; of.Field++ {
		err = s.fields[of.Field].Drain(func(key, part []byte) error {
			codec.DecodeKey(s.key, key, &of.Key, &operator.StepOf(s.context).Task.Arena)
			return s.context.Send(*of, part)
		})
	}
	return err
}
