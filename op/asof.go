package op

import (
	"errors"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/pipeline"
)

// AsOfJoin pairs each left row with the latest right row of its key whose time is not after its own, and drops it if there is none.
// Of several at that time it takes the last in input order. A time may be anything that sorts. A NULL in a key or a time matches nothing.
// The option [Within] bounds the age of the right row.
func AsOfJoin[LK, RK, K, L, R, T any](
	left pipeline.Builder[LK, L], right pipeline.Builder[RK, R], leftKey func(L) K, rightKey func(R) K,
	leftTime func(L) T, rightTime func(R) T, options ...Option,
) pipeline.Builder[K, Joined[L, R]] {
	node, j := asOfNode("as-of join", left, right, leftKey, rightKey, leftTime, rightTime, options)
	node.New = asOfFactory(j, func(l L, r *R) (Joined[L, R], bool) { return Joined[L, R]{l, lo.FromPtr(r)}, r != nil })
	return declare[K, Joined[L, R]](node)
}

// LeftAsOfJoin is [AsOfJoin] that also emits each left row that has no partner, with a nil one.
func LeftAsOfJoin[LK, RK, K, L, R, T any](
	left pipeline.Builder[LK, L], right pipeline.Builder[RK, R], leftKey func(L) K, rightKey func(R) K,
	leftTime func(L) T, rightTime func(R) T, options ...Option,
) pipeline.Builder[K, Joined[L, *R]] {
	node, j := asOfNode("left as-of join", left, right, leftKey, rightKey, leftTime, rightTime, options)
	node.New = asOfFactory(j, func(l L, r *R) (Joined[L, *R], bool) {
		if r != nil {
			r = new(*r)
		}
		return Joined[L, *R]{l, r}, true
	})
	return declare[K, Joined[L, *R]](node)
}

// asOf is such a join's rule for times.
type asOf[K, T any] struct {
	tolerance *time.Duration
	timeOf    func(*T) time.Time
}

// The right side is the first input, so that its rows sort before left ones of the same time.
const rightInput, leftInput = 0, 1

func asOfNode[LK, RK, K, L, R, T any](
	name string, left pipeline.Builder[LK, L], right pipeline.Builder[RK, R], leftKey func(L) K, rightKey func(R) K,
	leftTime func(L) T, rightTime func(R) T, options []Option,
) (*plan.Node, asOf[K, T]) {
	node := newNode(plan.Reducer, plan.CoGroup, "", leftKey, rightKey, leftTime, rightTime).From(edgeOf(right), name).
		From(edgeOf(left), name)
	node.Name, node.Feeds = name, []plan.Feed{
		rightInput: keyFeed[RK](func(r R) ordered[K, T] { return ordered[K, T]{rightKey(r), rightTime(r)} }),
		leftInput:  keyFeed[LK](func(l L) ordered[K, T] { return ordered[K, T]{leftKey(l), leftTime(l)} }),
	}
	sortWithinKeys[K, T](node, nil)
	j := asOf[K, T]{configure(node, forAsOfJoin, options).tolerance, timeOf[T]()}
	if j.tolerance != nil && j.timeOf == nil {
		fault(node, errors.New("the option Within needs times that are time.Time or scalar.Date"))
	}
	return node, j
}

// isTooOld goes by the keys of a left and a right row.
func (j asOf[K, T]) isTooOld(left, right *ordered[K, T]) bool {
	return j.tolerance != nil && j.timeOf(&left.Order).After(j.timeOf(&right.Order).Add(*j.tolerance))
}

func asOfFactory[K, T, L, R, Out any](j asOf[K, T], pair func(L, *R) (Out, bool)) operator.Factory {
	return func(step *task.Step, _ bool) operator.Operator {
		return operator.Operator{Reduce: func(groups *shuffle.Groups) error {
			var latest []byte
			left, right, leftKey, rightKey := new(L), new(R), new(ordered[K, T]), new(ordered[K, T])
			c, arena := operator.NewContext[K, Out](step), &step.Task.Arena
			for groups.NextGroup() {
				latest = latest[:0]
				for value, more := groups.Next(); more; value, more = groups.Next() {
					if value[0] == rightInput {
						shuffle.DecodeKey(groups, rightKey)
						if !schema.HasNullIn(groups.Key.Shape, rightKey) {
							latest = append(latest[:0], value...)
						}
						continue
					}
					shuffle.DecodeKey(groups, leftKey)
					codec.Decode(groups.Values[leftInput], value[1:], left, arena)
					var partner *R
					if len(latest) > 0 && !j.isTooOld(leftKey, rightKey) && !schema.HasNullIn(groups.Key.Shape, leftKey) {
						codec.Decode(groups.Values[rightInput], latest[1:], right, arena)
						partner = right
					}
					if out, isEmitted := pair(*left, partner); isEmitted {
						_ = c.Send(leftKey.Key, out) // An error sticks to the task, and ends the groups.
					}
				}
			}
			return groups.Err()
		}}
	}
}
