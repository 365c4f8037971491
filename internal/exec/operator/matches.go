package operator

import (
	"reflect"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/join"
	"github.com/mr2/mr2/internal/task"
)

// Pairs returns the factory of a join that emits an Out for each match. fill sets them to the matches from first on.
func Pairs[K, Out any](newFill func() func(out []Out, m *join.Matches, first int)) Factory {
	detach := detacherOf[K, Out]()
	return func(step *task.Step, _ bool) Operator {
		var keys batch.Buffer[K]
		var values batch.Buffer[Out]
		var places batch.Buffer[int64]
		var out batch.Batch
		fill, capacity := newFill(), batch.Capacity(reflect.TypeFor[K]().Size()+reflect.TypeFor[Out]().Size())
		return Operator{Match: func(m *join.Matches) error {
			for first := 0; first < len(m.Keys.Rows); first += capacity {
				rows := m.Keys.Rows[first:min(first+capacity, len(m.Keys.Rows))]
				k, v, p := keys.Fit(len(rows)), values.Fit(len(rows))[:len(rows)], places.Fit(len(rows))
				for i, row := range rows {
					k[i], p[i] = *batch.At[K](m.Keys.Vector, row), m.Places[row]
				}
				fill(v, m, first)
				for i := 0; m.Repeats && detach.isNeeded() && i < len(rows); i++ {
					detach.apply(&k[i], &v[i], &step.Task.Arena)
				}
				out = batch.Batch{Keys: keys.Vector, Values: values.Vector, Rows: batch.Range(0, len(rows)), Places: p}
				if err := step.SendBatch(&out); err != nil {
					return err
				}
			}
			return nil
		}}
	}
}

// Boxes cuts the rows that an outer join points to from small slabs.
type Boxes[T any] []T

// Of returns a pointer to a copy of a picked row, or nil for none.
func (b *Boxes[T]) Of(from batch.Vector, row int32) *T {
	const slabBytes, slabRows = 2 << 10, 16
	if row == join.NoRow {
		return nil
	} else if len(*b) == 0 {
		*b = make([]T, max(1, min(slabRows, slabBytes/int(from.Stride+1))))
	}
	box := &(*b)[0]
	*box, *b = *batch.At[T](from, row), (*b)[1:]
	return box
}

// LeftRows is the factory of a join that emits left rows alone, where they lie.
func LeftRows(step *task.Step, _ bool) Operator {
	var out batch.Batch
	return Operator{Match: func(m *join.Matches) error {
		out = batch.Batch{Keys: m.Keys.Vector, Values: m.Sides[join.LeftSide].Vector, Rows: m.Keys.Rows, Places: m.Places}
		return step.SendBatch(&out)
	}}
}

// EachMatch returns what calls match for each one. The right row is nil if there is none.
//
//go:noinline
func EachMatch[K, L, R any](holder Holder, match func(key K, left L, right *R) error) join.Emit {
	var own struct {
		key   K
		left  L
		right R
	}
	step := holder.currentStep()
	t, keys, sides := step.Task, detacherOf[K, struct{}](), detacherOf[L, R]()
	each := func(m *join.Matches) error {
		left, right := &m.Sides[join.LeftSide], &m.Sides[join.RightSide]
		for i, row := range m.Keys.Rows {
			if !task.Visit[L](t, m.Places[row]) {
				return t.Err()
			}
			var partner *R
			own.key, own.left = *batch.At[K](m.Keys.Vector, row), *batch.At[L](left.Vector, left.Rows[i])
			if right.Rows[i] != join.NoRow {
				own.right, partner = *batch.At[R](right.Vector, right.Rows[i]), &own.right
			}
			if m.Repeats {
				keys.apply(&own.key, nil, &t.Arena)
				sides.apply(&own.left, &own.right, &t.Arena)
			}
			if err := match(own.key, own.left, partner); err != nil {
				return err
			}
		}
		return nil
	}
	return func(m *join.Matches) error {
		holder.hold(len(m.Keys.Rows))
		err := each(m)
		holder.release()
		return step.Fail(err)
	}
}
