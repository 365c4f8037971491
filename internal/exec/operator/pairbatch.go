package operator

import (
	"reflect"
	"slices"

	"github.com/mr2/mr2/internal/batch"
	"github.com/mr2/mr2/internal/codec"
	"github.com/mr2/mr2/internal/schema"
	"github.com/mr2/mr2/internal/task"
)

// pairBatch gathers the pairs of a SortedField, each with a count of one.
type pairBatch struct {
	batch.Batch
	step   *task.Step
	inputs batch.Vector
	input  *schema.Type
	// measure is nil for inputs that refer to no memory, and detach for those that nobody could change.
	measure func(schema.Ref) int
	detach  schema.Detach
	count   int32
	bytes   int
}

func newPairBatch(step *task.Step, pair reflect.Type, input *schema.Type) *pairBatch {
	capacity := batch.Capacity(pair.Size())
	p := &pairBatch{step: step, input: input, detach: schema.NewDetach(input.Go)}
	p.Keys, p.Values = batch.NewVector(pair, capacity), batch.VectorOf(slices.Repeat([]int64{1}, capacity))
	p.Places, p.inputs = make([]int64, capacity), p.Keys.Field(pair.Field(1).Offset)
	if !input.PointerFree {
		p.measure = codec.NewMeasure(input.Go)
	}
	return p
}

// add completes the next pair, which has its key.
func (p *pairBatch) add(input schema.Ref, place int64) error {
	kept := p.inputs.At(p.count)
	p.input.Copy(kept, input)
	if p.detach != nil {
		p.detach(kept, &p.step.Task.Arena)
	}
	if p.measure != nil {
		p.bytes += p.measure(kept)
	}
	p.Places[p.count] = place
	p.count++
	if int(p.count) < len(p.Places) && p.bytes < batch.Bytes {
		return nil
	}
	return p.send()
}

func (p *pairBatch) send() error {
	p.Rows = batch.Range(0, int(p.count))
	err := p.step.SendBatch(&p.Batch)
	for i := int32(0); i < p.count && p.bytes > 0; i++ { // A large input must not linger.
		p.input.Clear(p.inputs.At(i))
	}
	p.count, p.bytes = 0, 0
	return err
}
