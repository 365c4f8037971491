package op

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/aggregate"
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/pipeline"
)

// part has some of a result's fields: those with a state, or else the whole fields that Ready has a bit for.
type part[A any] struct {
	Value A
	Ready uint16
}

// withWholeFields computes each kind of field in a branch of its own, and then puts each key's parts together.
func withWholeFields[K, V, A any](input plan.Edge, start func(V) A, totals *aggregate.Totals) *plan.Node {
	rows, observe := plan.Edge{Node: input.Node}, observer[V, A]{start, totals.Whole}
	withStates := totalsNode[K](rows, start, totals)
	withStates.Name, withStates.New = "totals", operator.Then(withStates.New, operator.Map[K](func(a A) part[A] { return part[A]{Value: a} }))
	branches := []pipeline.Builder[K, part[A]]{declare[K, part[A]](withStates)}
	if slices.ContainsFunc(totals.Whole, func(f aggregate.Field) bool { return f.Sorted != nil }) {
		branches = append(branches, bySorting[K](rows, observe))
	}
	if slices.ContainsFunc(totals.Whole, func(f aggregate.Field) bool { return f.NewSketch != nil }) {
		branches = append(branches, bySketching[K](rows, observe))
	}
	input.Node = edgeOf(pipeline.Union(branches...)).Node
	// In the union's order the part with the states comes first.
	node := foldNode[K]("Aggregate", input, &shuffle.Fold{Seldom: true, Merge: func(total, next schema.Ref) int {
		ready := schema.At[part[A]](next).Ready
		schema.At[part[A]](total).Ready |= ready
		for i := range totals.Whole {
			if f := &totals.Whole[i]; ready>>i&1 != 0 {
				f.Type.Copy(total.Add(f.Offset), next.Add(f.Offset))
			}
		}
		return 0
	}})
	node.New = operator.Totals[K](copyTotal[A], false) // A part starts with its value.
	return node
}

// observer finds the inputs of the whole fields.
type observer[V, A any] struct {
	start  func(V) A
	fields []aggregate.Field
}

// forTask returns a function that passes a row's inputs to visit, for the fields that are sorted or for the others.
func (o observer[V, A]) forTask(sorted bool, visit func(field int, key []byte, input schema.Ref) error) func(row schema.Ref) error {
	started := new(A)
	inputs := lo.Map(o.fields, func(f aggregate.Field, _ int) func(schema.Ref) schema.Ref {
		if f.Input != nil {
			return f.Input.New()
		}
		return func(schema.Ref) schema.Ref { return schema.RefOf(started).Add(f.Offset) }
	})
	var key []byte
	return func(row schema.Ref) (err error) {
		*started = o.start(*schema.At[V](row))
		for i := 0; i < len(o.fields) && err == nil; i++ {
			f := &o.fields[i]
			if (f.Sorted != nil) != sorted {
				continue
			} else if input := inputs[i](row); !f.Key.Shape.Root.IsNull(input) {
				key = f.Key.Append(key[:0], input)
				err = visit(i, key, input)
			}
		}
		return err
	}
}

// observation is one input of one field, in the key format. An empty one comes first, and counts them all.
type observation[K any] struct {
	Key   K
	Field int
	Input string
}

// bySorting computes the fields that need their inputs in order.
func bySorting[K, V, A any](rows plan.Edge, observe observer[V, A]) pipeline.Builder[K, part[A]] {
	count := reflect.TypeFor[int64]()
	node := newNode(plan.Reducer, plan.CoGroup, "sorted fields").From(rows, "Aggregate")
	node.Shuffle = plan.Settings{Group: append(keyColumn[K](), "Field"), Fold: &shuffle.Fold{Merge: codec.IntegerSum(count)}}
	node.Feeds = []plan.Feed{{Key: reflect.TypeFor[observation[K]](), Value: count, New: countInputs[K](observe)}}
	node.New = func(step *task.Step, _ bool) operator.Operator {
		c := operator.NewContext[K, part[A]](step)
		return reducing(step, func(first observation[K], counts *operator.Values[observation[K], int64]) error {
			f, result, runs := &observe.fields[first.Field], &part[A]{Ready: 1 << first.Field}, runs[K]{values: counts}
			var all int64
			if runs.advance(); f.NeedsTotal {
				_, all = runs.next()
			}
			if chosen := f.Sorted(all, runs.all, schema.RefOf(result).Add(f.Offset)); chosen != "" {
				f.Key.Decode([]byte(chosen), schema.RefOf(result).Add(f.Offset), &step.Task.Arena)
			}
			return c.Send(first.Key, *result)
		})
	}
	return declare[K, part[A]](node)
}

func countInputs[K, V, A any](observe observer[V, A]) operator.Factory {
	return operator.OnRows[K, V](func(step *task.Step) operator.Process {
		var key K
		c := operator.NewContext[observation[K], int64](step)
		send := observe.forTask(true, func(field int, input []byte, _ schema.Ref) error {
			if observe.fields[field].NeedsTotal {
				_ = c.Send(observation[K]{key, field, ""}, 1) // The next one returns its error.
			}
			return c.Send(observation[K]{key, field, schema.View(input)}, 1) // Only the shuffle sees it.
		})
		return func(b *batch.Batch) (err error) {
			for i := 0; i < len(b.Rows) && err == nil && task.Visit[V](step.Task, b.Places[b.Rows[i]]); i++ {
				key = *batch.At[K](b.Keys, b.Rows[i])
				err = send(b.Values.At(b.Rows[i]))
			}
			return cmp.Or(err, step.Task.Err())
		}
	})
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
