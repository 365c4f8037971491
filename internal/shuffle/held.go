package shuffle

import (
	"encoding/binary"
	"slices"

	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/shuffle/spill"
	"github.com/mr2/mr2/internal/task"
)

// Held keeps the values of one group, to be read any number of times: in a share of the workspace, and past that in a store.
type Held struct {
	step     *task.Step
	count    int
	values   []byte // each after its length
	buffer   []byte
	store    *spill.Store
	overflow *Spool
	closed   bool
	replays  int
}

// NewHeld takes a share of the step's task.
func NewHeld(step *task.Step) *Held {
	buffer, rest := step.Task.Share()
	return &Held{step: step, buffer: buffer, values: rest[:0], store: step.Task.NewStore()}
}

// Len returns the number of values.
func (h *Held) Len() int { return h.count }

// Reset drops the values.
func (h *Held) Reset() {
	if h.overflow != nil {
		h.store.Free()
	}
	h.count, h.values, h.overflow, h.closed = 0, h.values[:0], nil, false
}

// Add copies a value in. None may follow Each.
func (h *Held) Add(value []byte) error {
	h.count++
	if h.overflow == nil && 4+len(value) <= cap(h.values)-len(h.values) {
		h.values = append(binary.LittleEndian.AppendUint32(h.values, uint32(len(value))), value...)
		return nil
	}
	if h.overflow == nil {
		h.overflow = NewSpool(h.store, h.buffer, h.step.Task.Pages)
	}
	return h.overflow.Add(Record{Value: value})
}

// Each visits the values in their order.
func (h *Held) Each(visit func(value []byte) error) error {
	for rest := h.values; len(rest) > 0; {
		end := 4 + binary.LittleEndian.Uint32(rest)
		if err := visit(rest[4:end]); err != nil {
			return err
		}
		rest = rest[end:]
	}
	if h.overflow == nil {
		return nil
	}
	if err := h.close(); err != nil {
		return err
	}
	buffer := h.buffer
	if h.replays > 0 { // A loop inside another needs its own.
		buffer = make([]byte, len(buffer))
	}
	h.replays++
	defer func() { h.replays-- }()
	return h.overflow.Replay(buffer, h.step.Task.Pages, func(r Record) error { return visit(r.Value) })
}

func (h *Held) close() error {
	if h.closed {
		return nil
	}
	h.closed = true
	return h.overflow.Close(&h.step.Figures)
}

// HeldReader reads a Held at its own pace, beside others.
type HeldReader struct {
	held   *Held
	rest   []byte
	buffer []byte
	next   func() (*Record, error)
}

// Start moves to the first value of a Held, to which none may be added afterwards.
func (r *HeldReader) Start(h *Held) { r.held, r.rest, r.next = h, h.values, nil }

// Next returns a value, which is valid until the next call. There must be one.
func (r *HeldReader) Next() ([]byte, error) {
	if len(r.rest) > 0 {
		end := 4 + binary.LittleEndian.Uint32(r.rest)
		value := r.rest[4:end]
		r.rest = r.rest[end:]
		return value, nil
	}
	if r.next == nil {
		if err := r.held.close(); err != nil {
			return nil, err
		}
		r.buffer = slices.Grow(r.buffer[:0], maxCursor)[:maxCursor]
		r.next = r.held.overflow.Reader(r.buffer, r.held.step.Task.Pages)
	}
	record, err := r.next()
	return lo.FromPtr(record).Value, err
}
