package operator

import (
	"cmp"
	"reflect"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
)

// Totals returns the factory of a reducer whose shuffle folds each key's values into a total, of which finish makes an Out.
// With ofNothing, a task that has no keys emits what finish makes of a zero total.
func Totals[K, Out any](finish func(total schema.Ref, out *Out, arena *schema.Arena) error, ofNothing bool) Factory {
	return func(step *task.Step, _ bool) Operator {
		return Operator{Reduce: func(groups *shuffle.Groups) error {
			g := NewGatherer[K, Out](step, groups.Key.Shape)
			shape, arena := groups.Values[0], &step.Task.Arena
			total, spare := schema.New(shape.Go), schema.New(shape.Go)
			for groups.NextGroup() && groups.NextValue(total, spare) {
				key, out := g.Next()
				groups.DecodeKey(schema.RefOf(key))
				if err := finish(total, out, arena); err != nil {
					return err
				} else if err := g.Add(len(groups.EncodedKey()) + groups.ValueSize); err != nil {
					return err
				}
			}
			if ofNothing && step.Groups == 0 && groups.Err() == nil {
				_, out := g.Next()
				if err := cmp.Or(finish(total, out, arena), g.Add(0)); err != nil {
					return err
				}
			}
			if err := groups.Err(); err != nil {
				return err
			}
			return g.Flush()
		}}
	}
}

// Gatherer makes batches of the pairs that an operator decodes from a shuffle.
type Gatherer[K, V any] struct {
	step *task.Step
	// key describes a pair's, for the errors of later stages. It may be nil.
	key    *schema.Shape
	keys   batch.Buffer[K]
	values batch.Buffer[V]
	out    batch.Batch
	// There are count pairs, which refer to so many bytes. size grows to capacity.
	count, bytes, size, capacity int
	isCramped                    bool
}

// NewGatherer returns an empty one.
func NewGatherer[K, V any](step *task.Step, key *schema.Shape) *Gatherer[K, V] {
	capacity := batch.Capacity(reflect.TypeFor[K]().Size() + reflect.TypeFor[V]().Size())
	return &Gatherer[K, V]{step: step, key: key, capacity: capacity, isCramped: true}
}

// Next returns where to store the next pair.
func (g *Gatherer[K, V]) Next() (*K, *V) {
	if g.count == 0 && g.size < g.capacity && g.isCramped {
		g.size, g.isCramped = min(g.capacity, 4*g.size+8), false
		g.keys.Fit(g.size)
		g.values.Fit(g.size)
		g.out.Places = lo.RangeFrom[int64](0, g.size)
	}
	return &g.keys.Values[g.count], &g.values.Values[g.count]
}

// Add takes that pair, which was decoded from so many bytes.
func (g *Gatherer[K, V]) Add(bytes int) error {
	g.count++
	g.bytes += bytes
	if g.count < g.size && g.bytes < batch.Bytes {
		return nil
	}
	g.isCramped = g.count == g.size
	return g.Flush()
}

// Flush sends what has been added.
func (g *Gatherer[K, V]) Flush() error {
	t := g.step.Task
	outer := t.Locate
	t.Locate = g.locate
	g.out.Keys, g.out.Values, g.out.Rows = g.keys.Vector, g.values.Vector, batch.Range(0, g.count)
	err := g.step.SendBatch(&g.out)
	if g.bytes > 2*batch.Bytes { // A large value must not linger.
		clear(g.keys.Values)
		clear(g.values.Values)
	}
	t.Locate, g.count, g.bytes = outer, 0, 0
	return err
}

func (g *Gatherer[K, V]) locate() string {
	if place := g.step.Task.Place; g.key != nil && len(g.key.Leaves) > 0 && place >= 0 && place < int64(g.count) {
		return "key " + g.key.Describe(g.keys.At(int32(place)))
	}
	return ""
}

// FirstRows returns the factory of a reducer that emits the first n values of each group. keyOf makes their key of the group's first.
// If it is nil they have none.
func FirstRows[Whole, K, V any](n int, keyOf func(*Whole) K) Factory {
	detach := schema.NewDetach(reflect.TypeFor[K]())
	return func(step *task.Step, _ bool) Operator {
		return Operator{Reduce: func(groups *shuffle.Groups) error {
			g, whole := NewGatherer[K, V](step, nil), new(Whole)
			for groups.NextGroup() {
				if keyOf != nil {
					groups.DecodeKey(schema.RefOf(whole))
				}
				for range n {
					key, row := g.Next()
					if !groups.NextValue(schema.RefOf(row), schema.Ref{}) {
						break
					}
					if keyOf != nil {
						*key = keyOf(whole)
					}
					if detach != nil {
						detach(schema.RefOf(key), &step.Task.Arena)
					}
					if err := g.Add(groups.ValueSize); err != nil {
						return err
					}
				}
			}
			if err := groups.Err(); err != nil {
				return err
			}
			return g.Flush()
		}}
	}
}

// EmitRecords is the factory of a reducer that emits its values, which are records, with no key.
func EmitRecords(step *task.Step, _ bool) Operator {
	return Operator{Reduce: func(groups *shuffle.Groups) error {
		for row := schema.RefOf(new(schema.Row)); groups.NextGroup(); {
			for groups.NextValue(row, row) {
				if err := step.Send(row, row); err != nil { // The key has no columns.
					return err
				}
			}
		}
		return groups.Err()
	}}
}
