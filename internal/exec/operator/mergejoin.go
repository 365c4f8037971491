package operator

import (
	"bytes"
	"cmp"
	"reflect"

	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
)

// Side is the rows of one side of a join that one task has.
type Side struct {
	Splits []task.Split
	Shape  *schema.Shape
	// Key encodes a row's key.
	Key *codec.Key
	// InKeyOrder is set if the rows come in a few runs that each ascend by it.
	InKeyOrder bool
}

// Match is a left row with a right one, if one was Found.
type Match[L, R any] struct {
	Left  L
	Right R
	Found bool
}

// read passes on each row, with its key.
func (s Side) read(step *task.Step, visit func(key []byte, row schema.Ref) error) error {
	var key []byte
	inner := &task.Step{Task: step.Task, Stage: step.Stage, Index: step.Index}
	inner.Next = task.ConsumerFunc(func(_, row schema.Ref) error {
		key = s.Key.Append(key[:0], row)
		return visit(key, row)
	})
	defer func() { step.BytesIn += inner.BytesIn }()
	for _, split := range s.Splits {
		if err := split.Read(inner); err != nil {
			return err
		}
	}
	return nil
}

// sorted passes on each row in key order. It takes one share while it runs.
func (s Side) sorted(step *task.Step, visit func(shuffle.Record) error) error {
	defer step.Task.Mark()()
	sorter := shuffle.NewSorter(step)
	var value []byte
	err := s.read(step, func(key []byte, row schema.Ref) error {
		value = codec.AppendValue(s.Shape, value[:0], row)
		return sorter.Add(shuffle.Record{Key: key, Value: value})
	})
	if step.Task.Locate = nil; err != nil {
		return err
	}
	return sorter.Drain(visit)
}

// seeker holds the right side's group for a key. It starts over when a key is smaller than the last.
type seeker struct {
	*heldGroup
	rows          *shuffle.Spool
	buffer, pages []byte
	next          func() (*shuffle.Record, error)
	ahead         *shuffle.Record
	key           []byte
}

// seek reports whether the group is another than before.
func (s *seeker) seek(key []byte) (moved bool, err error) {
	order := bytes.Compare(key, s.key)
	if order == 0 {
		return false, nil
	} else if order < 0 || s.next == nil {
		s.next = s.rows.Reader(s.buffer, s.pages)
		s.ahead, err = s.next()
	}
	s.key = append(s.key[:0], key...)
	for s.reset(); s.ahead != nil && err == nil; {
		if order := bytes.Compare(s.ahead.Key, key); order > 0 {
			break
		} else if order == 0 {
			err = s.add(s.ahead.Value)
		}
		if err == nil {
			s.ahead, err = s.next()
		}
	}
	return true, err
}

// MergeJoin sends a Match for each pair of rows with equal keys, and with outer for each left row that has none.
// It takes one buffer and two shares.
func MergeJoin[L, R any](step *task.Step, left, right Side, outer bool) error {
	t := step.Task
	group := &seeker{heldGroup: newHeldGroup(step), buffer: t.Buffer(), pages: t.Pages}
	group.rows = shuffle.NewSpool(t.NewStore(), group.buffer, t.Pages)
	if err := cmp.Or(right.sorted(step, group.rows.Add), group.rows.Close(&step.Figures)); err != nil {
		return err
	}
	var match Match[L, R]
	var leftRow schema.Ref
	var position int64
	detachLeft, rightIsPlain := schema.NewDetach(reflect.TypeFor[L]()), schema.NewDetach(reflect.TypeFor[R]()) == nil
	send := func() error {
		if match.Left = *schema.At[L](leftRow); detachLeft != nil && group.count > 1 {
			detachLeft(schema.RefOf(&match.Left), &t.Arena)
		}
		position++
		return step.Send(schema.RefOf(&position), schema.RefOf(&match))
	}
	sendWith := func(r shuffle.Record) error {
		codec.DecodeValue(right.Shape, r.Value, schema.RefOf(&match.Right), &t.Arena)
		return send()
	}
	visit := func(key []byte, row schema.Ref) error {
		moved, err := group.seek(key)
		switch leftRow, match.Found = row, group.count > 0; {
		case err != nil || !match.Found && !outer:
			return err
		case !match.Found || !moved && rightIsPlain && group.count == 1: // The right row is decoded already.
			return send()
		}
		return group.each(sendWith)
	}
	if left.InKeyOrder {
		return left.read(step, visit)
	}
	row := schema.New(left.Shape.Go)
	return left.sorted(step, func(r shuffle.Record) error {
		codec.DecodeValue(left.Shape, r.Value, row, &t.Arena)
		return visit(r.Key, row)
	})
}
