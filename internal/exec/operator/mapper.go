package operator

import (
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// Copier makes pairs that user code may keep. Each goroutine needs its own copy of one.
type Copier[K, V any] struct {
	detacher[K, V]
	ownKey   K
	ownValue V
}

// NewCopier compiles the types, so it is for the plan and not for each task.
func NewCopier[K, V any]() Copier[K, V] { return Copier[K, V]{detacher: detacherOf[K, V]()} }

// Copy returns a pair that shares no changeable memory with another. The pointers are valid until the next call.
func (c *Copier[K, V]) Copy(key *K, value *V, arena *schema.Arena) (*K, *V) {
	c.ownKey, c.ownValue = *key, *value
	c.apply(&c.ownKey, &c.ownValue, arena)
	return &c.ownKey, &c.ownValue
}

// Mapper is a user's, whose context is a C.
type Mapper[C, K, V any] interface {
	Map(c C, key K, value V) error
}

// Mapping returns the consumer that gives pairs to a user's mapper. It copies those that are borrowed.
func Mapping[C, K, V any](c C, holder Holder, mapper Mapper[C, K, V], copier Copier[K, V], borrowed bool) task.Consumer {
	var call func(C, K, V) error
	if plain, ok := mapper.(interface{ Func() func(C, K, V) error }); ok { // That saves each row two calls.
		call = plain.Func()
	}
	return &mapping[C, K, V]{
		step: holder.currentStep(), context: c, holder: holder, call: call, mapper: mapper,
		copier: copier, copies: borrowed && copier.isNeeded(),
	}
}

type mapping[C, K, V any] struct {
	step    *task.Step
	context C
	holder  Holder
	mapper  Mapper[C, K, V]
	// call is set if the mapper is only a function.
	call   func(C, K, V) error
	copies bool
	copier Copier[K, V]
}

func (m *mapping[C, K, V]) Accept(keyAt, valueAt schema.Ref) error {
	t, key, value := m.step.Task, schema.At[K](keyAt), schema.At[V](valueAt)
	if m.copies {
		key, value = m.copier.Copy(key, value, &t.Arena)
	}
	sender := t.Current
	t.Current = m.step
	m.step.RecordsIn++
	err := m.mapper.Map(m.context, *key, *value)
	t.Current = sender
	if err != nil {
		return m.step.Fail(err)
	}
	return nil
}

func (m *mapping[C, K, V]) AcceptBatch(b *batch.Batch) (err error) {
	t := m.step.Task
	sender := t.Current
	t.Current = m.step
	m.holder.hold(len(b.Rows))
	if m.call != nil && !m.copies {
		err = m.callOn(b)
	} else {
		err = m.mapEach(b)
	}
	m.holder.release()
	t.Current = sender
	return m.step.Fail(err)
}

// callOn is mapEach for the commonest mapper. It keeps nothing in variables, which each call would have to save.
func (m *mapping[C, K, V]) callOn(b *batch.Batch) error {
	for _, row := range b.Rows {
		if !task.Visit[V](m.step.Task, b.Places[row]) {
			break
		}
		m.step.RecordsIn++
		if err := m.call(m.context, *batch.At[K](b.Keys, row), *batch.At[V](b.Values, row)); err != nil {
			return err
		}
	}
	return nil
}

func (m *mapping[C, K, V]) mapEach(b *batch.Batch) error {
	t := m.step.Task
	for _, row := range b.Rows {
		if !task.Visit[V](t, b.Places[row]) {
			break
		}
		key, value := batch.At[K](b.Keys, row), batch.At[V](b.Values, row)
		if m.copies {
			key, value = m.copier.Copy(key, value, &t.Arena)
		}
		m.step.RecordsIn++
		if err := m.mapper.Map(m.context, *key, *value); err != nil {
			return err
		}
	}
	return nil
}
