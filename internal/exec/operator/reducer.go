package operator

import (
	"errors"
	"reflect"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
)

// Values is the storage of stage.Values.
type Values[K, V any] struct {
	step         *task.Step
	groups       *shuffle.Groups
	key          K
	value, spare V
	// ahead has the values of the groups' present batch, if those were decoded together.
	ahead  []V
	room   batch.Buffer[V]
	ranged bool
	// sameKey is set if key stands for every record of a group, and nobody can change it.
	sameKey bool
}

// Reduce calls reduce for each group. holder is the context that it emits to.
func Reduce[K, V any](holder Holder, groups *shuffle.Groups, reduce func(K, *Values[K, V]) error) error {
	step := holder.currentStep()
	values := &Values[K, V]{step: step, groups: groups, sameKey: groups.ByWholeKey() && schema.NewDetach(reflect.TypeFor[K]()) == nil}
	if groups.IsInput {
		groups.Listener = &listener[K, V]{values, holder}
	}
	for groups.NextGroup() {
		values.ranged = false
		groups.DecodeKey(schema.RefOf(&values.key))
		if err := reduce(values.key, values); err != nil {
			holder.release() // What came before may have an earlier error.
			return step.Fail(err)
		}
	}
	return groups.Err()
}

// listener lets a reducer work by the batch: its values are decoded together, and what it emits is passed on together.
type listener[K, V any] struct {
	*Values[K, V]
	holder Holder
}

func (l *listener[K, V]) EndBatch() { l.holder.release() }

func (l *listener[K, V]) BeginBatch(records int, decodesAhead bool) (needsPlaces bool) {
	l.ahead = nil
	if decodesAhead && records <= batch.Capacity(reflect.TypeFor[V]().Size()) {
		l.ahead = l.room.Fit(records)
		l.groups.DecodeAhead(l.room.Vector)
	}
	// Another goroutine may be emitting while this one takes the values. A limit must stop the reducer at its very row.
	if !l.step.IsCallersAlone() || l.step.Task.MayStop {
		return false
	}
	l.holder.hold(records)
	return true
}

var errSecondPass = errors.New("a group's values were ranged over twice: they stream, so keep those that you need again")

// Begin starts the group's one pass.
func (v *Values[K, V]) Begin() bool {
	if v.ranged {
		_ = v.step.Fail(errSecondPass) // It sticks to the task.
		return false
	}
	v.ranged = true
	return true
}

// Next returns the group's next value.
func (v *Values[K, V]) Next() (V, bool) {
	if v.ahead != nil && !task.IsPoked[V](v.step.Task) && shuffle.TakeAlike[V](v.groups) {
		return v.ahead[shuffle.Latest[V](v.groups)], true
	}
	encoded, ok := v.groups.Next()
	if ok && v.ahead != nil {
		return v.ahead[shuffle.Latest[V](v.groups)], true
	}
	ok = ok && v.groups.Decode(encoded, schema.RefOf(&v.value), schema.RefOf(&v.spare))
	return v.value, ok
}

// Key returns the whole key of the latest value.
func (v *Values[K, V]) Key() K {
	if !v.sameKey && v.step.Task.Poll() == nil { // The memory of a task that has ended is gone.
		v.groups.DecodeKey(schema.RefOf(&v.key))
	}
	return v.key
}
