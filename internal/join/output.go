package join

import (
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/shuffle"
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

// decoder makes batches of a side's records.
type decoder struct {
	spec *Spec
	step *task.Step
	side int
	batch.Batch
	capacity int
	// count rows are decoded, of which candidates can match, from so many bytes.
	count, bytes int
	candidates   []int32
}

func newDecoder(spec *Spec, step *task.Step, side int) *decoder {
	key, value := spec.Key.Shape.Go, spec.Values[side].Go
	d := &decoder{spec: spec, step: step, side: side, capacity: batch.Capacity(key.Size() + value.Size())}
	d.Keys, d.Values = batch.NewVector(key, d.capacity), batch.NewVector(value, d.capacity)
	d.Places = lo.RangeFrom[int64](0, d.capacity)
	return d
}

func (d *decoder) locate() string {
	if place := d.step.Task.Place; place >= 0 && place < int64(d.count) {
		return "key " + d.spec.Key.Shape.Describe(d.Keys.At(int32(place)))
	}
	return ""
}

// add decodes a record, which may have only a key, and returns its row.
func (d *decoder) add(r shuffle.Record, withValue bool) int32 {
	row, arena := int32(d.count), &d.step.Task.Arena
	d.spec.Key.Decode(r.Key, d.Keys.At(row), arena)
	if withValue {
		codec.DecodeValue(d.spec.Values[d.side], r.Value[1:], d.Values.At(row), arena)
	}
	if r.Value[0] == mayMatch {
		d.candidates = append(d.candidates, row)
	}
	d.count++
	d.bytes += len(r.Key) + len(r.Value)
	return row
}

func (d *decoder) isFull() bool { return d.count == d.capacity || d.bytes >= batch.Bytes }

// flush passes on the rows, if there are any, and starts anew.
func (d *decoder) flush(visit func(b *batch.Batch, candidates []int32) error) (err error) {
	if d.count > 0 {
		d.Rows = batch.Range(0, d.count)
		err = visit(&d.Batch, d.candidates)
	}
	for i := 0; d.bytes > 2*batch.Bytes && i < d.count; i++ { // A large value must not linger.
		d.spec.Values[d.side].Root.Clear(d.Values.At(int32(i)))
	}
	d.count, d.bytes, d.candidates = 0, 0, d.candidates[:0]
	return err
}

// each passes on all of some records. Meanwhile the task's errors name the key that they were met at.
func (d *decoder) each(records shuffle.Records, withValues bool, visit func(b *batch.Batch, candidates []int32) error) error {
	t := d.step.Task
	t.Locate, t.Line = d.locate, nil
	err := records(func(records []shuffle.Record) error {
		for _, r := range records {
			d.add(r, withValues)
			if !d.isFull() {
				continue
			} else if err := d.flush(visit); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return d.flush(visit)
}
