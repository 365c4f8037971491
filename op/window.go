package op

import (
	"bytes"
	"cmp"
	"errors"
	"reflect"
	"time"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/exec/operator"
	"github.com/mr2/mr2/internal/plan"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
	"github.com/mr2/mr2/internal/window"
	"github.com/mr2/mr2/pipeline"
	"github.com/mr2/mr2/scalar"
)

// Window computes fields of each row from the other rows of its key: (K, V) → (K, A). It emits them sorted by the result of by, equal
// ones in input order. start makes a struct of a row, and clauses name the fields to compute. The others stay as start set them.
//
// An accumulator alone goes over the rows from the first to this one, as a running total does. [OverRows] and [OverTime] give it
// another frame. Those that need all their inputs at once, such as [Quantile], are refused. A key's rows may be more than memory holds.
func Window[K, V, W, A any](
	b pipeline.Builder[K, V], by func(row V) W, start func(row V) A, clauses ...WindowClause,
) pipeline.Builder[K, A] {
	var all clause
	for _, given := range lo.Compact(clauses) {
		all.order, all.functions = append(all.order, given.asClause().order...), append(all.functions, given.asClause().functions...)
	}
	node := newNode(plan.Reducer, plan.Group, "window", start, by).From(edgeOf(b), "Window")
	node.Feeds = []plan.Feed{pairFeed(func(key K, row V) (ordered[K, W], A) { return ordered[K, W]{key, by(row)}, start(row) })}
	sortWithinKeys[K, W](node, all.order)
	spec, err := window.Bind(reflect.TypeFor[A](), all.functions)
	fault(node, err)
	timeOf := timeOf[W]()
	if spec.NeedsTimes && (timeOf == nil || all.order != nil) {
		fault(node, errors.New("OverTime needs rows that ascend by a time.Time or a scalar.Date"))
	}
	node.Need.Shares = 1
	node.New = func(step *task.Step, _ bool) operator.Operator {
		return operator.Operator{Reduce: func(groups *shuffle.Groups) error { return slide[K, W, A](step, groups, spec, timeOf) }}
	}
	return dependingOn(declare[K, A](node), all.functions, all.order)
}

// timeOf returns nil unless a W is a time or a date.
func timeOf[W any]() func(*W) time.Time {
	switch reflect.TypeFor[W]() {
	case reflect.TypeFor[time.Time]():
		return func(at *W) time.Time { return *any(at).(*time.Time) }
	case reflect.TypeFor[scalar.Date]():
		return func(day *W) time.Time { return any(day).(*scalar.Date).Time() }
	}
	return nil
}

func slide[K, W, A any](step *task.Step, groups *shuffle.Groups, spec *window.Spec, timeOf func(*W) time.Time) error {
	var previous []byte
	keyShape, _ := schema.NewShape(reflect.TypeFor[K](), nil, wholeKey) // The plan has checked it.
	group, whole, out := window.NewGroup(spec, step), new(ordered[K, W]), operator.NewGatherer[K, A](step, keyShape)
	emit := func(row *A, size int) error {
		key, value := out.Next()
		*key, *value = whole.Key, *row
		return out.Add(len(previous) + size)
	}
	for groups.NextGroup() {
		shuffle.DecodeKey(groups, whole)
		previous = previous[:0]
		for row, more := groups.Next(); more; row, more = groups.Next() {
			var at time.Time
			if spec.NeedsTimes {
				shuffle.DecodeKey(groups, whole)
				at = timeOf(&whole.Order)
			}
			if err := group.Add(row, bytes.Equal(groups.EncodedKey(), previous), at); err != nil {
				return err
			}
			previous = append(previous[:0], groups.EncodedKey()...)
		}
		if err := cmp.Or(groups.Err(), window.Drain(group, emit)); err != nil {
			return err
		}
	}
	if err := groups.Err(); err != nil {
		return err
	}
	return out.Flush()
}
