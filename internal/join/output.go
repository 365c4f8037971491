package join

import (
	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/task"
)

// output gathers the matches of one batch of a side's rows.
type output struct {
	*Spec
	step *task.Step
	emit Emit
	// side is that of the batch.
	side    int
	matches Matches
	// own are the rows of the batch, and partners those of the other side.
	own, partners []int32
	// decoded has room for capacity partners, which refer to so many bytes.
	decoded  batch.Vector
	capacity int
	bytes    int
}

func newOutput(spec *Spec, step *task.Step, side int, emit Emit) *output {
	return &output{Spec: spec, step: step, emit: emit, side: side, capacity: batch.Capacity(spec.Values[1-side].Go.Size())}
}

// begin starts on a batch. The partners will be added encoded, unless their vector is set afterwards.
func (o *output) begin(b *batch.Batch, repeats bool) {
	m := &o.matches
	m.Keys.Vector, m.Sides[o.side].Vector, m.Places, m.Repeats = b.Keys, b.Values, b.Places, repeats
}

// send emits rows with their partners.
func (o *output) send(own, partners []int32) error {
	if len(own) == 0 {
		return nil
	}
	m := &o.matches
	m.Keys.Rows, m.Sides[o.side].Rows, m.Sides[1-o.side].Rows = own, own, partners
	return o.emit(m)
}

func (o *output) add(row, partner int32) error {
	o.own, o.partners = append(o.own, row), append(o.partners, partner)
	if len(o.own) < o.capacity && o.bytes < batch.Bytes {
		return nil
	}
	return o.flush()
}

// useDecoded makes the partners those that are decoded here.
func (o *output) useDecoded() {
	if o.decoded == (batch.Vector{}) {
		o.decoded = batch.NewVector(o.Values[1-o.side].Go, o.capacity)
	}
	o.matches.Sides[1-o.side].Vector = o.decoded
}

// decodeAll decodes rows of a table, which make no more than a batch, and returns where they lie.
func (o *output) decodeAll(t *Table, rows []int32) (partners []int32) {
	o.useDecoded()
	shape, arena := o.Values[1-o.side], &o.step.Task.Arena
	for i, row := range rows {
		codec.DecodeValue(shape, t.value(row), o.decoded.At(int32(i)), arena)
	}
	return batch.Range(0, len(rows))
}

func (o *output) addEncoded(row int32, partner []byte) error {
	at := int32(len(o.own))
	o.useDecoded()
	codec.DecodeValue(o.Values[1-o.side], partner, o.decoded.At(at), &o.step.Task.Arena)
	o.bytes += len(partner)
	return o.add(row, at)
}

func (o *output) flush() error {
	err := o.send(o.own, o.partners)
	for i := 0; o.bytes > 2*batch.Bytes && i < len(o.own); i++ { // A large value must not linger.
		o.Values[1-o.side].Root.Clear(o.decoded.At(int32(i)))
	}
	o.own, o.partners, o.bytes = o.own[:0], o.partners[:0], 0
	return err
}
