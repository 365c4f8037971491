package op

import (
	"cmp"
	"reflect"
	"slices"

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

// withWholeFields computes each kind of field in a branch of its own, and then puts each key's parts together.
func withWholeFields[K, V, A any](input plan.Edge, start func(V) A, totals *aggregate.Totals) *plan.Node {
	rows, whole := plan.Edge{Node: input.Node}, aggregate.Whole[V, A]{Start: start, Fields: totals.Whole}
	withStates := totalsNode[K](rows, start, totals)
	withStates.Name, withStates.New = "totals", operator.Then(withStates.New, operator.Map[K](func(a A) aggregate.Part[A] {
		return aggregate.Part[A]{Value: a}
	}))
	branches := []pipeline.Builder[K, aggregate.Part[A]]{declare[K, aggregate.Part[A]](withStates)}
	if slices.ContainsFunc(totals.Whole, func(f aggregate.Field) bool { return f.Sorted != nil }) {
		branches = append(branches, bySorting[K](rows, whole))
	}
	if slices.ContainsFunc(totals.Whole, func(f aggregate.Field) bool { return f.NewSketch != nil }) {
		branches = append(branches, bySketching[K](rows, whole))
	}
	input.Node = edgeOf(pipeline.Union(branches...)).Node
	// In the union's order the part with the states comes first.
	node := foldNode[K]("Aggregate", input, &shuffle.Fold{Seldom: true, Merge: aggregate.MergeParts[A](totals.Whole)})
	node.New = operator.Totals[K](operator.CopyTotal[A], false) // A part starts with its value.
	return node
}

// observation is one input of one field, in the key format. An empty one comes first, and counts them all.
type observation[K any] struct {
	Key   K
	Field int
	Input string
}

// bySorting computes the fields that need their inputs in order.
func bySorting[K, V, A any](rows plan.Edge, whole aggregate.Whole[V, A]) pipeline.Builder[K, aggregate.Part[A]] {
	count := reflect.TypeFor[int64]()
	node := newNode(plan.Reducer, plan.CoGroup, "sorted fields").From(rows, "Aggregate")
	node.Shuffle = plan.Settings{Group: append(keyColumn[K](), "Field"), Fold: &shuffle.Fold{Merge: codec.IntegerSum(count)}}
	node.Feeds = []plan.Feed{{Key: reflect.TypeFor[observation[K]](), Value: count, New: countInputs[K](whole)}}
	node.New = func(step *task.Step, _ bool) operator.Operator {
		c := operator.NewContext[K, aggregate.Part[A]](step)
		return reducing(c, func(first observation[K], counts *operator.Values[observation[K], int64]) error {
			var all int64
			runs := runs[K]{values: counts}
			runs.advance()
			if whole.Fields[first.Field].NeedsTotal {
				_, all = runs.next()
			}
			return c.Send(first.Key, whole.SortedPart(first.Field, all, runs.all, &step.Task.Arena))
		})
	}
	return declare[K, aggregate.Part[A]](node)
}

func countInputs[K, V, A any](whole aggregate.Whole[V, A]) operator.Factory {
	return operator.OnRows[K, V](func(step *task.Step) operator.Process {
		var key K
		c := operator.NewContext[observation[K], int64](step)
		send := whole.SortedInputs(func(field int, input []byte) error {
			if whole.Fields[field].NeedsTotal {
				_ = c.Send(observation[K]{key, field, ""}, 1) // The next one returns its error.
			}
			return c.Send(observation[K]{key, field, schema.View(input)}, 1) // Only the shuffle sees it.
		})
		return func(b *batch.Batch) (err error) {
			for i := 0; i < len(b.Rows) && err == nil && task.Visit[V](step.Task, b.Places[b.Rows[i]]); i++ {
				key = *batch.At[K](b.Keys, b.Rows[i])
				err = send(batch.At[V](b.Values, b.Rows[i]))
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
