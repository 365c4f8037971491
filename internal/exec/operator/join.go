package operator

import (
	"encoding/binary"
	"reflect"

	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/shuffle/spill"
	"github.com/mr2/mr2/internal/task"
)

// The sides of a join. The held side enters the shuffle first, so within a key
// its records arrive first.
const (
	HeldSide = iota
	StreamedSide
)

// Join calls match for each pair of a left and a right value with the same key.
// With outer, a left value that has none is matched with nil. The right value
// is valid only during the call. Join takes one share of the task.
func Join[K, L, R any](step *task.Step, groups *shuffle.Groups, outer bool, match func(key K, left L, right *R) error) error {
	var slots struct {
		key   K
		left  L
		right R
	}
	t := step.Task
	held := newHeldGroup(step)
	leftShape, rightShape := groups.Values[StreamedSide], groups.Values[HeldSide]
	// What the receiver could change must be decoded again for each match.
	mutableKey, mutableLeft := schema.NewDetach(reflect.TypeFor[K]()) != nil, schema.NewDetach(reflect.TypeFor[L]()) != nil
	mutableRight := schema.NewDetach(reflect.TypeFor[R]()) != nil
	var left []byte
	var keyReady, leftReady, rightReady bool
	emit := func(right *R) error {
		if !keyReady {
			groups.DecodeKey(schema.RefOf(&slots.key))
		}
		if !leftReady {
			codec.DecodeValue(leftShape, left, schema.RefOf(&slots.left), &t.Arena)
		}
		keyReady, leftReady = !mutableKey, !mutableLeft
		if err := match(slots.key, slots.left, right); err != nil {
			return err
		}
		return t.Poll()
	}
	emitMatch := func(right shuffle.Record) error {
		if !rightReady {
			codec.DecodeValue(rightShape, right.Value, schema.RefOf(&slots.right), &t.Arena)
		}
		rightReady = !mutableRight && held.count == 1
		return emit(&slots.right)
	}
	for groups.NextGroup() {
		held.reset()
		keyReady, rightReady = false, false
		for value, ok := groups.Next(); ok; value, ok = groups.Next() {
			var err error
			left, leftReady = value[1:], false
			switch {
			case value[0] == HeldSide:
				err = held.add(value[1:])
			case rightReady && keyReady: // The usual case: one right value, decoded already.
				codec.DecodeValue(leftShape, left, schema.RefOf(&slots.left), &t.Arena)
				err = match(slots.key, slots.left, &slots.right)
			case held.count > 0:
				err = held.each(emitMatch)
			case outer:
				err = emit(nil)
			}
			if err != nil {
				return step.Fail(err)
			}
		}
	}
	return groups.Err()
}

// heldGroup keeps one key's right values: in the workspace, and past that in a store.
type heldGroup struct {
	step     *task.Step
	count    int
	values   []byte // each after its length
	buffer   []byte
	store    *spill.Store
	overflow *shuffle.Spool
	closed   bool
	replays  int
}

func newHeldGroup(step *task.Step) *heldGroup {
	buffer, rest := step.Task.Share()
	return &heldGroup{step: step, buffer: buffer, values: rest[:0], store: step.Task.NewStore()}
}

func (h *heldGroup) reset() {
	if h.overflow != nil {
		h.store.Free()
	}
	h.count, h.values, h.overflow, h.closed = 0, h.values[:0], nil, false
}

func (h *heldGroup) add(value []byte) error {
	h.count++
	if h.overflow == nil && 4+len(value) <= cap(h.values)-len(h.values) {
		h.values = append(binary.LittleEndian.AppendUint32(h.values, uint32(len(value))), value...)
		return nil
	}
	if h.overflow == nil {
		h.overflow = shuffle.NewSpool(h.store, h.buffer, h.step.Task.Pages)
	}
	return h.overflow.Add(shuffle.Record{Value: value})
}

func (h *heldGroup) each(visit func(shuffle.Record) error) error {
	for rest := h.values; len(rest) > 0; {
		end := 4 + binary.LittleEndian.Uint32(rest)
		if err := visit(shuffle.Record{Value: rest[4:end]}); err != nil {
			return err
		}
		rest = rest[end:]
	}
	if h.overflow == nil {
		return nil
	}
	if !h.closed {
		h.closed = true
		if err := h.overflow.Close(&h.step.Figures); err != nil {
			return err
		}
	}
	buffer := h.buffer
	if h.replays > 0 { // A loop inside another needs its own.
		buffer = make([]byte, len(buffer))
	}
	h.replays++
	defer func() { h.replays-- }()
	return h.overflow.Replay(buffer, h.step.Task.Pages, visit)
}
