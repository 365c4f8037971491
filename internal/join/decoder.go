package join

import (
	"github.com/samber/lo"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/shuffle"
	"github.com/mr2/mr2/internal/task"
)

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
	integers     [batch.Max]int64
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

// add decodes records, which may have only keys, until the batch is full. It returns the others.
func (d *decoder) add(records []shuffle.Record, withValues bool) (rest []shuffle.Record) {
	first := int32(d.count)
	n := d.admit(records)
	key, shape, arena := d.spec.Key, d.spec.Values[d.side], &d.step.Task.Arena
	records, rest = records[:n], records[n:]
	if key.IsInteger() {
		for i := range records {
			d.integers[i] = codec.IntegerOf(records[i].Key)
		}
		key.SetIntegers(batch.Vector{First: d.Keys.At(first), Stride: d.Keys.Stride}, d.integers[:n])
	} else {
		for i := range records {
			key.Decode(records[i].Key, d.Keys.At(first+int32(i)), arena)
		}
	}
	for i := 0; withValues && i < len(records); i++ {
		codec.DecodeValue(shape, records[i].Value[1:], d.Values.At(first+int32(i)), arena)
	}
	return rest
}

// admit counts in as many of the records as the batch has room for, and returns their number.
func (d *decoder) admit(records []shuffle.Record) (n int) {
	records, bytes, candidates := records[:min(len(records), d.capacity-d.count)], d.bytes, d.candidates
	for ; n < len(records) && bytes < batch.Bytes; n++ {
		r := &records[n]
		if r.Value[0] == mayMatch {
			candidates = append(candidates, int32(d.count+n))
		}
		bytes += len(r.Key) + len(r.Value)
	}
	d.count, d.bytes, d.candidates = d.count+n, bytes, candidates
	return n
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
		for len(records) > 0 {
			records = d.add(records, withValues)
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
